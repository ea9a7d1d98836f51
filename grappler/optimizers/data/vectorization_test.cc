// The passes that work on runs of elements, or on fewer of them.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

constexpr std::string_view kVectorize = "batch_vectorization";

// Checks that `pass` fires, and that the pipeline resumes from everywhere with
// the results that it has as written.
void ExpectFires(std::string_view pass, std::string_view graph) {
  SCOPED_TRACE(graph);
  HR_ASSERT_OK_AND_ASSIGN(const Optimized result, OptimizeText(pass, graph));
  EXPECT_GT(result.reports[0].changes, 0)
      << absl::StrJoin(result.reports[0].notes, "\n");
  EXPECT_EQ(RunAsIs(result.graph), absl::StrJoin(CheckedResults(graph), " "));
}

TEST(BatchVectorization, TakesTheMapsAndFiltersBeforeABatch) {
  ExpectRewrite(
      kVectorize,
      "range(50) | parallel_map(fn(x) { Mul(x, 3) }) | "
      "filter(fn(x) { Less(9, x) }) | batch(8, true)",
      "range(50) | _vectorized_map(batch_size=8, filters=[false, true], "
      "functions=[fn(x) { Mul(x, 3) }, fn(x) { Less(9, x) }]) | batch(8, "
      "true)");
}

TEST(BatchVectorization, LooksThroughStagesThatPassRunsOn) {
  constexpr std::string_view kMap = "map(fn(x) { Neg(x) })";
  constexpr std::string_view kFused =
      "_vectorized_map(batch_size=8, filters=[false], functions=[fn(x) { "
      "Neg(x) }])";
  for (std::string_view stages : {
           "range(50) | $0 | take(30) | skip(1) | shard(2, 1) | batch(8)",
           "range(50) | $0 | cache(\"\") | repeat(2) | $0 | prefetch(4) | "
           "batch(8)",
           "zip({range(50) | $0, range(9, 40) | $0}) | ignore_errors() | "
           "batch(8)",
       }) {
    ExpectRewrite(kVectorize, absl::Substitute(stages, kMap),
                  absl::Substitute(stages, kFused));
  }
}

TEST(Names, ChangeNoPlanAndAreJoined) {
  ExpectRewrite(
      kVectorize,
      R"(range(50) | map(fn(x) { Neg(x) }, name="a")
                   | filter(fn(x) { Less(x, 0) }, name="b") | batch(8, name="c"))",
      R"(range(50) | _vectorized_map(batch_size=8, filters=[false, true],
                     functions=[fn(x) { Neg(x) }, fn(x) { Less(x, 0) }], name="a+b")
                   | batch(8, name="c"))");
  for (const auto& [pass, stages] :
       std::vector<std::pair<std::string_view, std::string_view>>{
           {"map_fusion", "map(fn(x) { Neg(x) }$0) | map(fn(x) { Abs(x) }$0)"},
           {"filter_fusion",
            "filter(fn(x) { Less(x, 9) }$0) | filter(fn(x) { Less(2, x) }$0)"},
           {"map_and_filter_fusion",
            "map(fn(x) { Neg(x) }$0) | filter(fn(x) { Less(x, 0) }$0)"},
           {"map_vectorization", "map(fn(x) { Neg(Abs(Neg(Abs(Neg(x))))) }$0)"},
           {"window_and_batch_fusion",
            "window(3, 1, 1$0) | flat_map(fn(w) { w | batch(3$0) }$0)"},
       }) {
    ExpectFires(pass,
                "range(20) | " + absl::Substitute(stages, R"(, name="a")"));
  }
}

TEST(BatchVectorization, StopsAtAStageWithoutARule) {
  ExpectRewrite(
      kVectorize,
      "range(20) | map(fn(x) { Touch(x) }) | map(fn(x) { Neg(x) }) | batch(8)",
      "range(20) | map(fn(x) { Touch(x) }) | "
      "_vectorized_map(batch_size=8, filters=[false], functions=[fn(x) { "
      "Neg(x) }]) | batch(8)");
}

TEST(BatchVectorization, KeepsErrorsAndBoundaries) {
  for (std::string_view stages : {
           "map(fn(x) { FloorDiv(99, Sub(FloorMod(x, 13), 2)) })",
           "map(fn(x) { FloorDiv(1, Sub(x, 44)); x })",
           "map(fn(x) { Assert(NotEqual(x, 5), {x}); x, Neg(x) })",
           "filter(fn(x) { Less(FloorDiv(9, Sub(x, 20)), 0) })",
           "filter(fn(x) { Less(x, 0) }) | map(fn(x) { x, x })",
           "filter(fn(x) { NotEqual(x, 3) }) | map(fn(x) { Div(9, Sub(x, 3)) "
           "})",
           // Errors of the input, within runs that fail too.
           "map(fn(x) { Div(x, FloorMod(x, 11)); x }) | latency_stats(\"a\") | "
           "map(fn(x) { Div(50, FloorMod(x, 19)) })",
       }) {
    for (std::string_view batch : {"batch(8)", "batch(16, true)"}) {
      ExpectFires(kVectorize,
                  absl::StrCat("range(1, 70) | ", stages, " | ", batch));
    }
  }
}

