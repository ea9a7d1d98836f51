#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

Tensor Longs(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}

Tensor Pairs(const std::vector<int64_t>& values) {
  return Longs(values).Reshaped({std::ssize(values) / 2, 2});
}

template <typename T = int32_t>
Tensor Iota(TensorShape shape) {
  std::vector<T> values(shape.num_elements());
  std::iota(values.begin(), values.end(), T{0});
  return MakeTensor<T>(shape, values);
}

// Copies a plane with CopyStrided and with a plain loop, into tensors that have
// no room to spare.
template <typename T>
void ExpectPlainCopy(CopyAxis outer, CopyAxis inner) {
  int64_t offset = 0;
  int64_t extent = 1;
  for (const CopyAxis& axis : {outer, inner}) {
    if (axis.from_stride < 0) offset -= (axis.size - 1) * axis.from_stride;
    extent += (axis.size - 1) * std::abs(axis.from_stride);
  }
  const Tensor from = Iota<T>({extent});
  Tensor to = Iota<T>({outer.size * inner.size});
  CopyStrided(from, offset, to, 0, {outer, inner});
  for (int64_t i = 0; i < outer.size; ++i) {
    for (int64_t j = 0; j < inner.size; ++j) {
      ASSERT_EQ(to.flat<T>()[i * outer.to_stride + j * inner.to_stride],
                from.flat<T>()[offset + i * outer.from_stride +
                               j * inner.from_stride])
          << outer.size << " x " << inner.size << " at " << i << "," << j;
    }
  }
}

template <typename T>
void ExpectPlainPixelCopies() {
  for (int64_t n : {1, 31, 32, 33, 64, 100, 600}) {
    for (int64_t c : {2, 3, 4, 5, 40}) {
      const std::pair<int64_t, int64_t> reads[] = {
          {c, 1}, {-c, 1}, {c, -1}, {-c, -1}, {1, n}, {1, -n}, {-1, n}, {1, 0}};
      for (const auto& [pixel, channel] : reads) {
        ExpectPlainCopy<T>({n, pixel, c}, {c, channel, 1});
        ExpectPlainCopy<T>({c, channel, n}, {n, pixel, 1});
      }
    }
  }
}

TEST(CopyStrided, FastPathsMatchPlainLoop) {
  ExpectPlainPixelCopies<uint8_t>();
  ExpectPlainPixelCopies<int16_t>();
  ExpectPlainPixelCopies<float>();
}

TEST(Reshape, ResolvesOneSize) {
  EXPECT_EQ(RunOpToText("Reshape", {Iota({4}), Longs({-1, 2})}),
            "int32[2,2] [[0,1],[2,3]]");
  EXPECT_THAT(RunOpToText("Reshape", {Iota({0, 3}), Longs({-1, 0})}),
              HasSubstr("int32[3,0]"));
}

TEST(Reshape, RefusesImpossibleShapes) {
  for (const Tensor& sizes : {Longs({3, -1}), Longs({-1, -1}), Longs({-2, -2}),
                              Longs({0, -1}), Longs({kMax, kMax, -1})}) {
    EXPECT_THAT(RunOpToText("Reshape", {Iota({4}), sizes}),
                HasSubstr("cannot reshape"));
  }
  EXPECT_THAT(RunOpToText("Reshape", {Iota({0}), Longs({kMax, kMax, 0})}),
              HasSubstr("cannot reshape"));
  EXPECT_THAT(
      RunOpToText("Reshape", {Iota({1}), Longs(std::vector<int64_t>(33, 1))}),
      HasSubstr("at most 32"));
}

TEST(StridedSlice, TakesExtremeBounds) {
  const auto cut = [](int64_t begin, int64_t end, int64_t step) {
    return RunOpToText("StridedSlice", {Iota({2, 2}), Longs({begin}),
                                        Longs({end}), Longs({step})});
  };
  EXPECT_EQ(cut(kMin, kMax, kMax), "int32[1,2] [[0,1]]");
  EXPECT_EQ(cut(kMax, kMin, kMin), "int32[1,2] [[2,3]]");
  EXPECT_EQ(cut(kMax, kMin, -1), "int32[2,2] [[2,3],[0,1]]");
  EXPECT_THAT(cut(0, 1, 0), HasSubstr("must not be 0"));
}

