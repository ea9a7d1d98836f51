// Hides the latency of a remote file from a stage that reads it in order.

#ifndef HEADRACE_FRAMEWORK_IO_REMOTE_READ_AHEAD_H_
#define HEADRACE_FRAMEWORK_IO_REMOTE_READ_AHEAD_H_

#include <cstdint>
#include <memory>

#include "headrace/framework/io/file_system.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// Large enough that a request's own cost is small beside that of its bytes.
inline constexpr int64_t kRemoteRangeBytes = 4 << 20;

// Returns `file` itself unless it is remote. Otherwise the result fetches the
// ranges that follow the last read, as many at once as the tuner chooses and
// within the memory budget. A read out of order is still served, by itself.
//
// `context` is the reading stage's InputContext().
std::unique_ptr<ReadableFile> WithReadAhead(
    std::unique_ptr<ReadableFile> file, const IteratorContext& context,
    int64_t range_bytes = kRemoteRangeBytes);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_REMOTE_READ_AHEAD_H_
