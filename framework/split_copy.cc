#include "headrace/framework/split_copy.h"

#include <algorithm>

#include "headrace/framework/iterator.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {

void SplitCopy(const IteratorContext& context, int64_t count, size_t item_bytes,
               absl::FunctionRef<void(int64_t, int64_t)> copy) {
  const auto piece = std::max<int64_t>(
      1, kMinSplitBytes / 4 / std::max<size_t>(1, item_bytes));
  int threads = context.pool->permits();
  if (context.intra_op_parallelism > 0) {
    threads = std::min(threads, context.intra_op_parallelism);
  }
  context.pool->ParallelFor(
      (count + piece - 1) / piece, threads - 1,
      [&](int64_t i) { copy(i * piece, std::min(count, (i + 1) * piece)); });
}

}  // namespace headrace
