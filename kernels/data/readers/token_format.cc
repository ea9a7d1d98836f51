#include "headrace/kernels/data/readers/token_format.h"

#include <bit>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/kernels/byte_view.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr std::string_view kMegatronMagic = "MMIDIDX\0\0"sv;
// More than NumPy's header for any array of integers.
constexpr size_t kHeadBytes = 4096;

ByteView Little(std::string_view bytes) { return {bytes, std::endian::little}; }

absl::StatusOr<std::string> ReadAt(ReadableFile& file, uint64_t offset,
                                   size_t size) {
  std::string bytes(size, '\0');
  HR_ASSIGN_OR_RETURN(size, file.Read(offset, absl::MakeSpan(bytes)));
  bytes.resize(size);
  return bytes;
}

// The text between `open` and `close` that follows a key of NumPy's header.
std::optional<std::string_view> Entry(std::string_view header,
                                      std::string_view key,
                                      std::string_view open, char close) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  header = absl::StripLeadingAsciiWhitespace(header.substr(at + key.size()));
  if (!absl::ConsumePrefix(&header, open)) return std::nullopt;
  const size_t end = header.find(close);
  if (end == std::string_view::npos) return std::nullopt;
  return header.substr(0, end);
}

// From a `descr` such as "<u2".
std::optional<DataType> NumpyType(std::string_view descr) {
  if (descr.size() != 3 || (descr[0] != '<' && descr[2] != '1') ||
      (descr[1] != 'u' && descr[1] != 'i')) {
    return std::nullopt;
  }
  return DataTypeFromName(
      absl::StrCat(descr[1] == 'u' ? "uint" : "int", 8 * (descr[2] - '0')));
}

absl::StatusOr<TokenLayout> NumpyLayout(ByteView head) {
  const int length_bytes = head.U8(6) == 1 ? 2 : 4;
  const uint64_t length = head.Unsigned(8, length_bytes);
  const std::string_view header = head.Bytes(8 + length_bytes, length);
  const auto descr = Entry(header, "'descr':", "'", '\'');
  const auto order = Entry(header, "'fortran_order':", "", ',');
  const auto shape = Entry(header, "'shape':", "(", ')');
  if (header.size() != length || !descr || !order || !shape) {
    return DataLoss("the NumPy header is not that of a plain array");
  }
  const std::optional<DataType> dtype = NumpyType(*descr);
  if (!dtype) {
    return InvalidArgument("the array is of '", absl::CHexEscape(*descr),
                           "', but ids must be little-endian integers");
  }
  TokenLayout layout = {*dtype, static_cast<int64_t>(8 + length_bytes + length),
                        1};
  int rank = 0;
  for (const std::string_view text :
       absl::StrSplit(*shape, ',', absl::SkipWhitespace())) {
    int64_t size;
    if (!absl::SimpleAtoi(text, &size) || size < 0 ||
        __builtin_mul_overflow(layout.count, size, &layout.count)) {
      return DataLoss("the NumPy header has a bad shape");
    }
    if (++rank > 1) layout.width = size;
  }
  if (rank > 1 && *order != "False") {
    return InvalidArgument(
        "the array is in Fortran order; save np.ascontiguousarray of it");
  }
  return layout;
}

// llm.c's header is 256 int32s: a magic number, a version and the count.
std::optional<TokenLayout> LlmCLayout(ByteView head) {
  constexpr int64_t kHeaderBytes = 1024;
  if (head.U32(0) == 20240520 && head.U32(4) == 1) {
    return TokenLayout{DataType::kUint16, kHeaderBytes, head.U32(8)};
  }
  if (head.U32(0) == 20240801 && head.U32(4) == 7) {
    return TokenLayout{DataType::kUint32, kHeaderBytes, head.U32(8)};
  }
  return std::nullopt;
}

