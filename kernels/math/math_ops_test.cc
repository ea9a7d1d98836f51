#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;
using Ints = std::vector<int32_t>;

constexpr int32_t kLowest = std::numeric_limits<int32_t>::min();
constexpr int32_t kHighest = std::numeric_limits<int32_t>::max();

Tensor Int(int32_t value) { return Tensor::Scalar(value); }
Tensor Vector(const Ints& values) { return Tensor::Vector<int32_t>(values); }
Tensor Floats(const std::vector<float>& values) {
  return Tensor::Vector<float>(values);
}
AttrValue List(const Ints& values) { return AttrValue::ListOf(values); }

template <typename T = int32_t>
Tensor Iota(const TensorShape& shape) {
  std::vector<T> values(shape.num_elements());
  std::iota(values.begin(), values.end(), 0);
  return MakeTensor(shape, values);
}

TEST(Arithmetic, IntegersWrapAndNeverTrap) {
  const Tensor ends = Vector({kLowest, kHighest});
  EXPECT_EQ(RunOpToText("AddV2", {ends, ends}), "int32[2] [0,-2]");
  EXPECT_EQ(RunOpToText("Mul", {ends, ends}), "int32[2] [0,1]");
  EXPECT_EQ(RunOpToText("Abs", {ends}), "int32[2] [-2147483648,2147483647]");
  EXPECT_EQ(RunOpToText("FloorDiv", {ends, Int(-1)}),
            "int32[2] [-2147483648,-2147483647]");
  EXPECT_EQ(RunOpToText("FloorMod", {ends, Int(-1)}), "int32[2] [0,0]");
  EXPECT_EQ(RunOpToText("Pow", {Int(2), Int(kHighest)}), "int32[] 0");
  EXPECT_EQ(RunOpToText("LeftShift", {Int(1), Vector({-1, 99})}),
            "int32[2] [1,-2147483648]");
  EXPECT_THAT(RunOpToText("FloorMod", {Int(1), Int(0)}), HasSubstr("by zero"));
  EXPECT_THAT(RunOpToText("Pow", {Int(2), Int(-1)}), HasSubstr("negative"));
}

// The larger shapes cross the edges of the tiles that operands are copied to.
TEST(Arithmetic, BroadcastsEveryPatternOfAxes) {
  for (const TensorShape& shape : {TensorShape{2, 3, 4}, TensorShape{5, 700, 3},
                                   TensorShape{2, 3, 2000}}) {
    for (int pattern = 0; pattern < 8; ++pattern) {
      TensorShape small = shape;
      for (int axis = 0; axis < 3; ++axis) {
        if (pattern >> axis & 1) small.set_dim(axis, 1);
      }
      HR_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> out,
                              RunOp("Sub", {Iota(shape), Iota(small)}));
      for (int i = 0; i < out[0].size(); ++i) {
        const int x = i % shape.dim(2) % small.dim(2);
        const int y = i / shape.dim(2) % shape.dim(1) % small.dim(1);
        const int z = i / shape.dim(2) / shape.dim(1) % small.dim(0);
        ASSERT_EQ(out[0].flat<int32_t>()[i],
                  i - ((z * small.dim(1) + y) * small.dim(2) + x));
      }
    }
  }
  EXPECT_EQ(RunOpToText("AddV2", {Iota({0, 1}), Iota({3})}), "int32[0,3] []");
  EXPECT_FALSE(RunOp("AddV2", {Iota({2}), Iota({3})}).ok());
}

TEST(Arithmetic, BroadcastsStrings) {
  const std::string text(40, 'x');
  EXPECT_EQ(
      RunOpToText("AddV2", {Tensor::Scalar(text), MakeStrings({2}, {"", "y"})}),
      "string[2] [\"" + text + "\",\"" + text + "y\"]");
}

TEST(Cast, IsDefinedForEveryFloat) {
  EXPECT_EQ(RunOpToText("Cast", {Floats({NAN, 1e30, -2.7})},
                        {{"DstT", DataType::kInt32}}),
            "int32[3] [-2147483648,-2147483648,-2]");
}

TEST(Reductions, FoldAnySetOfAxes) {
  const Tensor x = Iota({2, 3, 2});
  EXPECT_EQ(RunOpToText("Sum", {x, Vector({0, -1})}), "int32[3] [14,22,30]");
  EXPECT_EQ(RunOpToText("Max", {x, Int(1)}, {{"keep_dims", true}}),
            "int32[2,1,2] [[[4,5]],[[10,11]]]");
  EXPECT_EQ(RunOpToText("Sum", {Iota({100}), Int(0)}), "int32[] 4950");
  EXPECT_EQ(RunOpToText("Mean", {Vector({kHighest, kHighest}), Int(0)}),
            "int32[] 2147483647");
  EXPECT_THAT(RunOpToText("Sum", {x, Vector({1, -2})}), HasSubstr("twice"));
  EXPECT_FALSE(RunOp("Sum", {x, Int(3)}).ok());
}

TEST(Reductions, OfNothingGiveIdentities) {
  const Tensor x = Iota({0, 1});
  EXPECT_EQ(RunOpToText("Prod", {x, Int(0)}), "int32[1] [1]");
  EXPECT_EQ(RunOpToText("Mean", {x, Int(0)}), "int32[1] [0]");
  EXPECT_EQ(RunOpToText("Min", {x, Int(0)}), "int32[1] [2147483647]");
  EXPECT_EQ(RunOpToText("Cumsum", {x, Int(0)}), "int32[0,1] []");
  EXPECT_THAT(RunOpToText("ArgMax", {x, Int(0)}), HasSubstr("is empty"));
}

