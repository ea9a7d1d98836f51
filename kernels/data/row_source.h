#ifndef HEADRACE_KERNELS_DATA_ROW_SOURCE_H_
#define HEADRACE_KERNELS_DATA_ROW_SOURCE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// A second base for an iterator that can write out its coming elements far
// faster than it can yield them one by one. It must be quick to Discard too.
class RowSource {
 public:
  // Writes up to `limit` elements, from row `first` on, into `stacks`, whose
  // rows have the dtypes and shapes of the element that was yielded last.
  // Returns how many, which may be 0 at any time. They have no origin, and stay
  // to come until the caller discards them.
  virtual int64_t PeekRows(absl::Span<Tensor> stacks, int64_t first,
                           int64_t limit) const = 0;

 protected:
  ~RowSource() = default;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ROW_SOURCE_H_