// After the magic come a version, a code for the type, and the numbers of
// sequences and of documents. Then each sequence's length, and then its offset.
absl::StatusOr<TokenLayout> MegatronLayout(ReadableFile& index, ByteView head) {
  constexpr uint64_t kHeaderBytes = 34;
  constexpr DataType kTypes[] = {
      DataType::kInvalid, DataType::kUint8,   DataType::kInt8,
      DataType::kInt16,   DataType::kInt32,   DataType::kInt64,
      DataType::kInvalid, DataType::kInvalid, DataType::kUint16};
  const uint8_t code = head.U8(17);
  if (head.Unsigned(9, 8) != 1 || code >= std::size(kTypes) ||
      kTypes[code] == DataType::kInvalid) {
    return InvalidArgument("its .idx file has version ", head.Unsigned(9, 8),
                           " and type ", code,
                           ", but only version 1 with integers can be read");
  }
  const uint64_t sequences = head.Unsigned(18, 8);
  if (index.size() < static_cast<int64_t>(kHeaderBytes) ||
      sequences > (index.size() - kHeaderBytes) / 12) {
    return DataLoss("its .idx file is cut short");
  }
  TokenLayout layout = {kTypes[code]};
  if (sequences == 0) return layout;
  HR_ASSIGN_OR_RETURN(const std::string length,
                      ReadAt(index, kHeaderBytes + 4 * sequences - 4, 4));
  HR_ASSIGN_OR_RETURN(const std::string offset,
                      ReadAt(index, kHeaderBytes + 12 * sequences - 8, 8));
  layout.count = static_cast<int64_t>(Little(offset).Unsigned(0, 8) /
                                          DataTypeSize(layout.dtype) +
                                      Little(length).U32(0));
  return layout;
}

// Nothing, if the file does not say what it holds.
absl::StatusOr<std::optional<TokenLayout>> StatedLayout(std::string_view path) {
  HR_ASSIGN_OR_RETURN(auto file, OpenForReading(path));
  if (file->size() < 0) return InvalidArgument("it is a stream, not a file");
  HR_ASSIGN_OR_RETURN(std::string head, ReadAt(*file, 0, kHeadBytes));
  if (head.starts_with(kNumpyMagic)) return NumpyLayout(Little(head));
  if (auto layout = LlmCLayout(Little(head))) return layout;
  if (head.starts_with(kMegatronMagic)) {
    return InvalidArgument("it is Megatron's index; give the .bin file");
  }
  // Common ids make up zlib's signature.
  if (IsCompressed(head) && GuessCompression(head) != Compression::kZlib) {
    return InvalidArgument("it is compressed, or an archive; unpack it");
  }
  if (!absl::ConsumeSuffix(&path, ".bin")) return std::nullopt;
  auto index = OpenForReading(absl::StrCat(path, ".idx"));
  if (absl::IsNotFound(index.status())) return std::nullopt;
  HR_RETURN_IF_ERROR(index.status());
  HR_ASSIGN_OR_RETURN(head, ReadAt(**index, 0, kHeadBytes));
  if (!head.starts_with(kMegatronMagic)) return std::nullopt;
  return MegatronLayout(**index, Little(head));
}

}  // namespace

absl::StatusOr<TokenLayout> ReadTokenLayout(std::string_view path, int64_t size,
                                            std::optional<DataType> given) {
  HR_ASSIGN_OR_RETURN(const std::optional<TokenLayout> stated,
                      StatedLayout(path));
  if (!stated && !given) {
    return InvalidArgument(
        "the file does not say of what type its ids are. Give the `dtype` that "
        "they were written with, such as uint16 or uint32");
  }
  const DataType dtype = stated ? stated->dtype : *given;
  if (given && *given != dtype) {
    return InvalidArgument("the ids are ", dtype, ", but `dtype` is ", *given);
  }
  const auto width = static_cast<int64_t>(DataTypeSize(dtype));
  if (!stated) {
    if (size % width == 0) return TokenLayout{dtype, 0, size / width};
    return DataLoss("the file has ", size,
                    " bytes, which is no whole number of ", dtype, " ids");
  }
  const int64_t body = size - stated->first_byte;
  if (body < 0 || body % width != 0 || body / width != stated->count) {
    return DataLoss("the file should have ", stated->count, " ids of ", dtype,
                    " from byte ", stated->first_byte, " on, but it has ", size,
                    " bytes");
  }
  return *stated;
}

}  // namespace headrace
