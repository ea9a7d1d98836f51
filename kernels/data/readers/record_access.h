// RandomAccess to the records of one uncompressed file.

#ifndef HEADRACE_KERNELS_DATA_READERS_RECORD_ACCESS_H_
#define HEADRACE_KERNELS_DATA_READERS_RECORD_ACCESS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/random_access.h"

namespace headrace {

// As in a sequential read, whatever follows the last whole record counts as one
// more, which gives an error.
absl::StatusOr<RandomAccessPtr> TFRecordAccess(
    std::string_view path, const RandomAccessOptions& options);

// The lines that are not blank, each with the line breaks and blank lines that
// follow it. An origin's record counts all lines.
absl::StatusOr<RandomAccessPtr> LineAccess(std::string_view path,
                                           const RandomAccessOptions& options);

// `count` records of `record_bytes` each, from offset `first` on.
RandomAccessPtr FixedLengthAccess(std::string_view path, int64_t first,
                                  int64_t record_bytes, int64_t count);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_RECORD_ACCESS_H_
