// The ops that make batches from runs of elements.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

std::string Vectorized(std::string_view input, std::string_view function,
                       int size) {
  return absl::StrCat(input, " | _vectorized_batch(", size,
                      ", filters=[false], functions=[", function, "])");
}

TEST(UnbatchAndBatch, CutsAndJoins) {
  ExpectDataset("range(7) | batch(3) | _unbatch_and_batch(2)",
                "[0,1] [2,3] [4,5] [6]");
  ExpectDataset("range(6) | batch(2, true) | _unbatch_and_batch(4, true)",
                "[0,1,2,3]");
  EXPECT_THAT(FirstError("range(6) | batch(2) | _unbatch_and_batch(0)"),
              FailsWith(absl::StatusCode::kInvalidArgument, "batch_size"));
}

TEST(VectorizedBatch, ResumesWithinARunThatFailed) {
  ExpectDataset(Vectorized("range(12)", "fn(x) { Div(60, Sub(x, 1)) }", 6),
                "!INVALID_ARGUMENT [60,30,20,15,12,10] [8,7,6,6]");
}

TEST(VectorizedBatch, JoinsRunsIntoALongBatch) {
  ExpectDataset(Vectorized("range(10000)", "fn(x) { Neg(x) }", 9000) +
                    " | map(fn(x) { Sum(x, 0) })",
                "-40495500 -9499500");
}

TEST(VectorizedBatch, TakesRowsStraightFromASource) {
  ExpectDataset(Vectorized("range(9, 0, -3, output_types=[int32]) | repeat(3)",
                           "fn(x) { Neg(x) }", 7),
                "[-9,-6,-3,-9,-6,-3,-9] [-6,-3]");
  ExpectDataset(
      Vectorized("tensor_slice({[1, 2, 3], [[1, 2], [3, 4], [5, 6]]}) | "
                 "repeat(2) | repeat(1)",
                 "fn(x, y) { Mul(x, y) }", 5),
      "[[1,2],[6,8],[15,18],[1,2],[6,8]] [[15,18]]");
  ExpectDataset(
      Vectorized("range(1) | repeat(2) | repeat(3)", "fn(x) { Add(x, 1) }", 5),
      "[1,1,1,1,1] [1]");
}

TEST(VectorizedBatch, RunsAFunctionWithoutRulesOnElements) {
  ExpectDataset(Vectorized("range(5)", "fn(x) { Sum(Range(0, x, 1), 0) }", 4),
                "[0,0,1,3] [6]");
}

TEST(VectorizedBatch, TakesElementsThatBelieTheirDeclaredShape) {
  const absl::StatusOr<DatasetPtr> dataset = MakeDataset(Vectorized(
      "range(12) | map(fn(x) { Fill(Pack({Add(Div(x, 5), 1)}), x) }, "
      "output_types=[int64], output_shapes=[[1]])",
      "fn(x) { Neg(x) }", 5));
  ASSERT_THAT(dataset, IsOk());
  HR_ASSERT_OK_AND_ASSIGN(const auto pipeline, Pipeline::Create(*dataset, {}));
  EXPECT_THAT(ReadResults(*pipeline),
              testing::ElementsAre("[[0],[-1],[-2],[-3],[-4]]",
                                   "[[-5,-5],[-6,-6],[-7,-7],[-8,-8],[-9,-9]]",
                                   "[[-10,-10,-10],[-11,-11,-11]]"));
}

TEST(VectorizedBatch, RefusesWhatItCannotRunAgain) {
  EXPECT_THAT(FirstError(Vectorized(
                  "range(5)", "fn(x) { WriteFile(\"\", AsString(x)); x }", 4)),
              FailsWith(absl::StatusCode::kInvalidArgument, "side effects"));
  EXPECT_THAT(FirstError("range(5) | _vectorized_batch(4, filters=[true], "
                         "functions=[fn(x) { x }])"),
              FailsWith(absl::StatusCode::kInvalidArgument, "scalar bool"));
}

TEST(VectorizedMap, YieldsEachResultOnAnyThreads) {
  for (const int parallelism : {0, 2, -1}) {
    ExpectDataset(
        absl::StrCat("range(12) | _vectorized_map(filters=[false, true], "
                     "functions=[fn(x) { Div(60, Sub(x, 2)) }, "
                     "fn(x) { NotEqual(x, 12) }], parallelism=",
                     parallelism, ")"),
        "-30 -60 !INVALID_ARGUMENT 60 30 20 15 10 8 7 6");
  }
}

TEST(WindowAndBatch, YieldsOverlappingSlices) {
  ExpectDataset("range(6) | _window_and_batch(3, 2, 1)",
                "[0,1,2] [2,3,4] [4,5]");
  ExpectDataset("range(9) | _window_and_batch(2, 4, 2, true)", "[0,2] [4,6]");
  EXPECT_THAT(FirstError("range(6) | _window_and_batch(2, 0, 1)"),
              FailsWith(absl::StatusCode::kInvalidArgument, "shift"));
}

TEST(WindowAndBatch, TakesRowsInBulkAsItWouldOneByOne) {
  for (std::string_view source :
       {"range(70)", "range(23) | repeat(3)", "range(1) | repeat(20)",
        "tensor_slice({[[1, 2], [3, 4], [5, 6]], [7, 8, 9]}) | repeat(9)"}) {
    for (std::string_view arguments :
         {"5, 1, 1", "3, 2, 4", "4, 3, 1, true", "9, 8, 1", "2, 5, 1"}) {
      const std::string windows =
          absl::StrCat(" | _window_and_batch(", arguments, ")");
      EXPECT_EQ(CheckedResults(absl::StrCat(source, windows)),
                CheckedResults(absl::StrCat(source, " | skip(0)", windows)))
          << source << windows;
    }
  }
}

TEST(RunOps, BlameTheRecordThatFailed) {
  const std::string numbers = absl::StrCat(
      "text_line(", QuotedTempFile("numbers", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"),
      ") | map(fn(x) { StringToNumber(x, out_type=int64) })");
  constexpr std::string_view kFailAtSeven = "map(fn(x) { Div(1, Sub(x, 7)) })";
  for (std::string_view stages : {
           "$0 | batch(8)",
           "shuffle(5, 1) | $0 | padded_batch(8, {int64([], [0])}, {0})",
           "map(fn(x) { Neg(Neg(Neg(Neg(x)))) }) | shuffle(5, 1) | $0",
           "filter(fn(x) { Less(2, x) }) | batch(8) | unbatch() | $0",
           "map(fn(x) { Pack({x, x}) }) | unbatch() | batch(5) | unbatch() | "
           "$0",
           "batch(4) | unbatch() | batch(5) | unbatch() | $0",
       }) {
    EXPECT_THAT(FirstError(absl::StrCat(
                    numbers, " | ", absl::Substitute(stages, kFailAtSeven))),
                FailsWith(absl::StatusCode::kInvalidArgument, "in record 6 of"))
        << stages;
  }
}

}  // namespace
}  // namespace headrace