TEST(Ordering, NanDoesNotUpsetIt) {
  const Tensor x = Floats({1, NAN, 3, -0.0f, 0, 3});
  EXPECT_EQ(RunOpToText("ArgMax", {x, Int(0)}), "int64[] 2");
  EXPECT_THAT(RunOpToText("TopKV2", {x, Int(6)}), HasSubstr("[1,2,5,0,3,4]"));
  EXPECT_THAT(RunOpToText("TopKV2", {x, Int(7)}), HasSubstr("the top 7"));
  EXPECT_EQ(RunOpToText("UpperBound", {Iota({1, 0}), Iota({1, 2})}),
            "int32[1,2] [[0,0]]");
}

TEST(Segments, CheckTheirIds) {
  const Tensor x = Vector({-5, -6, -7});
  EXPECT_EQ(RunOpToText("SegmentMax", {x, Vector({0, 0, 2})}),
            "int32[3] [-5,0,-7]");
  EXPECT_THAT(RunOpToText("SegmentSum", {x, Vector({1, 0, 2})}),
              HasSubstr("must rise"));
  EXPECT_EQ(RunOpToText("UnsortedSegmentSum", {x, Vector({1, -1, 1}), Int(2)}),
            "int32[2] [0,-12]");
  EXPECT_THAT(RunOpToText("UnsortedSegmentSum", {x, Int(2), Int(2)}),
              HasSubstr("not in [0, 2)"));
  EXPECT_THAT(RunOpToText("DenseBincount", {x, Int(2), Vector({})}),
              HasSubstr("negative"));
}

TEST(Histogram, TakesExtremes) {
  EXPECT_EQ(RunOpToText("HistogramFixedWidth", {Floats({-INFINITY, 0.5, 3e38}),
                                                Floats({0, 1}), Int(2)}),
            "int32[2] [1,2]");
  EXPECT_THAT(RunOpToText("HistogramFixedWidth",
                          {Floats({NAN}), Floats({0, 1}), Int(2)}),
              HasSubstr("NaN"));
  EXPECT_THAT(
      RunOpToText("HistogramFixedWidth", {Floats({1}), Floats({1, 1}), Int(2)}),
      HasSubstr("rise"));
}

TEST(MatMul, BroadcastsAndTakesEmptyMatrices) {
  EXPECT_EQ(RunOpToText("BatchMatMulV2", {Iota({2, 1}), Iota({2, 2, 1})},
                        {{"adj_x", true}}),
            "int32[2,1,1] [[[1]],[[3]]]");
  EXPECT_EQ(RunOpToText("MatMul", {Iota<float>({1, 0}), Iota<float>({0, 2})}),
            "float32[1,2] [[0,0]]");
  EXPECT_THAT(RunOpToText("MatMul", {Iota({1, 2}), Iota({3, 1})}),
              HasSubstr("2 columns meet 3 rows"));
}

TEST(Decompositions, RefuseWhatHasNoAnswer) {
  EXPECT_THAT(RunOpToText("MatrixInverse", {MakeTensor<float>({1, 1}, {0})}),
              HasSubstr("not invertible"));
  EXPECT_THAT(RunOpToText("Cholesky", {Iota<float>({1, 2})}),
              HasSubstr("not square"));
  EXPECT_THAT(RunOpToText("Svd", {Iota<float>({0, 2})}), HasSubstr("empty"));
  EXPECT_THAT(RunOpToText("Svd", {MakeTensor<float>({1, 2}, {NAN, 1})}),
              HasSubstr("finite"));
  EXPECT_EQ(RunOpToText("MatrixDeterminant", {Iota<float>({2, 2})}),
            "float32[] -2");
}

TEST(Windows, StayInsideTheImage) {
  const Tensor image = Iota<float>({1, 1, 3, 1});
  const Tensor filter = MakeTensor<float>({1, 3, 1, 1}, {1, 10, 100});
  AttrMap attrs = {{"strides", List({1, 1, 1, 1})}, {"padding", "SAME"}};
  EXPECT_EQ(RunOpToText("Conv2D", {image, filter}, attrs),
            "float32[1,1,3,1] [[[[100],[210],[21]]]]");
  EXPECT_EQ(
      RunOpToText("Conv2D", {Iota({1, 1, 1, 2}), Iota({1, 3, 2, 1})}, attrs),
      "int32[1,1,1,1] [[[[3]]]]");

  attrs.Set("ksize", List({1, kHighest, kHighest, 1}));
  EXPECT_EQ(RunOpToText("AvgPool", {image}, attrs),
            "float32[1,1,3,1] [[[[1],[1],[1]]]]");
  attrs.Set("strides", List({1, 0, 1, 1}));
  EXPECT_THAT(RunOpToText("MaxPool", {image}, attrs), HasSubstr("positive"));

  EXPECT_EQ(
      RunOpToText("DepthwiseConv2dNative", {image, filter},
                  {{"strides", List({1, 9, 9, 1})},
                   {"padding", "EXPLICIT"},
                   {"explicit_paddings", List({0, 0, 2, 0, 4, 0, 0, 0})}}),
      "float32[1,1,1,1] [[[[0]]]]");
}

}  // namespace
}  // namespace headrace
