// The values that the stateless ops must keep giving. tests/differential
// compares many more with TensorFlow's.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/random.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::sampling {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor Ints(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}
Tensor Words(const std::vector<uint64_t>& values) {
  return Tensor::Vector<uint64_t>(values);
}
Tensor Of(auto value) { return Tensor::Scalar(value); }

struct Pinned {
  std::string_view op;
  std::vector<Tensor> inputs;
  std::vector<double> of_tensorflow;
  std::vector<double> of_format_1;
  AttrMap attrs = {};
};

std::vector<Pinned> PinnedCases() {
  const Tensor seed = Ints({1, 2}), two = Ints({2}), three = Ints({3});
  const AttrMap int32 = {{"dtype", DataType::kInt32}};
  return {
      {"StatelessRandomUniform",
       {two, seed},
       {0.8440604, 0.1920453},
       {0.8912558, 0.7800589}},
      {"StatelessRandomUniformInt",
       {three, seed, Of(0), Of(1000)},
       {140, 849, 294},
       {891, 780, 246}},
      {"StatelessRandomUniformFullInt",
       {two, seed},
       {1105988140, 1738052849},
       {-1493507366, 1420373091},
       int32},
      {"StatelessRandomUniformFullIntV2",
       {two, Words({5}), Words({6, 7}), Of(1)},
       {1033811427, -1683459530},
       {-711419597, 2119883583},
       int32},
      {"StatelessRandomNormal",
       {two, seed},
       {0.5441101, 0.2073803},
       {0.4760665, -0.0600682}},
      {"StatelessTruncatedNormal",
       {Ints({6}), seed},
       {0.5441101, 0.2073803, 0.0735643, 0.0464346, 0.1682059, -1.6850333},
       {0.3187313, -1.5974798, 0.8667204, -1.3256453, -1.3715516, -0.3719747}},
      {"StatelessParameterizedTruncatedNormal",
       {two, seed, Of(0.f), Of(1.f), Of(1.f), Of(9.f)},
       {1.104776, 1.0023386},
       {1.537695, 1.0268617}},
      {"StatelessRandomGammaV2",
       {two, seed, Of(2.f)},
       {2.8172736, 1.9241365},
       {2.0635612, 2.2366302}},
      {"StatelessRandomPoisson",
       {three, seed, Of(50.f)},
       {59, 55, 60},
       {50, 50, 58},
       int32},
      {"StatelessRandomBinomial",
       {three, seed, Of(100.f), Of(0.3f)},
       {36, 33, 37},
       {32, 29, 39}},
      {"StatelessMultinomial",
       {MakeTensor<float>({1, 3}, {0, 0, 0}), Of(6), seed},
       {2, 2, 0, 2, 1, 1},
       {2, 2, 0, 1, 2, 0}},
      {"_IndexShuffle",
       {Ints({0, 2, 5}), MakeTensor<int64_t>({3, 2}, {1, 2, 1, 2, 1, 2}),
        Ints({5, 5, 5})},
       {5, 1, 2},
       {0, 5, 3}},
  };
}

AttrMap InFormat1(AttrMap attrs = {}) {
  attrs.Set(kFormat1Attr, true);
  return attrs;
}

void ExpectDraws(const Pinned& pinned, const AttrMap& attrs,
                 const std::vector<double>& expected) {
  SCOPED_TRACE(pinned.op);
  HR_ASSERT_OK_AND_ASSIGN(const auto out,
                          RunOp(pinned.op, pinned.inputs, attrs));
  HR_ASSERT_OK_AND_ASSIGN(const Tensor values,
                          math::Cast(out[0], DataType::kFloat64));
  EXPECT_THAT(values.flat<double>(), Pointwise(DoubleNear(1e-6), expected));
}

TEST(StatelessOps, DrawAsTensorFlowDoes) {
  for (const Pinned& pinned : PinnedCases()) {
    ExpectDraws(pinned, pinned.attrs, pinned.of_tensorflow);
  }
}

TEST(StatelessOps, KeepTheDrawsOfFormat1) {
  for (const Pinned& pinned : PinnedCases()) {
    EXPECT_TRUE(LookUpOp(pinned.op).value()->Is(kDrawsFromSeed)) << pinned.op;
    ExpectDraws(pinned, InFormat1(pinned.attrs), pinned.of_format_1);
  }
}

std::string ShuffleBySeed(const AttrMap& attrs) {
  const std::vector<Tensor> start =
      RunOp("StatelessRandomGetKeyCounter", {Ints({1, 2})}, attrs).value();
  return RunOpToText("StatelessShuffle",
                     {Ints({0, 1, 2, 3, 4, 5}), start[0], start[1], Of(3)},
                     attrs);
}

TEST(StatelessOps, ShuffleByTheKeyAndCounterOfASeed) {
  EXPECT_EQ(ShuffleBySeed({}), "int64[6] [4,5,0,3,1,2]");
  EXPECT_EQ(ShuffleBySeed(InFormat1()), "int64[6] [2,5,3,0,4,1]");
}

TEST(StatelessOps, CheckTheAlgorithmAndTheCounter) {
  const auto run = [](const Tensor& counter, int32_t alg) {
    return RunOpToText("StatelessRandomUniformV2",
                       {Ints({}), Words({5}), counter, Of(alg)});
  };
  EXPECT_THAT(run(Words({6, 7}), 2), HasSubstr("ThreeFry"));
  EXPECT_THAT(run(Words({6, 7}), 4), HasSubstr("not 4"));
  EXPECT_THAT(run(Words({6}), 1), HasSubstr("at least 2 numbers"));
}

TEST(StatelessOps, EndForAnyParameters) {
  const Tensor shape = Ints({5}), seed = Ints({1, 2});
  constexpr double kExtremes[] = {-kInfinity, -1e308, 0,         1e-300, 0.5,
                                  3e9,        1e308,  kInfinity, NAN};
  for (const double x : kExtremes) {
    EXPECT_THAT(RunOp("StatelessRandomGammaV2", {shape, seed, Of(x)}), IsOk());
    for (const DataType dtype : {DataType::kInt32, DataType::kFloat64}) {
      EXPECT_THAT(RunOp("StatelessRandomPoisson", {shape, seed, Of(x)},
                        {{"dtype", dtype}}),
                  IsOk());
    }
    for (const double y : kExtremes) {
      EXPECT_THAT(RunOp("StatelessRandomBinomial", {shape, seed, Of(x), Of(y)}),
                  IsOk());
      const auto bounded = RunOp("StatelessParameterizedTruncatedNormal",
                                 {shape, seed, Of(0.0), Of(1.0), Of(x), Of(y)});
      ASSERT_EQ(bounded.ok(), x <= y) << x << " " << y;
      if (!bounded.ok()) continue;
      for (const double value : (*bounded)[0].flat<double>()) {
        EXPECT_TRUE(x <= value && value <= y) << x << " " << value << " " << y;
      }
    }
  }
}

}  // namespace
}  // namespace headrace::sampling
