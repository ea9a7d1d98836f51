#include "headrace/kernels/math/simd_loops.h"

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "headrace/kernels/math/arithmetic.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::math {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Of many magnitudes, with the special values in the midst of the others.
std::vector<float> Samples(int size, int seed) {
  constexpr float kSpecial[] = {0,    -0.0f,     0.5f,       -1.5f,
                                2.5f, -1,        1e-40,      3e38,
                                NAN,  kInfinity, -kInfinity, 65520};
  std::mt19937 random(seed);
  std::vector<float> samples(size);
  for (float& x : samples) {
    x = random() % 8 == 0
            ? kSpecial[random() % std::size(kSpecial)]
            : std::ldexp(std::normal_distribution<float>()(random),
                         static_cast<int>(random() % 24) - 12);
  }
  return samples;
}

// The number of floats from `a` to `b`, or 0 if both are NaN.
int64_t Distance(float a, float b) {
  if (std::isnan(a) && std::isnan(b)) return 0;
  const auto rank = [](float x) {
    const int64_t magnitude = std::bit_cast<int32_t>(std::abs(x));
    return x < 0 ? -magnitude : magnitude;
  };
  return std::abs(rank(a) - rank(b));
}

class SimdLoops : public testing::TestWithParam<int64_t> {
 protected:
  SimdLoops() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~SimdLoops() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(
    , SimdLoops, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

template <typename F>
void ExpectBinary() {
  for (const int size : {0, 1, 15, 16, 17, 999}) {
    const std::vector<float> x = Samples(size, 1);
    const std::vector<float> y = Samples(size, 2);
    std::vector<float> out(size);
    F::kFloatLoop(x.data(), y.data(), out.data(), size);
    for (int i = 0; i < size; ++i) {
      ASSERT_EQ(Distance(out[i], F()(x[i], y[i])), 0) << x[i] << " " << y[i];
    }
  }
}

TEST_P(SimdLoops, ArithmeticMatchesPlainLoop) {
  ExpectBinary<Add>();
  ExpectBinary<Subtract>();
  ExpectBinary<Multiply>();
  ExpectBinary<Minimum>();
  ExpectBinary<Maximum>();
}

TEST_P(SimdLoops, PowersAreWithinOneUnit) {
  const std::vector<float> x = Samples(4001, 1);
  std::vector<float> y = Samples(4001, 2), out(x.size());
  for (size_t i = 0; i < y.size(); i += 3) y[i] = std::round(y[i]);
  RaiseFloats(x.data(), y.data(), out.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    float alone;
    RaiseFloats(&x[i], &y[i], &alone, 1);
    const float want = powf(x[i], y[i]);
    ASSERT_EQ(Distance(out[i], alone), 0) << x[i] << " " << y[i];
    ASSERT_LE(Distance(out[i], want), 1) << x[i] << " " << y[i];
    ASSERT_TRUE(std::isnan(want) || std::signbit(want) == std::signbit(alone));
  }
}

// Also checks that an element alone gets the bits it gets among others.
template <typename Out = float>
void ExpectUnary(UnaryLoop loop, auto plain, int tolerance) {
  const std::vector<float> x = Samples(4001, 3);
  std::vector<Out> out(x.size());
  loop(x.data(), out.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    Out alone;
    loop(&x[i], &alone, 1);
    ASSERT_EQ(Distance(out[i], alone), 0) << x[i];
    ASSERT_LE(Distance(out[i], plain(x[i])), tolerance) << x[i];
  }
}

TEST_P(SimdLoops, FunctionsAreWithinFourUnits) {
  ExpectUnary(ExpFloats, expf, 4);
  ExpectUnary(LogFloats, logf, 4);
  ExpectUnary(Log1pFloats, log1pf, 4);
  ExpectUnary(SinFloats, sinf, 4);
  ExpectUnary(CosFloats, cosf, 4);
  ExpectUnary(TanhFloats, tanhf, 4);
  ExpectUnary(SigmoidFloats, [](float x) { return 1 / (1 + expf(-x)); }, 4);
}

TEST_P(SimdLoops, ExponentialsOfDoublesMatchTheLibrary) {
  std::vector<double> x(999), out(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = -0.7 * i;
  ExpDoubles(x.data(), out.data(), x.size());
  for (size_t i = 0; i < x.size(); ++i)
    ASSERT_DOUBLE_EQ(out[i], std::exp(x[i]));
}

TEST_P(SimdLoops, RoundingAndCastsAreExact) {
  ExpectUnary(FloorFloats, floorf, 0);
  ExpectUnary(CeilFloats, ceilf, 0);
  ExpectUnary(RoundFloats, rintf, 0);
  ExpectUnary<uint8_t>(FloatsToBytes, Convert<uint8_t, float>, 0);
  ExpectUnary<Float16>(FloatsToFloat16s, Convert<Float16, float>, 0);
  ExpectUnary<BFloat16>(FloatsToBFloat16s, Convert<BFloat16, float>, 0);
}

TEST_P(SimdLoops, WidensEveryFloat16) {
  std::vector<Float16> halves(1 << 16);
  for (size_t i = 0; i < halves.size(); ++i) halves[i].bits = i;
  std::vector<float> out(halves.size());
  Float16sToFloats(halves.data(), out.data(), out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    ASSERT_EQ(Distance(out[i], halves[i]), 0) << i;
  }
}

// Sums of products of these are exact.
std::vector<float> SmallIntegers(int size) {
  std::vector<float> values(size);
  for (int i = 0; i < size; ++i) values[i] = i * i % 11 - 5;
  return values;
}

TEST_P(SimdLoops, MagnitudeMatchesPlainLoop) {
  for (const int size : {0, 1, 7, 8, 9, 999}) {
    const std::vector<float> parts = Samples(2 * size, 1);
    std::vector<float> out(size);
    MagnitudeFloats(parts.data(), out.data(), size);
    for (size_t i = 0; i < out.size(); ++i) {
      const double real = parts[2 * i], imag = parts[2 * i + 1];
      ASSERT_EQ(Distance(out[i], std::sqrt(real * real + imag * imag)), 0);
    }
  }
}

TEST_P(SimdLoops, SumsTaps) {
  constexpr int kPeriod = 3, kSize = 87;
  const std::vector<int64_t> taps = {0, 6};
  const std::vector<float> in = SmallIntegers(kSize + taps.back());
  std::vector<float> weights, want(kSize), got(kSize);
  for (const int64_t tap : taps) {
    for (int i = 0; i < kPeriod + kMaxLanes; ++i) {
      weights.push_back(tap + i % kPeriod);
    }
    for (int i = 0; i < kSize; ++i)
      want[i] += in[tap + i] * (tap + i % kPeriod);
  }
  SumFloatTaps(in.data(), taps, weights.data(), kPeriod, got.data(), kSize);
  EXPECT_EQ(got, want);
}

}  // namespace
}  // namespace headrace::math
