#ifndef HEADRACE_KERNELS_STRINGS_ROW_SPLITS_H_
#define HEADRACE_KERNELS_STRINGS_ROW_SPLITS_H_

#include <algorithm>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

// The values of an int32 or int64 vector that must divide `size` values into
// rows.
inline absl::StatusOr<TensorShape::Dims> ReadRowSplits(const Tensor& tensor,
                                                       int64_t size) {
  TensorShape::Dims splits = IndexVector(tensor);
  if (splits.empty() || splits.front() != 0 || splits.back() != size ||
      !std::ranges::is_sorted(splits)) {
    return InvalidArgument("row splits must rise from 0 to ", size,
                           ", but are ", SummarizeValues(tensor));
  }
  return splits;
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_ROW_SPLITS_H_
