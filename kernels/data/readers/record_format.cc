#include "headrace/kernels/data/readers/record_format.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "headrace/framework/errors.h"
#include "isa-l/crc.h"

namespace headrace {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;

template <typename T>
T Load(std::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

template <typename T>
void Store(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// ISA-L picks the CPU's CRC and carry-less multiply instructions at run time.
uint32_t Checksum(std::string_view bytes) {
  constexpr size_t kMaxChunk = size_t{1} << 30;  // Its lengths are ints.
  uint32_t crc = ~uint32_t{0};
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kMaxChunk);
    crc = crc32_iscsi(
        reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
        static_cast<int>(size), crc);
    bytes.remove_prefix(size);
  }
  return std::rotr(~crc, 15) + 0xa282ead8;
}

absl::Status Damaged(const BlockReader& reader, std::string_view what) {
  return DataLoss(
      what, " at byte ", reader.offset(),
      reader.offset() == 0 ? CompressionHint(reader.available()) : "");
}

}  // namespace

absl::StatusOr<bool> ReadRecord(BlockReader& reader, String& record) {
  HR_ASSIGN_OR_RETURN(const bool has_header, reader.Ensure(kHeaderBytes));
  if (!has_header) {
    if (reader.available().empty()) return false;
    return Damaged(reader, "truncated record");
  }
  const std::string_view header = reader.available();
  if (Checksum(header.substr(0, kLengthBytes)) !=
      Load<uint32_t>(header, kLengthBytes)) {
    return Damaged(reader,
                   reader.offset() == 0
                       ? "not a TFRecord file, or a damaged record length"
                       : "damaged record length");
  }
  const auto length = Load<uint64_t>(header, 0);
  if (length > reader.available().size()) {
    // Nothing is allocated for a length that cannot be right.
    const int64_t remaining = reader.remaining();
    if (remaining >= 0 && length > static_cast<uint64_t>(remaining)) {
      return Damaged(reader, "truncated record");
    }
    if (length > kMaxRecordBytes) {
      return Damaged(reader, absl::StrCat("a record of ", length,
                                          " bytes, above the limit of ",
                                          kMaxRecordBytes, ","));
    }
  }
  const size_t framed = kHeaderBytes + length + kChecksumBytes;
  HR_ASSIGN_OR_RETURN(const bool whole, reader.Ensure(framed));
  if (!whole) return Damaged(reader, "truncated record");
  const std::string_view bytes =
      reader.available().substr(kHeaderBytes, length);
  if (Checksum(bytes) !=
      Load<uint32_t>(reader.available(), kHeaderBytes + length)) {
    return DataLoss("wrong checksum for the record at byte ", reader.offset());
  }
  record = reader.Share(bytes);
  reader.Consume(framed);
  return true;
}

void AppendRecord(std::string_view record, std::string& out) {
  Store<uint64_t>(record.size(), out);
  Store(Checksum(std::string_view(out).substr(out.size() - kLengthBytes)), out);
  out.append(record);
  Store(Checksum(record), out);
}

}  // namespace headrace
