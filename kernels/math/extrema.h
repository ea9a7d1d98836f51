#ifndef HEADRACE_KERNELS_MATH_EXTREMA_H_
#define HEADRACE_KERNELS_MATH_EXTREMA_H_

#include <cstdint>

#include "absl/status/status.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/math/fold.h"

namespace headrace::math {

// Writes where the minimum or maximum lies along the middle axis of `view`,
// which is not empty. The first of several equal elements wins, and NaN never
// does. `x` has real numbers that are no 16-bit floats.
absl::Status FindExtrema(Fold fold, const Tensor& x, AxisView view,
                         int64_t* out);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_EXTREMA_H_
