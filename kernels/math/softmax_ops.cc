#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/elementwise.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {
namespace {

template <typename T>
void SoftmaxRow(absl::Span<const T> logits, bool logarithm, absl::Span<T> out) {
  const T largest = std::ranges::max(logits);
  for (size_t i = 0; i < out.size(); ++i) out[i] = logits[i] - largest;
  if constexpr (std::is_same_v<T, float>) {
    ExpFloats(out.data(), out.data(), out.size());
  } else {
    for (T& value : out) value = std::exp(value);
  }
  const T total = std::accumulate(out.begin(), out.end(), 0.0);
  if (logarithm) {
    const T shift = std::log(total);
    for (size_t i = 0; i < out.size(); ++i) {
      out[i] = logits[i] - largest - shift;
    }
  } else {
    for (T& value : out) value /= total;
  }
}

absl::Status Softmax(KernelContext& ctx, bool logarithm) {
  return ComputeWidened(ctx, [&](const Tensor& x, Tensor& out) {
    return Dispatch<kWideFloatTypes>(x.dtype(), [&]<typename T>() {
      const int64_t width = x.dim(-1);
      for (int64_t first = 0; first < x.size(); first += width) {
        SoftmaxRow(x.flat<T>().subspan(first, width), logarithm,
                   out.mutable_flat<T>().subspan(first, width));
      }
      return absl::OkStatus();
    });
  });
}

absl::Status SoftmaxShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtLeast(0, 1).status());
  return UnchangedShape(c);
}

HR_REGISTER_OP("Softmax(logits: T) -> (softmax: T)")
    .Attr("T: floating")
    .Shape(SoftmaxShape)
    .Compute([](KernelContext& ctx) { return Softmax(ctx, false); });
HR_REGISTER_OP("LogSoftmax(logits: T) -> (logsoftmax: T)")
    .Attr("T: floating")
    .Shape(SoftmaxShape)
    .Compute([](KernelContext& ctx) { return Softmax(ctx, true); });

}  // namespace
}  // namespace headrace::math