TEST(BatchVectorization, KeepsDraws) {
  for (std::string_view stages : {
           "map($0) | batch(8)",
           "map($0) | filter(fn(x) { Less(9, x) }) | batch(8)",
           "filter(fn(x) { Less(9, x) }) | map($0) | batch(8)",
           "map($0) | map($0) | batch(8) | repeat(2)",
           "map(fn(x) { Div(99, Sub(x, 11)) }) | map($0) | batch(8)",
       }) {
    ExpectFires(
        kVectorize,
        "range(30) | " +
            absl::Substitute(
                stages,
                "fn(x) { Add(x, RandomUniformInt([], 0, 9, seed=1)) }"));
  }
}

TEST(BatchVectorization, TakesSequences) {
  const std::string words = absl::StrCat(
      "text_line(",
      QuotedTempFile("lines", "a bc\n\nd e f\na line of many long words\ng\n"),
      ") | repeat(7) | filter(fn(x) { NotEqual(x, \"g\") }) | "
      "parallel_map(fn(x) { _StringSplitToRagged(x, \"\") }) | ");
  for (std::string_view batch :
       {"padded_batch(8, {[-1]}, {\"-\"})", "padded_batch(9, {[3]}, {\"\"})",
        "filter(fn(x) { Equal(Size(x), 3) }) | batch(8)", "batch(8)"}) {
    ExpectFires(kVectorize, absl::StrCat(words, batch));
  }
}

TEST(BatchVectorization, UsesThreadsForCostlyStagesThatMayHaveThem) {
  const auto expect = [](std::string_view stage, std::string_view parallelism) {
    ExpectRewrite(
        kVectorize, absl::StrCat("range(20) | ", stage, " | batch(8)"),
        absl::StrCat(
            "range(20) | _vectorized_map(batch_size=8, filters=[false], "
            "functions=[fn(x) { AsString(x) }], parallelism=",
            parallelism, ") | batch(8)"));
  };
  expect("map(fn(x) { AsString(x) })", "0");
  expect("parallel_map(fn(x) { AsString(x) }, 3)", "3");
  expect("parallel_map(fn(x) { AsString(x) })", "-1");
}

TEST(BatchVectorization, Guards) {
  for (std::string_view stages : {
           "map(fn(x) { Neg(x) }) | batch(7)",
           "map(fn(x) { Neg(x) }) | shuffle(4, 1) | batch(8)",
           "map(fn(x) { Touch(x) }) | map(fn(x) { Neg(x) }) | skip(1) | "
           "batch(8)",
           "map(fn(x, y) { Add(x, y) }, {1}) | batch(8)",
           "parallel_map(fn(x) { Neg(x) }, 0) | batch(8)",
           "map(fn(x) { Touch(x) }) | batch(8)",
           "map(fn(x) { Range(0, x, 1) }) | batch(8)",
           "map(fn(x) { Add(x, int64([], [0])) }) | batch(8)",
           "batch(2) | map(fn(x) { Neg(x) }) | batch(8)",
           "batch(600, true) | map(fn(x) { Neg(x) }) | batch(8)",
           // What was read ahead of an error would be lost to the next epoch.
           "map(fn(x) { Touch(x) }) | map(fn(x) { Div(1, x) }) | batch(8) | "
           "take(1) | repeat(2)",
       }) {
    ExpectUnchanged(kVectorize, absl::StrCat("range(20) | ", stages));
  }
  ExpectUnchanged(
      kVectorize,
      "s = range(20) | map(fn(x) { Neg(x) }); zip({s, s | batch(8)})");
}

constexpr std::string_view kVectorizeMaps = "map_vectorization";
constexpr std::string_view kManyOps =
    "fn(x) { Div(Mul(Add(Neg(x), 3), 99), Sub(x, 21)) }";

TEST(MapVectorization, TakesAChainThatNoBatchFollows) {
  ExpectRewrite(
      kVectorizeMaps,
      absl::Substitute("range(50) | map($0) | filter(fn(x) { Less(x, 0) }) | "
                       "shuffle(4, 1)",
                       kManyOps),
      absl::Substitute("range(50) | _vectorized_map(filters=[false, true], "
                       "functions=[$0, fn(x) { Less(x, 0) }]) | shuffle(4, 1)",
                       kManyOps));
  for (std::string_view stages : {
           "map($0) | take(30) | repeat(2)",
           "map($0) | parallel_map(fn(x) { AsString(x) }) | shuffle(4, 1)",
           "map($0) | map(fn(x) { Add(x, RandomUniformInt([], 0, 9, seed=1)) "
           "})",
       }) {
    ExpectFires(kVectorizeMaps,
                "range(50) | " + absl::Substitute(stages, kManyOps));
  }
}

