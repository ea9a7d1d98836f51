// What the kernels of the random ops share, whichever generator they draw from.

#ifndef HEADRACE_KERNELS_RANDOM_KERNEL_UTIL_H_
#define HEADRACE_KERNELS_RANDOM_KERNEL_UTIL_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/op_kernel.h"

namespace headrace::sampling {

// Fewer draws than this are not worth a call to a vector loop.
inline constexpr int64_t kManyDraws = 16;

// AllocateInferred for an op whose input 0 is its output's shape, with a
// shortcut for the usual single draw.
inline absl::StatusOr<Tensor*> AllocateGiven(KernelContext& ctx) {
  const Tensor& sizes = ctx.input(0);
  if (sizes.rank() == 1 && sizes.size() == 0) return ctx.Allocate(0, {});
  return ctx.AllocateInferred();
}

// The integers from the last input but one up to the last, and the output that
// is to be drawn from them.
struct IntegerRange {
  Tensor* out = nullptr;
  uint64_t first = 0;
  uint64_t count = 0;  // Positive, unless `out` is empty.
};
absl::StatusOr<IntegerRange> AllocateRange(KernelContext& ctx);

// The last `count` inputs, as float64.
using Parameters = absl::InlinedVector<Tensor, 4>;
absl::StatusOr<Parameters> ReadParameters(const KernelContext& ctx, int count);

// The element of a float64 tensor that broadcasts to element `index` of `out`.
double BroadcastAt(const Tensor& parameter, const Tensor& out, int64_t index);

// The size of the last axes of `out`, as many as any parameter has. Elements
// that are this far apart have the same parameters.
int64_t ParameterPeriod(const Parameters& parameters, const Tensor& out);

// Sets the output to classes whose probabilities the rows of input 0 give as
// logits. Each takes one value in [0, 1) from `next_unit`.
absl::Status PickClasses(KernelContext& ctx,
                         absl::FunctionRef<double()> next_unit);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_KERNEL_UTIL_H_
