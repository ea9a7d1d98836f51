#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/random/samplers.h"
#include "headrace/kernels/random/uniform_loops.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::sampling {
namespace {

using ::testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor Vector(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}

void ExpectMoments(auto draw, double mean, double variance) {
  constexpr int kDraws = 20000;
  RandomStream stream(7);
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kDraws; ++i) {
    const double deviation = draw(stream) - mean;
    sum += deviation;
    squares += deviation * deviation;
  }
  EXPECT_NEAR(sum / kDraws, 0, 4 * std::sqrt(variance / kDraws));
  EXPECT_NEAR(squares / kDraws, variance, 0.1 * variance);
}

TEST(Samplers, HaveTheirMoments) {
  for (const double x : {0.3, 5.0, 1e6}) {
    ExpectMoments([x](RandomStream& s) { return Gamma(s, x); }, x, x);
    ExpectMoments([x](RandomStream& s) { return Poisson(s, x); }, x, x);
  }
  ExpectMoments([](RandomStream& s) { return Binomial(s, 1000, 0.2); }, 200,
                160);
  ExpectMoments([](RandomStream& s) { return TruncatedNormal(s, -2, 2); }, 0,
                0.774);
  ExpectMoments(
      [](RandomStream& s) {
        float values[3];
        FillNormal(s, absl::MakeSpan(values));
        return values[0] + values[1] + values[2];
      },
      0, 3);
}

TEST(UniformLoops, GiveTheDrawsOfAStream) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const size_t size : {0, 1, 16, 999}) {
      RandomStream stream(size);
      std::vector<float> floats(size);
      FillUnitFloats(stream, absl::MakeSpan(floats));
      for (const float value : floats) EXPECT_EQ(value, stream.NextFloat());
      for (const uint32_t bound : {1u, 31996u, ~0u}) {
        RandomStream own(bound);
        std::vector<uint32_t> words(size);
        FillRange(own, -5u, bound, absl::MakeSpan(words));
        for (const uint32_t word : words) {
          EXPECT_EQ(word + 5, own.NextBelow(bound));
        }
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Samplers, EndForAnyParameters) {
  RandomStream stream(7);
  constexpr double kExtremes[] = {-kInfinity, -1e308, 0,         1e-300,
                                  0.5,        1e308,  kInfinity, NAN};
  for (const double x : kExtremes) {
    EXPECT_FALSE(Gamma(stream, x) < 0);
    EXPECT_FALSE(Poisson(stream, x) < 0);
    for (const double y : kExtremes) {
      EXPECT_FALSE(Binomial(stream, x, y) < 0);
      const double bounded = TruncatedNormal(stream, x, y);
      EXPECT_FALSE(bounded < x || bounded > y) << x << " " << y;
    }
  }
}

TEST(RandomOps, CheckTheirArguments) {
  const Tensor seed = Vector({1, 2});
  const Tensor one = Tensor::Scalar(int64_t{1});
  EXPECT_THAT(RunOpToText("StatelessRandomUniform", {Vector({-1}), seed}),
              HasSubstr("negative"));
  EXPECT_THAT(RunOpToText("StatelessRandomNormal", {Vector({}), Vector({1})}),
              HasSubstr("shape [2]"));
  EXPECT_THAT(
      RunOpToText("StatelessRandomUniformInt", {Vector({}), seed, one, one}),
      HasSubstr("less than maxval"));
  EXPECT_THAT(
      RunOpToText("StatelessMultinomial",
                  {MakeTensor<float>({1, 0}, {}), Tensor::Scalar(1), seed}),
      HasSubstr("at least one class"));
  EXPECT_THAT(
      RunOpToText("_IndexShuffle", {one, seed, Tensor::Scalar(int64_t{0})}),
      HasSubstr("not in [0, 0]"));
}

TEST(RandomOps, DrawFromTheWidestRange) {
  using Limits = std::numeric_limits<int64_t>;
  EXPECT_THAT(RunOp("StatelessRandomUniformInt",
                    {Vector({9}), Vector({1, 2}), Tensor::Scalar(Limits::min()),
                     Tensor::Scalar(Limits::max())}),
              IsOk());
  const Tensor last = Tensor::Scalar(Limits::max());
  EXPECT_THAT(RunOp("_IndexShuffle", {last, Vector({1, 2}), last}), IsOk());
}

TEST(IndexShuffle, IsAPermutation) {
  for (const int64_t size : {1, 2, 256, 1000, 65537}) {
    std::vector<int64_t> indices(size);
    std::iota(indices.begin(), indices.end(), 0);
    const Tensor seeds =
        MakeTensor({size, 2}, std::vector<int64_t>(2 * size, 5));
    HR_ASSERT_OK_AND_ASSIGN(
        const std::vector<Tensor> out,
        RunOp("_IndexShuffle", {Vector(indices), seeds,
                                Vector(std::vector<int64_t>(size, size - 1))}));
    const auto places = out[0].flat<int64_t>();
    std::vector<int64_t> sorted(places.begin(), places.end());
    std::ranges::sort(sorted);
    EXPECT_EQ(sorted, indices);
  }
}

}  // namespace
}  // namespace headrace::sampling
