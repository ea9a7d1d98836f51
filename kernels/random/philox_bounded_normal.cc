// Normal values within bounds, by rejection from whichever of three proposals
// suits the bounds (Robert, 1995). Each step is rounded to the op's dtype, as
// in TensorFlow: one other verdict would shift all the later values.

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/random/kernel_util.h"
#include "headrace/kernels/random/philox_draws.h"
#include "headrace/kernels/random/philox_kernels.h"

namespace headrace::sampling {
namespace {

// A number whose arithmetic rounds to T.
template <typename T>
struct Rounded {
  Rounded(double exact) : value(static_cast<T>(exact)) {}  // NOLINT

  Rounded operator-() const { return -value; }
  friend Rounded operator+(Rounded a, Rounded b) { return a.value + b.value; }
  friend Rounded operator-(Rounded a, Rounded b) { return a.value - b.value; }
  friend Rounded operator*(Rounded a, Rounded b) { return a.value * b.value; }
  friend Rounded operator/(Rounded a, Rounded b) { return a.value / b.value; }
  friend auto operator<=>(Rounded a, Rounded b) { return a.value <=> b.value; }
  friend Rounded Exp(Rounded a) { return std::exp(a.value); }
  friend Rounded Log(Rounded a) { return std::log(a.value); }
  friend Rounded Sqrt(Rounded a) { return std::sqrt(a.value); }

  ComputeType<T> value;
};

// Draws standard normal values in [low, high], where `high` is not negative.
template <typename T>
class Rejection {
 public:
  using Real = Rounded<T>;
  using Values = absl::InlinedVector<Real, 4>;

  // It reads from `next_block` on, and advances that.
  Rejection(const Philox& philox, uint64_t& next_block, Real low, Real high)
      : philox_(philox), next_block_(next_block), low_(low), high_(high) {
    const Real root = Sqrt(low * low + 4);
    rate_ = (low + root) / 2;
    if ((low < -1.3 && high >= 0) || (high > 1.3 && low <= 0)) {
      propose_ = &Rejection::FromNormal;
    } else if (high - low <
               2 * Exp(0.5 + low * (low - root) / 4) / (low + root)) {
      propose_ = &Rejection::FromUniform;
    }
  }

  // One value or more. Proposals keep failing only where the arithmetic has
  // overflowed or left no room, and then the likeliest value is as good as any.
  Values Next() {
    constexpr int kMaxRounds = 1000;
    Values values;
    for (int round = 0; round < kMaxRounds && values.empty(); ++round) {
      (this->*propose_)(values);
    }
    if (values.empty()) values.push_back(std::max<Real>(low_, 0));
    return values;
  }

 private:
  Philox::Block NextBlock() { return philox_.At(next_block_++); }

  void FromNormal(Values& values) {
    for (const Real x : NormalsOf<ComputeType<T>>(NextBlock())) {
      if (low_ <= x && x <= high_) values.push_back(x);
    }
  }

  void FromUniform(Values& values) {
    const auto places = UnitsOf<T>(NextBlock());
    const auto heights = UnitsOf<T>(NextBlock());
    const Real mode = std::max<Real>(low_, 0);
    for (int i = 0; i < kPerBlock<T>; ++i) {
      const Real x = Real(places[i]) * (high_ - low_) + low_;
      if (Real(heights[i]) <= Exp((mode * mode - x * x) / 2)) {
        values.push_back(x);
      }
    }
  }

  void FromExponential(Values& values) {
    const auto units = UnitsOf<T>(NextBlock());
    for (int i = 0; i < kPerBlock<T>; i += 2) {
      const Real x = -Log(Real(units[i])) / rate_ + low_;
      const Real distance = low_ < rate_ ? rate_ - x : low_ - rate_;
      if (Real(units[i + 1]) <= Exp(-distance * distance / 2) && x < high_) {
        values.push_back(x);
      }
    }
  }

  Philox philox_;
  uint64_t& next_block_;
  Real low_, high_;
  Real rate_ = 0;  // Of the best exponential proposal.
  void (Rejection::*propose_)(Values&) = &Rejection::FromExponential;
};

// The elements that have the same parameters are drawn one after another. What
// is left of their last round is dropped.
template <typename T>
absl::Status Fill(const Philox& philox, const Parameters& parameters,
                  Tensor& out) {
  using Real = Rounded<T>;
  const int64_t period = ParameterPeriod(parameters, out);
  uint64_t next_block = 0;
  for (int64_t first = 0; first < period; ++first) {
    const Real mean = BroadcastAt(parameters[0], out, first);
    Real stddev = BroadcastAt(parameters[1], out, first);
    Real low = BroadcastAt(parameters[2], out, first);
    Real high = BroadcastAt(parameters[3], out, first);
    if (!(stddev > 0)) {
      return InvalidArgument("stddevs must be positive, got ", stddev.value);
    }
    if (!(low <= high)) {
      return InvalidArgument("minvals must not be above maxvals, got ",
                             low.value, " and ", high.value);
    }
    if (low.value == -std::numeric_limits<double>::infinity() || high < mean) {
      std::swap(low, high);
      stddev = -stddev;
    }
    Rejection<T> rejection(philox, next_block, (low - mean) / stddev,
                           (high - mean) / stddev);
    for (int64_t i = first; i < out.size();) {
      for (const Real x : rejection.Next()) {
        if (i >= out.size()) break;
        out.mutable_flat<T>()[i] = T((x * stddev + mean).value);
        i += period;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SampleBoundedNormal(KernelContext& ctx, const Philox& philox) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (out->size() == 0) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const Parameters parameters, ReadParameters(ctx, 4));
  return Dispatch<kFloatTypes>(out->dtype(), [&]<typename T>() {
    return Fill<T>(philox, parameters, *out);
  });
}

}  // namespace headrace::sampling
