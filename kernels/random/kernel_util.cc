#include "headrace/kernels/random/kernel_util.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::sampling {
namespace {

// Turns logits into running sums of weights. What is not finite weighs nothing.
void AccumulateWeights(absl::Span<const double> logits,
                       absl::Span<double> sums) {
  // Several at once, so that no comparison waits for the one before it.
  std::array<double, 8> most;
  most.fill(std::numeric_limits<double>::lowest());
  for (size_t first = 0; first < logits.size(); first += most.size()) {
    for (size_t i = 0; i < most.size() && first + i < logits.size(); ++i) {
      const double logit = logits[first + i];
      most[i] = std::max(most[i], std::isfinite(logit) ? logit : most[i]);
    }
  }
  const double largest = std::ranges::max(most);
  // No draw can tell a smaller weight from none.
  constexpr double kLeastLogit = -700;
  for (size_t i = 0; i < logits.size(); ++i) {
    sums[i] = std::isfinite(logits[i])
                  ? std::max(logits[i] - largest, kLeastLogit)
                  : kLeastLogit;
  }
  math::ExpDoubles(sums.data(), sums.data(), std::ssize(sums));
  double sum = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (std::isfinite(logits[i]) && logits[i] - largest >= kLeastLogit)
      sum += sums[i];
    sums[i] = sum;
  }
}

}  // namespace

absl::StatusOr<IntegerRange> AllocateRange(KernelContext& ctx) {
  const Tensor& minval = ctx.input(ctx.num_inputs() - 2);
  const Tensor& maxval = ctx.input(ctx.num_inputs() - 1);
  if (minval.rank() != 0 || maxval.rank() != 0) {
    HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, AllocateGiven(ctx));
  return Dispatch<kIntegerTypes>(
      out->dtype(), [&]<typename T>() -> absl::StatusOr<IntegerRange> {
        const T low = minval.scalar<T>();
        const T high = maxval.scalar<T>();
        if (low >= high && out->size() != 0) {
          return InvalidArgument("minval must be less than maxval, got ", +low,
                                 " and ", +high);
        }
        const uint64_t first = low;
        return IntegerRange{out, first, static_cast<uint64_t>(high) - first};
      });
}

absl::StatusOr<Parameters> ReadParameters(const KernelContext& ctx, int count) {
  Parameters parameters;
  for (const Tensor* input : ctx.inputs().last(count)) {
    HR_ASSIGN_OR_RETURN(parameters.emplace_back(),
                        math::Cast(*input, DataType::kFloat64));
  }
  return parameters;
}

double BroadcastAt(const Tensor& parameter, const Tensor& out, int64_t index) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (int axis = -1; axis >= -parameter.rank(); --axis) {
    offset += index % parameter.dim(axis) * stride;
    stride *= parameter.dim(axis);
    index /= out.dim(axis);
  }
  return parameter.flat<double>()[offset];
}

int64_t ParameterPeriod(const Parameters& parameters, const Tensor& out) {
  int rank = 0;
  for (const Tensor& each : parameters) rank = std::max(rank, each.rank());
  int64_t period = 1;
  for (int axis = -rank; axis < 0; ++axis) period *= out.dim(axis);
  return period;
}

absl::Status PickClasses(KernelContext& ctx,
                         absl::FunctionRef<double()> next_unit) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Tensor logits,
                      math::Cast(ctx.input(0), DataType::kFloat64));
  const int64_t classes = logits.dim(1);
  if (classes == 0) return InvalidArgument("there must be at least one class");
  return math::ComputeAs(
      DataType::kInt64, *out, [&](Tensor& result) -> absl::Status {
        HR_ASSIGN_OR_RETURN(Tensor scratch,
                            Tensor::Allocate(DataType::kFloat64, {classes}));
        const absl::Span<double> sums = scratch.mutable_flat<double>();
        int64_t* next = result.mutable_flat<int64_t>().data();
        for (int64_t row = 0; row < result.dim(0); ++row) {
          AccumulateWeights(
              logits.flat<double>().subspan(row * classes, classes), sums);
          for (int64_t i = 0; i < result.dim(1); ++i) {
            const double point = next_unit() * sums.back();
            *next++ = std::upper_bound(sums.begin(), sums.end(), point) -
                      sums.begin();
          }
        }
        return absl::OkStatus();
      });
}

}  // namespace headrace::sampling
