// Random access to uncompressed files, through their records' offsets.

#ifndef HEADRACE_KERNELS_DATA_READERS_RECORD_INDEX_H_
#define HEADRACE_KERNELS_DATA_READERS_RECORD_INDEX_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/cancellation.h"

namespace headrace {

enum class Framing {
  kTFRecord,
  kLines,  // The records are the lines that are not blank.
};

struct RecordIndex {
  // Of the file when it was indexed.
  int64_t file_size = 0;
  int64_t modified_nanos = 0;
  // Where each record starts, and then where the last one ends. If that is not
  // the end of the file, what follows is no whole record.
  std::vector<uint64_t> offsets;
  Framing framing = Framing::kTFRecord;
  // For each blank line, the number of records before it.
  std::vector<uint64_t> blank_lines = {};
};

// The index of the file as it is now: from memory, from `directory`, or else by
// reading the file. Unless `directory` is empty, it is kept there.
absl::StatusOr<std::shared_ptr<const RecordIndex>> IndexOfRecords(
    std::string_view path, std::string_view directory,
    const Cancellation& cancellation, Framing framing = Framing::kTFRecord);

// The stored form, which docs/checkpoints.md describes. Damaged bytes, and
// those of a later version, give nothing.
std::string EncodeRecordIndex(const RecordIndex& index);
std::optional<RecordIndex> DecodeRecordIndex(std::string_view bytes);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_RECORD_INDEX_H_