TEST(StridedSlice, RefusesBadIndices) {
  EXPECT_THAT(RunOpToText("StridedSlice",
                          {Iota({2}), Longs({-3}), Longs({0}), Longs({1})},
                          {{"shrink_axis_mask", 1}}),
              HasSubstr("index -3 is out of bounds"));
  EXPECT_THAT(RunOpToText("StridedSlice",
                          {Iota({2}), Longs({0}), Longs({}), Longs({1})}),
              HasSubstr("one length"));
  EXPECT_THAT(RunOpToText("StridedSlice",
                          {Iota({}), Longs({0}), Longs({0}), Longs({1})}),
              HasSubstr("too many"));
}

TEST(Slice, SharesNeighbouringRows) {
  const Tensor x = Iota({4, 100});
  HR_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> rows,
                          RunOp("Slice", {x, Longs({1, 0}), Longs({2, -1})}));
  EXPECT_EQ(rows[0].data(), x.Row(1).data());
  EXPECT_THAT(RunOpToText("Slice", {x, Longs({kMax, 0}), Longs({kMax, 1})}),
              HasSubstr("cannot take"));
}

TEST(Join, MovesLongStrings) {
  const std::string text(40, 'x');
  const Tensor a = MakeStrings({2}, {text, "a"});
  EXPECT_EQ(
      RunOpToText("Pack", {a, MakeStrings({2}, {"b", "c"})}, {{"axis", -1}}),
      absl::StrCat("string[2,2] [[\"", text, "\",\"b\"],[\"a\",\"c\"]]"));
}

TEST(Join, StacksScalars) {
  const std::string text(40, 'x');
  const std::vector<Tensor> parts = {Tensor::Scalar(text), Tensor::Scalar("a")};
  EXPECT_EQ(RunOpToText("Pack", parts, {{"axis", -1}}),
            absl::StrCat("string[2] [\"", text, "\",\"a\"]"));
  EXPECT_FALSE(RunOp("Pack", parts, {{"axis", 1}}).ok());
  EXPECT_THAT(RunOpToText("Pack", {Tensor::Scalar(1), Iota({1})}),
              HasSubstr("cannot stack"));
}

TEST(Join, RefusesMismatchesAndOverflow) {
  const Tensor axis = Tensor::Scalar(1);
  EXPECT_THAT(RunOpToText("ConcatV2", {Iota({1, 2}), Iota({2, 2}), axis}),
              HasSubstr("does not fit"));
  EXPECT_FALSE(
      RunOp("ConcatV2", {Iota({0, kMax}), Iota({0, kMax}), axis}).ok());
  EXPECT_THAT(RunOpToText("SplitV", {Iota({1, 2}), Longs({kMax, kMax}), axis},
                          {{"num_split", 2}}),
              HasSubstr("cannot have size"));
  EXPECT_EQ(RunOpToText("Split", {axis, Iota({0, 4})}, {{"num_split", 2}}),
            "int32[0,2] []; int32[0,2] []");
}

TEST(Range, CountsAcrossTheWholeType) {
  const auto range = [](auto start, auto limit, auto delta) {
    return RunOpToText("Range", {Tensor::Scalar(start), Tensor::Scalar(limit),
                                 Tensor::Scalar(delta)});
  };
  EXPECT_THAT(range(kMin, kMax, kMax), HasSubstr("int64[3]"));
  EXPECT_THAT(range(kMax, kMin, kMin), HasSubstr("int64[2]"));
  EXPECT_THAT(range(kMin, kMax, int64_t{1}), HasSubstr("cannot count"));
  EXPECT_THAT(range(0.f, std::numeric_limits<float>::quiet_NaN(), 1.f),
              HasSubstr("cannot count"));
}

TEST(Layout, RefusesBadArguments) {
  EXPECT_THAT(RunOpToText("Transpose", {Iota({2, 2}), Longs({0, -2})}),
              HasSubstr("repeated"));
  EXPECT_THAT(RunOpToText("ReverseV2", {Iota({2}), Longs({kMin})}),
              HasSubstr("out of range"));
  EXPECT_FALSE(RunOp("Tile", {Iota({4}), Longs({kMax})}).ok());
  EXPECT_THAT(RunOpToText("BroadcastTo", {Iota({2}), Longs({1})}),
              HasSubstr("cannot broadcast"));
  EXPECT_THAT(RunOpToText("ReverseSequence", {Iota({1, 2}), Longs({3})},
                          {{"seq_dim", 1}}),
              HasSubstr("not in [0, 2]"));
}

TEST(Roll, TakesAnyShift) {
  EXPECT_EQ(
      RunOpToText("Roll", {Iota({3}), Longs({kMin, kMax}), Longs({0, -1})}),
      "int32[3] [1,2,0]");
  EXPECT_EQ(RunOpToText("Roll", {Iota({0}), Longs({1}), Longs({0})}),
            "int32[0] []");
}

