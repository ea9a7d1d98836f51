#include "headrace/kernels/random/samplers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "headrace/kernels/for_this_cpu.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::sampling {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Counts up to this are drawn one event at a time.
constexpr double kFewEvents = 16;
// Above this, consecutive counts are no longer distinct doubles.
constexpr double kManyEvents = 0x1p53;

double Exponential(RandomStream& stream) {
  return -std::log(1 - stream.NextDouble());
}

// For an interval that is narrow enough for the density to vary little.
double RejectFromUniform(RandomStream& stream, double low, double high) {
  const double mode = std::clamp(0.0, low, high);
  while (true) {
    const double x = low + (high - low) * stream.NextDouble();
    if (Exponential(stream) >= (x - mode) * (x / 2 + mode / 2)) return x;
  }
}

// For a wide interval with low >= 0 (Robert, 1995).
double RejectFromExponential(RandomStream& stream, double low, double high) {
  const double rate = low / 2 + std::hypot(low / 2, 1);
  while (true) {
    const double excess = Exponential(stream) / rate;
    const double distance = excess - 1 / rate;
    if (low + excess <= high &&
        Exponential(stream) >= distance * distance / 2) {
      return low + excess;
    }
  }
}

// One word gives a pair: 40 bits for the radius, which reach past seven
// standard deviations, and 24 for the angle. Returns the stream after them.
HR_LOOP RandomStream DrawPolar(RandomStream stream, int64_t pairs, float* radii,
                               float* angles) {
  for (int64_t i = 0; i < pairs; ++i) {
    const uint64_t word = stream.Next();
    radii[i] = static_cast<int64_t>((word >> 24) + 1) * 0x1p-40f;
    angles[i] = static_cast<int32_t>(word & 0xffffff) * 0x1p-23f *
                std::numbers::pi_v<float>;
  }
  return stream;
}

HR_LOOP void JoinPolar(const float* logs, const float* cosines,
                       const float* sines, int64_t pairs, float* out) {
  ForEachIndex(pairs, [=](int64_t i) {
    const float radius = std::sqrt(-2 * logs[i]);
    out[2 * i] = radius * cosines[i];
    out[2 * i + 1] = radius * sines[i];
  });
}

}  // namespace

// Marsaglia's polar method.
std::array<double, 2> NormalPair(RandomStream& stream) {
  while (true) {
    const double x = 2 * stream.NextDouble() - 1;
    const double y = 2 * stream.NextDouble() - 1;
    const double square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    return {x * scale, y * scale};
  }
}

// Box and Muller's method, which has no branches.
void FillNormal(RandomStream& stream, absl::Span<float> out) {
  constexpr size_t kPairs = 256;
  alignas(64) float radii[kPairs];
  alignas(64) float sines[kPairs];
  alignas(64) float cosines[kPairs];
  alignas(64) float values[2 * kPairs];
  for (size_t first = 0; first < out.size(); first += 2 * kPairs) {
    const absl::Span<float> block = out.subspan(first, 2 * kPairs);
    const int64_t pairs = (std::ssize(block) + 1) / 2;
    stream = ForThisCpu<&DrawPolar>()(stream, pairs, radii, sines);
    math::LogFloats(radii, radii, pairs);
    math::CosFloats(sines, cosines, pairs);
    math::SinFloats(sines, sines, pairs);
    ForThisCpu<&JoinPolar>()(radii, cosines, sines, pairs, values);
    std::copy_n(values, block.size(), block.begin());
  }
}

double TruncatedNormal(RandomStream& stream, double low, double high) {
  if (low == high) return low;
  if (!(low < high)) return kNan;
  if (high <= 0) return -TruncatedNormal(stream, -high, -low);
  if ((high - low) * std::max(low, 1.0) <= 2) {
    return RejectFromUniform(stream, low, high);
  }
  if (low >= 0) return RejectFromExponential(stream, low, high);
  while (true) {
    for (const double x : NormalPair(stream)) {
      if (low <= x && x <= high) return x;
    }
  }
}

// Marsaglia and Tsang, 2000.
double Gamma(RandomStream& stream, double alpha) {
  if (!(alpha > 0)) return kNan;
  if (std::isinf(alpha)) return alpha;
  if (alpha < 1) {
    const double boosted = Gamma(stream, alpha + 1);
    return boosted * std::exp(-Exponential(stream) / alpha);
  }
  const double d = alpha - 1.0 / 3;
  const double c = 1 / (3 * std::sqrt(d));
  while (true) {
    const double x = NormalPair(stream)[0];
    const double v = std::pow(1 + c * x, 3);
    if (v > 0 && -Exponential(stream) < x * x / 2 + d * (1 - v + std::log(v))) {
      return d * v;
    }
  }
}

// This and Binomial shrink a large problem by drawing the time of one event in
// its midst (Knuth, The Art of Computer Programming, section 3.4.1).
double Poisson(RandomStream& stream, double rate) {
  if (!(rate >= 0)) return kNan;
  if (std::isinf(rate)) return rate;
  double events = 0;
  while (rate > kFewEvents) {
    const double skipped = std::floor(rate * 0.875);
    const double time = Gamma(stream, skipped);
    if (time >= rate) {
      return events + Binomial(stream, skipped - 1, rate / time);
    }
    events += skipped;
    rate -= time;
  }
  const double limit = std::exp(-rate);
  for (double product = stream.NextDouble(); product > limit; ++events) {
    product *= stream.NextDouble();
  }
  return events;
}

double Binomial(RandomStream& stream, double count, double probability) {
  if (!(count >= 0 && probability >= 0 && probability <= 1)) return kNan;
  count = std::floor(count);
  if (probability == 0) return 0;
  if (probability == 1 || std::isinf(count)) return count;
  if (count > kManyEvents && count * probability < kFewEvents) {
    return Poisson(stream, count * probability);
  }
  double successes = 0;
  while (count > kFewEvents) {
    const double below = 1 + std::floor(count / 2);
    const double above = count + 1 - below;
    const double x = Gamma(stream, below);
    const double median = x / (x + Gamma(stream, above));
    if (median >= probability) {
      count = below - 1;
      probability /= median;
    } else {
      successes += below;
      count = above - 1;
      probability = (probability - median) / (1 - median);
    }
  }
  for (; count > 0; --count) successes += stream.NextDouble() < probability;
  return successes;
}

}  // namespace headrace::sampling
