#include "headrace/kernels/random/philox_samplers.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "headrace/kernels/random/philox_draws.h"

namespace headrace::sampling {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The blocks from the start of one draw to that of the next.
constexpr uint64_t kStretch = 256;
constexpr uint64_t kWaitingStretch = 42;

// A count whose mean is below this is drawn one event at a time.
constexpr double kFewEvents = 10;

// A block gives two values of one kind, of which the second is used first.
class Draws {
 public:
  Draws(const Philox& philox, uint64_t first_block)
      : philox_(philox), next_block_(first_block) {}

  double Uniform() { return Take<UnitsOf<double>>(uniforms_); }
  double Normal() { return Take<NormalsOf<double>>(normals_); }

 private:
  struct Pair {
    std::array<double, 2> values = {};
    int left = 0;
  };

  template <auto kConvert>
  double Take(Pair& pair) {
    if (pair.left == 0) pair = {kConvert(philox_.At(next_block_++)), 2};
    return pair.values[--pair.left];
  }

  Philox philox_;
  uint64_t next_block_;
  Pair uniforms_, normals_;
};

// std::lgamma writes a global variable.
double LogFactorial(double k) {
  int sign;
  return lgamma_r(k + 1, &sign);
}

// A point under the hat function of Hormann's transformed rejection.
struct HatPoint {
  HatPoint(Draws& draws, double a, double b) {
    const double u = draws.Uniform() - 0.5;
    height = draws.Uniform();
    margin = 0.5 - std::abs(u);
    offset = (2 * a / margin + b) * u;
    slope = a / (margin * margin) + b;
  }

  // Whether it is in a box that lies wholly under the density.
  bool IsInBox(double box_height) const {
    return margin >= 0.07 && height <= box_height;
  }

  double height, margin, offset, slope;
};

// Hormann, "The transformed rejection method for generating Poisson random
// variables", 1993: algorithm PTRS.
double RejectPoisson(Draws& draws, double rate, double largest) {
  constexpr int kMaxOverflows = 1000;
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  for (int overflows = 0; overflows < kMaxOverflows;) {
    const HatPoint point(draws, a, b);
    const double k = std::floor(point.offset + rate + 0.43);
    if (k > largest) {
      ++overflows;
      continue;
    }
    if (point.IsInBox(0.9277 - 3.6224 / (b - 2))) return k;
    if (k < 0 || (point.margin < 0.013 && point.height > point.margin)) {
      continue;
    }
    const double scale = 1.1239 + 1.1328 / (b - 3.4);
    if (std::log(point.height * scale / point.slope) <=
        -rate + k * std::log(rate) - LogFactorial(k)) {
      return k;
    }
  }
  return rate;
}

// What Stirling's formula lacks of log(k!).
double StirlingError(double k) {
  if (k <= 9) {
    const double n = std::floor(k) + 1;
    return LogFactorial(n - 1) - (n - 0.5) * std::log(n) + n -
           std::log(2 * std::numbers::pi) / 2;
  }
  const double square = (k + 1) * (k + 1);
  return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / square) / square) / (k + 1);
}

// Hormann, "The generation of binomial random variates", 1993: algorithm BTRS,
// for p <= 1/2.
double RejectBinomial(Draws draws, double n, double p) {
  const double deviation = std::sqrt(n * p * (1 - p));
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p;
  const double odds = p / (1 - p);
  const double mode = std::floor((n + 1) * p);
  while (true) {
    const HatPoint point(draws, a, b);
    const double k = std::floor(point.offset + (n * p + 0.5));
    if (point.IsInBox(0.92 - 4.2 / b)) return k;
    if (k < 0 || k > n) continue;
    // Of the probability of k, over that of the mode.
    const double log_ratio =
        (mode + 0.5) * std::log((mode + 1) / (odds * (n - mode + 1))) +
        (n + 1) * std::log((n - mode + 1) / (n - k + 1)) +
        (k + 0.5) * std::log(odds * (n - k + 1) / (k + 1)) +
        StirlingError(mode) + StirlingError(n - mode) - StirlingError(k) -
        StirlingError(n - k);
    const double scale = (2.83 + 5.1 / b) * deviation;
    if (std::log(point.height * scale / point.slope) <= log_ratio) return k;
  }
}

// Counts the geometric waits for a success that fit in n trials.
double WaitForSuccesses(Draws draws, double n, double p) {
  const double log_failure = std::log1p(-p);
  double trials = 0;
  for (double successes = 0;; ++successes) {
    trials += std::ceil(std::log(draws.Uniform()) / log_failure);
    if (trials > n) return successes;
  }
}

}  // namespace

// Marsaglia and Tsang, 2000.
double GammaAt(const Philox& philox, uint64_t index, double alpha) {
  Draws draws(philox, index * kStretch);
  if (alpha == 1) return -std::log1p(-draws.Uniform());
  const double d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3);
  const double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    const double x = draws.Normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = draws.Uniform();
    // The first test does not involve alpha, so even NaN passes it.
    if (u < 1 - 0.0331 * (x * x) * (x * x) ||
        std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v))) {
      return alpha < 1 ? d * v * std::pow(draws.Uniform(), 1 / alpha) : d * v;
    }
  }
}

double PoissonAt(const Philox& philox, uint64_t index, double rate,
                 double largest) {
  if (std::isnan(rate) || rate > 2 * largest) return rate;
  if (std::isinf(rate) && rate > 0) return rate;
  Draws draws(philox, index * kStretch);
  if (rate >= kFewEvents) return RejectPoisson(draws, rate, largest);
  const double limit = std::exp(-rate);
  double events = 0;
  for (double product = draws.Uniform(); product > limit; ++events) {
    product *= draws.Uniform();
  }
  return events;
}

double BinomialAt(const Philox& philox, uint64_t index, double count,
                  double probability, double (*round)(double)) {
  if (count <= 0 || probability <= 0) return 0;
  if (probability >= 1) return count;
  if (std::isnan(count) || std::isnan(probability)) return kNan;
  const bool mirrored = probability > 0.5;
  const double p = mirrored ? 1 - probability : probability;
  const double rarer =
      round(count * p) >= kFewEvents
          ? RejectBinomial(Draws(philox, index * kStretch), count, p)
          : WaitForSuccesses(Draws(philox, index * kWaitingStretch), count, p);
  return mirrored ? count - rarer : rarer;
}

}  // namespace headrace::sampling