TEST(Pad, FillsAroundAnEmptyInput) {
  EXPECT_EQ(RunOpToText("PadV2",
                        {Iota({0, 1}), Pairs({1, 0, 0, 1}), Tensor::Scalar(7)}),
            "int32[1,2] [[7,7]]");
  EXPECT_FALSE(RunOp("Pad", {Iota({1}), Pairs({kMax, kMax})}).ok());
}

TEST(Pad, MatchesAPlainLoopAtAnySize) {
  for (const int side : {3, 100}) {
    for (const int32_t value : {0, -1, 7}) {
      HR_ASSERT_OK_AND_ASSIGN(
          const std::vector<Tensor> padded,
          RunOp("PadV2", {Iota({side, side}), Pairs({1, 2, 3, 0}),
                          Tensor::Scalar(value)}));
      std::vector<int32_t> expected((side + 3) * (side + 3), value);
      for (int i = 0; i < side * side; ++i) {
        expected[(i / side + 1) * (side + 3) + i % side + 3] = i;
      }
      EXPECT_EQ(padded[0].flat<int32_t>(), absl::MakeConstSpan(expected));
    }
  }
}

TEST(MirrorPad, ReachesNoFurtherThanTheInput) {
  const auto pad = [](const char* mode) {
    return RunOpToText("MirrorPad", {Iota({2}), Pairs({2, 2})},
                       {{"mode", mode}});
  };
  EXPECT_EQ(pad("SYMMETRIC"), "int32[6] [1,0,0,1,1,0]");
  EXPECT_THAT(pad("REFLECT"), HasSubstr("cannot be padded by 2"));
}

TEST(Gather, ChecksEachIndex) {
  const Tensor axis = Tensor::Scalar(0);
  EXPECT_THAT(RunOpToText("GatherV2", {Iota({2}), Longs({0, kMin}), axis}),
              HasSubstr("indices[1]"));
  EXPECT_THAT(RunOpToText("GatherV2", {Iota({0}), Longs({0}), axis}),
              HasSubstr("not in [0, 0)"));
  EXPECT_THAT(RunOpToText("GatherNd", {Iota({2, 2}), Pairs({0, 2})}),
              HasSubstr("outside the shape"));
  EXPECT_EQ(RunOpToText("GatherNd", {Iota({2, 2}), Pairs({0, 2, 1, 1})},
                        {{"bad_indices_policy", "IGNORE"}}),
            "int32[2] [0,3]");
}

TEST(Scatter, WrapsAroundAndChecksIndices) {
  const Tensor twice = Longs({0, 0}).Reshaped({2, 1});
  EXPECT_EQ(RunOpToText("ScatterNd", {twice, Longs({kMax, kMax}), Longs({1})}),
            "int64[1] [-2]");
  EXPECT_THAT(RunOpToText("ScatterNd", {twice, Longs({1, 2}), Longs({0})}),
              HasSubstr("outside the shape"));
  EXPECT_THAT(RunOpToText("TensorScatterUpdate", {Iota({2}), twice, Iota({3})}),
              HasSubstr("must have shape [2]"));
  EXPECT_THAT(RunOpToText("DynamicPartition", {Iota({2}), Iota({2})},
                          {{"num_partitions", 1}}),
              HasSubstr("partition 1"));
}

TEST(Unique, KeepsEachNanAndJoinsZeros) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_EQ(
      RunOpToText("Unique", {MakeTensor<float>({4}, {nan, 0, nan, -0.f})}),
      "float32[3] [nan,0,nan]; int32[4] [0,1,2,1]");
}

TEST(Select, BroadcastsEachOperand) {
  EXPECT_EQ(RunOpToText("SelectV2", {MakeTensor<bool>({2, 1}, {true, false}),
                                     Iota({2}), Tensor::Scalar(9)}),
            "int32[2,2] [[0,1],[9,9]]");
  EXPECT_EQ(RunOpToText("Select", {MakeTensor<bool>({0}, {}), Iota({0, 2}),
                                   Iota({0, 2})}),
            "int32[0,2] []");
}

TEST(Bitcast, MakesOnlyValidBools) {
  EXPECT_EQ(
      RunOpToText("Bitcast", {Iota<uint8_t>({3})}, {{"type", DataType::kBool}}),
      "bool[3] [false,true,true]");
}

}  // namespace
}  // namespace headrace