TEST(MapVectorization, Guards) {
  for (std::string_view stages : {
           "map(fn(x) { Neg(x) })",
           "map(fn(x) { Touch(x) }) | take(9) | map($0)",
           "map(fn(x, y) { Add(x, y) }, {1}) | map($0)",
           "batch(2) | map($0)",
           "map($0) | global_shuffle(1, 2)",
       }) {
    ExpectUnchanged(kVectorizeMaps,
                    "range(20) | " + absl::Substitute(stages, kManyOps));
  }
}

constexpr std::string_view kWindows = "window_and_batch_fusion";

TEST(WindowAndBatchFusion, JoinsTheTwo) {
  ExpectRewrite(
      kWindows,
      "range(9) | window(3, 2, 1, true) | flat_map(fn(w) { w | batch(3) })",
      "range(9) | sliding_window(3, 2, 1)");
  for (std::string_view body :
       {"zip({v | batch(2), w | batch(2)})", "zip({v, w}) | batch(2, true)"}) {
    ExpectFires(kWindows,
                absl::StrCat("range(7) | map(fn(x) { x, AsString(x) }) | "
                             "window(2, 1, 1) | flat_map(fn(v, w) { ",
                             body, " })"));
  }
}

TEST(WindowAndBatchFusion, KeepsErrorsAndBoundaries) {
  for (std::string_view rows : {
           "range(41)",
           "range(12) | map(fn(x) { Div(60, Sub(FloorMod(x, 6), 4)) })",
           "range(12) | map(fn(x) { Range(0, FloorDiv(x, 5), 1) })",
       }) {
    for (std::string_view window :
         {"3, 1, 1", "3, 1, 1, true", "3, 2, 2", "3, 7, 2, true", "3, 3, 1"}) {
      for (std::string_view batch : {"batch(3)", "batch(3, true)"}) {
        ExpectFires(kWindows,
                    absl::StrCat(rows, " | window(", window,
                                 ") | flat_map(fn(w) { w | ", batch, " })"));
      }
    }
  }
}

TEST(WindowAndBatchFusion, Guards) {
  for (std::string_view stages : {
           "window(3, 1, 1) | flat_map(fn(w) { w | batch(2) })",
           "window(3, 1, 1) | flat_map(fn(w) { w | skip(1) | batch(3) })",
           "window(3, 1, 1) | flat_map(fn(w) { Touch(1); w | batch(3) })",
           "map(fn(x) { x, Neg(x) }) | window(3, 1, 1) | "
           "flat_map(fn(v, w) { zip({w, v}) | batch(3) })",
           "map(fn(x) { x, Neg(x) }) | window(3, 1, 1) | "
           "flat_map(fn(v, w) { zip({v | batch(3), w | batch(3, true)}) })",
       }) {
    ExpectUnchanged(kWindows, absl::StrCat("range(9) | ", stages));
  }
}

constexpr std::string_view kHoist = "selection_hoisting";

TEST(SelectionHoisting, DropsElementsBeforeTheyAreMapped) {
  for (std::string_view selection : {"take(4)", "skip(2)", "shard(3, 1)"}) {
    // The first map fails once, and stays.
    const std::string source = "range(12) | map(fn(x) { Div(60, Sub(x, 1)) })";
    constexpr std::string_view kMaps =
        "map(fn(x) { Neg(x) }) | parallel_map(fn(x) { x, Neg(x) })";
    ExpectRewrite(
        kHoist,
        absl::StrJoin({std::string_view(source), kMaps, selection}, " | "),
        absl::StrJoin({std::string_view(source), selection, kMaps}, " | "));
  }
  ExpectRewrite(kHoist, "range(9) | map(fn(x) { Neg(x) }) | skip(2) | take(3)",
                "range(9) | skip(2) | take(3) | map(fn(x) { Neg(x) })");
}

TEST(SelectionHoisting, Guards) {
  for (std::string_view graph : {
           "range(9) | map(fn(x) { Div(1, x) }) | skip(2)",
           "range(9) | map(fn(x) { Div(1, x); x }) | take(2)",
           "range(9) | map(fn(x) { Touch(x) }) | skip(2)",
           "range(9) | map(fn(x) { RandomUniformInt([], 0, 9) }) | shard(2, 1)",
           "range(9) | parallel_map(fn(x) { Neg(x) }, deterministic=\"false\") "
           "| take(2)",
           "s = range(9) | map(fn(x) { Neg(x) }); zip({s, s | skip(1)})",
       }) {
    ExpectUnchanged(kHoist, graph);
  }
}

TEST(SelectionHoisting, PassesMapsThatCanFailOnlyAsAnOption) {
  constexpr std::string_view kUnchecked = "unchecked_selection_hoisting";
  ExpectRewrite(kUnchecked, "range(9) | map(fn(x) { Div(1, x) }) | skip(2)",
                "range(9) | skip(2) | map(fn(x) { Div(1, x) })");
  ExpectUnchanged(kUnchecked, "range(9) | map(fn(x) { Touch(x) }) | skip(2)");
}

}  // namespace
}  // namespace headrace::grappler
