// The TFRecord format. Each record is
//
//   uint64 length, uint32 checksum of the length, the bytes, uint32 their
//   checksum
//
// in little-endian order, where a checksum is a masked CRC32C.

#ifndef HEADRACE_KERNELS_DATA_READERS_RECORD_FORMAT_H_
#define HEADRACE_KERNELS_DATA_READERS_RECORD_FORMAT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/framework/tstring.h"

namespace headrace {

inline constexpr size_t kRecordHeaderBytes = 12;
inline constexpr size_t kRecordFramingBytes = 16;

// The length in the header that `bytes` start with, unless it is damaged.
std::optional<uint64_t> RecordLength(std::string_view bytes);
// The record within `framed`, if that is exactly one and is intact.
std::optional<std::string_view> UnframeRecord(std::string_view framed);

// Reads and verifies one record, or returns false at the end of the stream.
// Damage is DataLoss, with the offset at which the record starts. The record is
// consumed if the damage is only to its bytes.
absl::StatusOr<bool> ReadRecord(BlockReader& reader, String& record);

// Appends a record with its framing to `out`.
void AppendRecord(std::string_view record, std::string& out);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_RECORD_FORMAT_H_
