// The ops that join elements into batches, or split those.

#include <string>

#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

const std::string kVectors =
    "list({[1, 2], [3], int64([]), [4, 5, 6], [7]}, output_types=[int64])";
// Batches of which the second is an error.
const std::string kFailingBatches =
    "range(9) | map(fn(x) { FloorDiv(1, Sub(x, 2)); x }) | batch(2)";

TEST(PaddedBatch, PadsToTheLongestOrToAFixedSize) {
  ExpectDataset(kVectors + "| padded_batch(2, {[-1]}, {0})",
                "[[1,2],[3,0]] [[0,0,0],[4,5,6]] [[7]]");
  ExpectDataset(kVectors + "| padded_batch(2, {[3]}, {9}, true)",
                "[[1,2,9],[3,9,9]] [[9,9,9],[4,5,6]]");
  ExpectDataset("range(3) | padded_batch(2, {int64([])}, {0})", "[0,1] [2]");
}

TEST(PaddedBatch, PadsEveryDimension) {
  ExpectDataset(
      "list({[[1], [2]], [[3, 4]], int64([], [1, 0])}, output_types=[int64]) |"
      "padded_batch(3, {[-1, -1]}, {0})",
      "[[[1,0],[2,0]],[[3,4],[0,0]],[[0,0],[0,0]]]");
  ExpectDataset(R"(tensor({["a"], [1.5]}) | padded_batch(1, {[2], [2]}, )"
                R"({"a padding too long to be inline", 0.5}))",
                R"(([["a","a padding too long to be inline"]],[[1.5,0.5]]))");
}

TEST(PaddedBatch, MayBeEmpty) {
  ExpectDataset("tensor({int64([], [0, 2])}) | padded_batch(9, {[-1, 3]}, {0})",
                "[[]]");
}

TEST(PaddedBatch, GoesOnAfterABatchThatDoesNotFit) {
  ExpectDataset(kVectors + "| padded_batch(2, {[2]}, {0})",
                "[[1,2],[3,0]] !DATA_LOSS [[7,0]]");
  ExpectDataset(
      "list({[1], 2, [3]}, output_types=[int64]) | padded_batch(2, {[1]}, {0})",
      "!INVALID_ARGUMENT [[3]]");
}

TEST(PaddedBatch, RejectsBadArguments) {
  const auto error = [](const std::string& arguments) {
    return FirstError(kVectors + "| padded_batch(" + arguments + ")");
  };
  EXPECT_THAT(error("0, {[2]}, {0}"), FailsWith(kInvalid, "batch_size"));
  EXPECT_THAT(error("2, {[-2]}, {0}"), FailsWith(kInvalid, "[-2]"));
  EXPECT_THAT(error("2, {[2]}, {[0, 0]}"), FailsWith(kInvalid, "[0,0]"));
  EXPECT_THAT(error("2, {[2]}, {0.5}"), FailsWith(kInvalid, "dtypes"));
  EXPECT_THAT(error("2, {[2], [2]}, {0}"), FailsWith(kInvalid, "2 padded"));
  EXPECT_FALSE(error("2, {[9223372036854775807]}, {0}").ok());
}

TEST(Unbatch, YieldsRowsAndPassesOverEmptyBatches) {
  ExpectDataset(kVectors + "| unbatch()", "1 2 3 4 5 6 7");
  ExpectDataset("range(5) | batch(2, true) | unbatch()", "0 1 2 3");
  ExpectDataset(R"(tensor({[[1], [2]], ["a", "b"]}) | unbatch())",
                R"(([1],"a") ([2],"b"))");
}

TEST(Unbatch, GoesOnAfterAnError) {
  for (const char* suffix : {"", "| prefetch(5)"}) {
    ExpectDataset(kFailingBatches + "| unbatch()" + suffix,
                  "0 1 !INVALID_ARGUMENT 3 4 5 6 7 8");
  }
  ExpectDataset("list({[1], 2, [3]}, output_types=[int64]) | unbatch()",
                "1 !INVALID_ARGUMENT 3");
  ExpectDataset("tensor({[1], [1, 2]}) | unbatch()", "!INVALID_ARGUMENT");
  EXPECT_THAT(FirstError("range(2) | unbatch()"),
              FailsWith(kInvalid, "scalar"));
}

TEST(Unbatch, ResumesFarFromTheStart) {
  const std::string source = "range(200) | shuffle(20, 1, 2)";
  EXPECT_EQ(CheckedResults(source + "| batch(3) | unbatch()"),
            CheckedResults(source));
}

TEST(Rebatch, CyclesThroughItsSizes) {
  ExpectDataset(kVectors + "| rebatch([1, 4])", "[1] [2,3,4,5] [6] [7]");
  ExpectDataset(kVectors + "| rebatch(3, true)", "[1,2,3] [4,5,6]");
  EXPECT_THAT(FirstError(kVectors + "| rebatch([2, 0])"),
              FailsWith(kInvalid, "[2,0]"));
  EXPECT_THAT(FirstError(kVectors + "| rebatch(int64([]))"),
              FailsWith(kInvalid, "batch_sizes"));
}

TEST(Rebatch, IsUnbatchAndThenBatch) {
  for (const std::string& source : {
           kVectors,
           kFailingBatches,
           std::string("range(150) | batch(2)"),
           std::string("list({[[1]], [[2, 3], [4, 5]], 6, [[7]], [[8]]}, "
                       "output_types=[int64])"),
       }) {
    for (const char* size : {"1", "2", "3", "5, true"}) {
      EXPECT_EQ(CheckedResults(source + "| rebatch(" + size + ")"),
                CheckedResults(source + "| unbatch() | batch(" + size + ")"));
    }
  }
}

}  // namespace
}  // namespace headrace
