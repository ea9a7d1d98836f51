#ifndef HEADRACE_FRAMEWORK_SPLIT_COPY_H_
#define HEADRACE_FRAMEWORK_SPLIT_COPY_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace headrace {

class IteratorContext;

// A copy of at least this many bytes is worth splitting over threads.
inline constexpr size_t kMinSplitBytes = size_t{1} << 20;

// Calls `copy(begin, end)` on ranges that cover [0, count), on as many threads
// as `context` allows. Each of the `count` items has `item_bytes`.
void SplitCopy(const IteratorContext& context, int64_t count, size_t item_bytes,
               absl::FunctionRef<void(int64_t, int64_t)> copy);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_SPLIT_COPY_H_
