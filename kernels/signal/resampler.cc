#include "headrace/kernels/signal/resampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/resampler.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::audio::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `size` is a multiple of 32.
HWY_INLINE float Dot(const float* x, const float* y, int64_t size) {
  constexpr hn::CappedTag<float, 8> kFloats;
  constexpr int64_t kLanes = hn::MaxLanes(kFloats);
  const auto add = [&](int64_t at, auto sum) HWY_ATTR {
    return hn::MulAdd(hn::LoadU(kFloats, x + at), hn::LoadU(kFloats, y + at),
                      sum);
  };
  auto a = hn::Zero(kFloats), b = a, c = a, d = a;
  for (int64_t i = 0; i < size; i += 4 * kLanes) {
    a = add(i, a);
    b = add(i + kLanes, b);
    c = add(i + 2 * kLanes, c);
    d = add(i + 3 * kLanes, d);
  }
  return hn::ReduceSum(kFloats, hn::Add(hn::Add(a, b), hn::Add(c, d)));
}

}  // namespace

// Makes `count` outputs. The first lies `rest` / `up` beyond the sample whose
// taps `window` starts with.
void Convolve(const Resampler::Filter& filter, const float* window,
              int64_t rest, int64_t count, int64_t stride, float* out) {
  const auto& [up, down, phases, taps, weights] = filter;
  const int64_t whole_step = down / up;
  const int64_t rest_step = down % up;
  for (int64_t i = 0; i < count; ++i) {
    if (phases == up) {
      out[i * stride] = Dot(window, &weights[rest * taps], taps);
    } else {
      const float* const before = &weights[rest * phases / up * taps];
      const float share =
          static_cast<float>(rest * phases % up) / static_cast<float>(up);
      out[i * stride] = (1 - share) * Dot(window, before, taps) +
                        share * Dot(window, before + taps, taps);
    }
    window += whole_step;
    if ((rest += rest_step) >= up) {
      rest -= up;
      ++window;
    }
  }
}

}  // namespace headrace::audio::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::audio {
namespace {

// From Kaiser's formulas for 100 dB and a transition of a tenth of the band.
// Widths count samples at the lower rate.
constexpr double kBeta = 10.06;
constexpr double kHalfWidth = 64;
constexpr double kCutoff = 0.95;
// With so many places, interpolating errs by less than the window does.
constexpr double kMaxPhases = 512;

// The modified Bessel function I0, of the root of `square`.
double Bessel(double square) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-9 * sum; ++k) {
    term *= square * (0.25 / (k * k));
    sum += term;
  }
  return sum;
}

}  // namespace

Resampler::Resampler(int from, int to) {
  auto& [up, down, phases, taps, weights] = filter_;
  up = to / std::gcd(from, to);
  down = from / std::gcd(from, to);
  const double scale = std::min(1.0, static_cast<double>(to) / from);
  phases = std::min(up, static_cast<int64_t>(std::ceil(kMaxPhases * scale)));
  taps = 32 * static_cast<int64_t>(std::ceil(kHalfWidth / scale / 16));
  weights.resize((phases + 1) * taps);
  const double gain = kCutoff * scale / Bessel(kBeta * kBeta);
  const int64_t centre = taps / 2 - 1;
  // The table reads the same from either end.
  for (int64_t i = 0; i < std::ssize(weights) / 2; ++i) {
    const int64_t phase = i / taps;
    const double x =
        scale * (static_cast<double>(i % taps - centre) -
                 static_cast<double>(phase) / static_cast<double>(phases));
    const double inside = 1 - x * x / (kHalfWidth * kHalfWidth);
    if (inside <= 0) continue;
    const double angle = std::numbers::pi * kCutoff * x;
    weights[i] = weights[weights.size() - 1 - i] =
        static_cast<float>(gain * Bessel(kBeta * kBeta * inside) *
                           (x == 0 ? 1 : std::sin(angle) / angle));
  }
}

int64_t Resampler::OutputSize(int64_t size, int from, int to) {
  return size / from * to + (size % from * to + from - 1) / from;
}

HWY_EXPORT(Convolve);
void Resampler::Run(const float* in, int64_t size, int64_t stride, float* out) {
  constexpr int64_t kInputsAtOnce = 4096;
  const auto& [up, down, phases, taps, weights] = filter_;
  const int64_t total =
      OutputSize(size, static_cast<int>(down), static_cast<int>(up));
  const int64_t step = kInputsAtOnce * up / down;
  int64_t first = 1 - taps / 2;  // The input that the next output starts at.
  int64_t rest = 0;
  for (int64_t done = 0; done < total; done += step) {
    const int64_t count = std::min(step, total - done);
    const int64_t span = rest + count * down;
    window_.assign(span / up + taps, 0);
    const int64_t end = std::min(first + std::ssize(window_), size);
    for (int64_t i = std::max<int64_t>(first, 0); i < end; ++i) {
      window_[i - first] = in[i * stride];
    }
    HWY_DYNAMIC_DISPATCH(Convolve)
    (filter_, window_.data(), rest, count, stride, out + done * stride);
    first += span / up;
    rest = span % up;
  }
}

}  // namespace headrace::audio
#endif  // HWY_ONCE
