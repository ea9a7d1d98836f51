// The ops that move runs of elements.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

std::string Vectorized(std::string_view input, std::string_view function,
                       int size) {
  return absl::StrCat(input, " | _vectorized_map(batch_size=", size,
                      ", filters=[false], functions=[", function, "]) | batch(",
                      size, ")");
}

// This stage knows nothing of runs, and so reads its input one by one.
constexpr std::string_view kSingly = R"( | latency_stats("singly"))";

// Checks that `stages`, with or without that one at each `$0`, yield the same.
void ExpectSameAsSingly(std::string_view stages) {
  HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr plain,
                          MakeDataset(absl::Substitute(stages, kSingly)));
  HR_ASSERT_OK_AND_ASSIGN(const auto reference,
                          Pipeline::Create(plain, {.rewrite = false}));
  const std::string text = absl::Substitute(stages, "");
  EXPECT_EQ(CheckedResults(text), ReadResults(*reference)) << text;
}

TEST(Runs, ComposeAsSingleElementsDo) {
  constexpr std::string_view kSources[] = {
      "range(150)",
      "range(7) | repeat(20)",
      "range(130) | batch(11) | unbatch()",
      "tensor_slice({Range(0, 160, 1)}) | map(fn(x) { Cast(x, DstT=int64) })",
      "range(170) | map(fn(x) { Div(900, FloorMod(Add(x, 5), 37)); x })",
      "range(140) | map(fn(x) { Neg(x) }) | cache(\"\")",
  };
  constexpr std::string_view kStages[] = {
      "take(90)",
      "skip(21)",
      "shard(3, 1)",
      "take(70) | repeat(2)",
      "shuffle(40, 1, 2, reshuffle_each_iteration=false)",
      "take(60) | shuffle(200, 3, 4, reshuffle_each_iteration=false) | "
      "repeat(2)",
      "cache(\"\") | repeat(2)",
      "prefetch(100)",
      "ignore_errors()",
      "concatenate(range(30))",
      "filter(fn(x) { NotEqual(FloorMod(x, 5), 1) })",
      "parallel_map(fn(x) { StringToNumber(AsString(x), out_type=int64) })",
      "map(fn(x) { Div(900, Sub(FloorMod(x, 53), 9)); x })",
      "batch(9) | unbatch()",
      "batch(3, true) | batch(7) | unbatch() | unbatch()",
      "sliding_window(3, 4, 2) | unbatch()",
  };
  constexpr std::string_view kEnds[] = {
      "batch(32)", "batch(17, true)",
      "map(fn(x) { Range(0, FloorMod(x, 4), 1) }) | padded_batch(24, {[-1]}, "
      "{7})"};
  RandomStream draws(1);
  const auto pick = [&](absl::Span<const std::string_view> all) {
    return all[draws.NextBelow(all.size())];
  };
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    std::string text = absl::StrCat(pick(kSources), "$0");
    for (int stage = 0; stage < 3; ++stage) {
      absl::StrAppend(&text, " | ", pick(kStages), "$0");
    }
    if (trial % 4 == 0) {
      text = absl::StrCat("zip({", text, ", ", pick(kSources),
                          "$0})$0 | map(fn(x, y) { Add(Mul(x, 1000), y) })$0");
    }
    ExpectSameAsSingly(absl::StrCat(text, " | ", pick(kEnds)));
  }
}

TEST(Zip, DiscardsTheErrorsThatOutlastAnotherInput) {
  HR_ASSERT_OK_AND_ASSIGN(
      const DatasetPtr dataset,
      MakeDataset("zip({range(9) | map(fn(x) { Div(x, 0) }), range(2)})"));
  HR_ASSERT_OK_AND_ASSIGN(const auto first, Pipeline::Create(dataset, {}));
  PipelinePosition position = first->Save().value();
  position.state.skip = 4;
  position.any_failed = true;
  HR_ASSERT_OK_AND_ASSIGN(const auto resumed,
                          Pipeline::Create(dataset, {.position = &position}));
  EXPECT_EQ(ReadResults(*resumed).size(), 5);
}

TEST(UnbatchAndBatch, CutsAndJoins) {
  ExpectDataset("range(7) | batch(3) | unbatch() | batch(2)",
                "[0,1] [2,3] [4,5] [6]");
  ExpectDataset("range(6) | batch(2, true) | unbatch() | batch(4, true)",
                "[0,1,2,3]");
  EXPECT_THAT(FirstError("range(6) | batch(2) | unbatch() | batch(0)"),
              FailsWith(absl::StatusCode::kInvalidArgument, "batch_size"));
}

TEST(UnbatchAndBatch, KeepsErrorsAndBoundaries) {
  for (std::string_view rows : {
           "range(7) | map(fn(x) { Range(0, x, 1) })",
           "range(7) | map(fn(x) { Range(0, FloorDiv(9, Sub(x, 3)), 1) })",
           "range(7) | map(fn(x) { Fill(Pack({3, FloorDiv(x, 3)}), x) })",
           "range(7) | map(fn(x) { Range(0, x, 1), Range(0, Minimum(x, 4), 1) "
           "})",
           "range(40) | map(fn(x) { AsString(x) }) | batch(1)",
           "tensor({[1, 2, 3]}) | repeat(9)",
       }) {
    for (std::string_view batch :
         {"batch(1)", "batch(4)", "batch(5, true)", "batch(4)$0 | batch(2)",
          "batch(2, true)$0 | batch(4)", "batch(5)$0 | batch(3, true)"}) {
      ExpectSameAsSingly(absl::StrCat(rows, " | unbatch()$0 | ", batch));
    }
  }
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
  EXPECT_THAT(FirstError("range(5) | _vectorized_map(filters=[true], "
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

TEST(SlidingWindow, YieldsOverlappingSlices) {
  ExpectDataset("range(6) | sliding_window(3, 2, 1, drop_remainder=false)",
                "[0,1,2] [2,3,4] [4,5]");
  ExpectDataset("range(9) | sliding_window(2, 4, 2)", "[0,2] [4,6]");
  EXPECT_THAT(FirstError("range(6) | sliding_window(2, 0, 1)"),
              FailsWith(absl::StatusCode::kInvalidArgument, "shift"));
}

TEST(SlidingWindow, TakesRowsInBulkAsItWouldOneByOne) {
  for (std::string_view source :
       {"range(70)", "range(23) | repeat(3)", "range(1) | repeat(20)",
        "tensor_slice({[[1, 2], [3, 4], [5, 6]], [7, 8, 9]}) | repeat(9)"}) {
    for (std::string_view arguments :
         {"5, 1, 1, $1", "3, 2, 4, $1", "4, 3, 1", "12, 1, 1, $1",
          "9, 8, 1, $1", "2, 5, 1, $1"}) {
      ExpectSameAsSingly(absl::StrCat(
          source, "$0 | sliding_window(",
          absl::Substitute(arguments, "", "drop_remainder=false"), ")"));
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
           "cache(\"\") | shard(2, 0) | shuffle(9, 1) | $0 | batch(8)",
       }) {
    EXPECT_THAT(FirstError(absl::StrCat(
                    numbers, " | ", absl::Substitute(stages, kFailAtSeven))),
                FailsWith(absl::StatusCode::kInvalidArgument, "in record 6 of"))
        << stages;
  }
}

}  // namespace
}  // namespace headrace
