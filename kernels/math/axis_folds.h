// The loops of reductions. The order in which a result's terms are combined
// does not depend on the leading axes, so batching and fusing keep its bits.

#ifndef HEADRACE_KERNELS_MATH_AXIS_FOLDS_H_
#define HEADRACE_KERNELS_MATH_AXIS_FOLDS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/types.h"
#include "headrace/kernels/math/fold.h"

namespace headrace::math {

struct AxisFold {
  // Sums and products are kept in the widest dtype of their kind.
  DataType total_type;
  // Folds the middle axis of `view`, which is not empty, into such totals.
  void (*totals)(const void* x, AxisView view, void* out);
  // Folds the last axis, into the dtype of `x`.
  void (*rows)(const void* x, void* out, int64_t rows, int64_t width);
};

// `dtype` is a number's, and no 16-bit float.
absl::StatusOr<AxisFold> FindAxisFold(Fold fold, DataType dtype);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_AXIS_FOLDS_H_
