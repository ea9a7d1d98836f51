#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

Tensor Longs(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}

Tensor Pairs(const std::vector<int64_t>& values) {
  return Longs(values).Reshaped({std::ssize(values) / 2, 2});
}

TEST(SparseToDense, ChecksIndices) {
  const auto to_dense = [](const Tensor& indices) {
    return RunOpToText("SparseToDense", {indices, Longs({2, 2}), Longs({5, 6}),
                                         Tensor::Scalar<int64_t>(0)});
  };
  EXPECT_EQ(to_dense(Pairs({0, 1, 1, 0})), "int64[2,2] [[0,5],[6,0]]");
  EXPECT_THAT(to_dense(Pairs({0, 1, 0, kMax})), HasSubstr("outside the shape"));
  EXPECT_THAT(to_dense(Pairs({0, 1, 0, 1})), HasSubstr("repeated"));
  EXPECT_THAT(to_dense(Pairs({0, 1, 0, 0})), HasSubstr("out of order"));
  EXPECT_THAT(to_dense(Pairs({0, 1})), HasSubstr("do not go with"));
}

TEST(SparseReshape, RefusesOverflow) {
  EXPECT_EQ(
      RunOpToText("SparseReshape", {Pairs({1, 2}), Longs({2, 3}), Longs({-1})}),
      "int64[1,1] [[5]]; int64[1] [6]");
  EXPECT_THAT(RunOpToText("SparseReshape",
                          {Pairs({1, 2}), Longs({kMax, kMax}), Longs({-1})}),
              HasSubstr("cannot reshape"));
}

TEST(SparseVariants, StackWhatTheyUnstack) {
  const auto unstack = [](const Tensor& indices) {
    return RunOp("SerializeManySparse", {indices, Longs({5, 6}), Longs({3, 2})},
                 {{"out_type", DataType::kVariant}});
  };
  HR_ASSERT_OK_AND_ASSIGN(const auto rows, unstack(Pairs({0, 1, 2, 0})));
  EXPECT_EQ(
      RunOpToText("DeserializeSparse", rows, {{"dtype", DataType::kInt64}}),
      "int64[2,2] [[0,1],[2,0]]; int64[2] [5,6]; int64[2] [3,2]");
  EXPECT_THAT(
      RunOpToText("DeserializeSparse", rows, {{"dtype", DataType::kBool}}),
      HasSubstr("no sparse tensor of dtype bool"));
  EXPECT_FALSE(unstack(Pairs({0, 1, 3, 0})).ok());
}

TEST(CombineSets, SortsAndDropsRepeats) {
  EXPECT_EQ(
      RunOpToText("_CombineSets",
                  {Longs({1, 0, 0, 0}), MakeStrings({4}, {"a", "c", "a", "c"}),
                   Longs({1}), MakeStrings({1}, {"a"})},
                  {{"operation", "difference"}}),
      "int64[2] [0,0]; string[2] [\"a\",\"c\"]");
}

}  // namespace
}  // namespace headrace
