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

std::string ToDense(const Tensor& splits, const Tensor& shape) {
  return RunOpToText(
      "RaggedTensorToTensor",
      {shape, Longs({1, 2, 3}), Tensor::Scalar<int64_t>(9), splits},
      {{"row_partition_types", std::vector<AttrValue>{"ROW_SPLITS"}}});
}

TEST(RaggedToTensor, PadsAndCuts) {
  EXPECT_EQ(ToDense(Longs({0, 1, 3}), Longs({-1, -1})),
            "int64[2,2] [[1,9],[2,3]]");
  EXPECT_EQ(ToDense(Longs({0, 1, 3}), Longs({3, 1})),
            "int64[3,1] [[1],[2],[9]]");
}

TEST(RaggedToTensor, RefusesBadSplitsAndShapes) {
  const Tensor any = Longs({-1, -1});
  EXPECT_THAT(ToDense(Longs({}), any), HasSubstr("not empty"));
  EXPECT_THAT(ToDense(Longs({1, 3}), any), HasSubstr("start at 0"));
  EXPECT_THAT(ToDense(Longs({0, 9, 3}), any), HasSubstr("ends before"));
  EXPECT_THAT(ToDense(Longs({0, 4}), any), HasSubstr("there are 3"));
  EXPECT_THAT(ToDense(Longs({0, 3}), Longs({kMax, kMax})),
              HasSubstr("too many"));
}

TEST(RowPartitions, AreChecked) {
  EXPECT_THAT(RunOpToText("_RaggedLengthsToSplits", {Longs({kMax, 1})}),
              HasSubstr("cannot have length"));
  EXPECT_THAT(RunOpToText("_RaggedRowIdsToSplits",
                          {Longs({1, 0}), Tensor::Scalar<int64_t>(2)}),
              HasSubstr("must be sorted"));
  EXPECT_THAT(RunOpToText("_RaggedSameSplits", {Longs({0, 1}), Longs({0, 2})}),
              HasSubstr("same rows"));
}

TEST(RaggedRange, StaysWithinTheType) {
  EXPECT_THAT(RunOpToText("RaggedRange",
                          {Longs({-kMax}), Longs({kMax}), Longs({kMax})}),
              HasSubstr("int64[2] [0,2]"));
  EXPECT_THAT(RunOpToText("RaggedRange", {Longs({0}), Longs({1}), Longs({0})}),
              HasSubstr("cannot count"));
}

TEST(RaggedVariants, StackWhatTheyUnstack) {
  HR_ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> rows,
      RunOp("RaggedTensorToVariant",
            {Longs({0, 2, 2, 3}), Longs({0, 1, 1, 3}), Longs({7, 8, 9})},
            {{"batched_input", true}}));
  const auto stack = [&](int ragged_rank, DataType dtype) {
    return RunOpToText("RaggedTensorFromVariant", rows,
                       {{"input_ragged_rank", -1},
                        {"output_ragged_rank", ragged_rank},
                        {"Tvalues", dtype}});
  };
  EXPECT_EQ(stack(2, DataType::kInt64),
            "int64[4] [0,2,2,3]; int64[4] [0,1,1,3]; int64[3] [7,8,9]");
  EXPECT_THAT(stack(1, DataType::kInt64), HasSubstr("expected ragged rank 0"));
  EXPECT_THAT(stack(2, DataType::kString), HasSubstr("expected string"));
}

}  // namespace
}  // namespace headrace
