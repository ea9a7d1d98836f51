#include "headrace/kernels/data/readers/record_format.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "headrace/framework/errors.h"
#include "headrace/framework/io/deflate.h"
#include "headrace/framework/limits.h"

namespace headrace {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kRecordHeaderBytes;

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

uint32_t Checksum(std::string_view bytes) {
  return std::rotr(Crc32c(bytes), 15) + 0xa282ead8;
}

absl::Status Damaged(const BlockReader& reader, std::string_view what) {
  return DataLoss(
      what, " at byte ", reader.offset(),
      reader.offset() == 0 ? CompressionHint(reader.available()) : "");
}

}  // namespace

std::optional<uint64_t> RecordLength(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || Checksum(bytes.substr(0, kLengthBytes)) !=
                                         Load<uint32_t>(bytes, kLengthBytes)) {
    return std::nullopt;
  }
  return Load<uint64_t>(bytes, 0);
}

std::optional<std::string_view> UnframeRecord(std::string_view framed) {
  if (framed.size() < kRecordFramingBytes) return std::nullopt;
  const std::string_view record =
      framed.substr(kHeaderBytes, framed.size() - kRecordFramingBytes);
  if (RecordLength(framed) != record.size() ||
      Checksum(record) !=
          Load<uint32_t>(framed, framed.size() - kChecksumBytes)) {
    return std::nullopt;
  }
  return record;
}

absl::StatusOr<bool> ReadRecord(BlockReader& reader, String& record) {
  HR_ASSIGN_OR_RETURN(const bool has_header, reader.Ensure(kHeaderBytes));
  if (!has_header) {
    if (reader.available().empty()) return false;
    return Damaged(reader, "truncated record");
  }
  const std::optional<uint64_t> header = RecordLength(reader.available());
  if (!header) {
    return Damaged(reader,
                   reader.offset() == 0
                       ? "not a TFRecord file, or a damaged record length"
                       : "damaged record length");
  }
  const uint64_t length = *header;
  if (length > reader.available().size()) {
    // Nothing is allocated for a length that cannot be right.
    const int64_t remaining = reader.remaining();
    if (remaining >= 0 && length > static_cast<uint64_t>(remaining)) {
      return Damaged(reader, "truncated record");
    }
  }
  if (Exceeds(Limit::kRecordBytes, length)) {
    return LimitError(Limit::kRecordBytes,
                      absl::StrCat("the record at byte ", reader.offset(),
                                   " claims ", length, " bytes"));
  }
  const size_t framed = kHeaderBytes + length + kChecksumBytes;
  HR_ASSIGN_OR_RETURN(const bool whole, reader.Ensure(framed));
  if (!whole) return Damaged(reader, "truncated record");
  const std::string_view bytes =
      reader.available().substr(kHeaderBytes, length);
  if (Checksum(bytes) !=
      Load<uint32_t>(reader.available(), kHeaderBytes + length)) {
    // The length has its own checksum, so the next record can still be found.
    reader.Consume(framed);
    return DataLoss("wrong checksum for the record at byte ",
                    reader.offset() - framed);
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
