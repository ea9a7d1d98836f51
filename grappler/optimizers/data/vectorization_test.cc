// The passes that make batches from runs of elements.

#include "headrace/grappler/vectorization.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

constexpr std::string_view kUnbatch = "unbatch_and_batch_fusion";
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

TEST(UnbatchAndBatchFusion, JoinsTheTwo) {
  ExpectRewrite(kUnbatch, "range(9) | batch(4) | unbatch() | batch(3, true)",
                "range(9) | batch(4) | _unbatch_and_batch(3, true)");
}

TEST(UnbatchAndBatchFusion, TakesASecondBatch) {
  const std::string rows = "range(50) | batch(7) | ";
  ExpectRewrite(kUnbatch, rows + "unbatch() | batch(4, true) | batch(5)",
                rows + "_unbatch_and_batch_twice(4, true, 5)");
  ExpectRewrite(kUnbatch, rows + "unbatch() | batch(4) | batch(5, name=\"a\")",
                rows + "_unbatch_and_batch(4) | batch(5, name=\"a\")");
  ExpectRewrite(
      kUnbatch, "s = " + rows + "unbatch() | batch(4); zip({s, s | batch(2)})",
      "s = " + rows + "_unbatch_and_batch(4); zip({s, s | batch(2)})");
  ExpectFires(kUnbatch,
              "tensor_slice({[1, 2, 3]}) | repeat(9) | batch(4) | batch(3)");
}

TEST(UnbatchAndBatchFusion, TakesTensorSlicesWhole) {
  ExpectRewrite(kUnbatch, "tensor_slice({[1, 2, 3], [4, 5, 6]}) | batch(2)",
                "tensor({[1, 2, 3], [4, 5, 6]}) | _unbatch_and_batch(2)");
  ExpectRewrite(kUnbatch, "tensor_slice({[1, 2, 3]}) | repeat(-1) | batch(2)",
                "tensor({[1, 2, 3]}) | repeat(-1) | _unbatch_and_batch(2)");
}

TEST(UnbatchAndBatchFusion, KeepsErrorsAndBoundaries) {
  for (std::string_view rows : {
           "range(7) | map(fn(x) { Range(0, x, 1) })",
           "range(7) | map(fn(x) { Range(0, FloorDiv(9, Sub(x, 3)), 1) })",
           "range(7) | map(fn(x) { Fill(Pack({3, FloorDiv(x, 3)}), x) })",
           "range(7) | map(fn(x) { Range(0, x, 1), Range(0, Minimum(x, 4), 1) "
           "})",
           "range(40) | map(fn(x) { AsString(x) }) | batch(1)",
       }) {
    for (std::string_view batch :
         {"batch(1)", "batch(4)", "batch(5, true)", "batch(4) | batch(2)",
          "batch(2, true) | batch(4)", "batch(5) | batch(3, true)"}) {
      ExpectFires(kUnbatch, absl::StrCat(rows, " | unbatch() | ", batch));
    }
  }
}

TEST(UnbatchAndBatchFusion, KeepsTheCardinality) {
  ExpectFires(
      kUnbatch,
      "range(3) | map(fn(x) { DatasetCardinality(range(21) | "
      "batch(3, true) | unbatch() | batch(Add(x, 2), true) | batch(3)) })");
  ExpectFires(kUnbatch,
              "range(3) | map(fn(x) { DatasetCardinality(range(9) | "
              "batch(3, true) | unbatch() | batch(2) | take(Add(x, 4))) })");
}

TEST(UnbatchAndBatchFusion, Guards) {
  for (std::string_view graph : {
           "range(9) | batch(4) | unbatch(name=\"a\") | batch(3)",
           "range(9) | batch(4) | unbatch() | batch(3, name=\"a\")",
           "s = range(9) | batch(4) | unbatch(); zip({s, s | batch(3)})",
           "tensor_slice({[1, 2]}, name=\"a\") | batch(3)",
           "tensor_slice({[1, 2]}) | repeat(2, name=\"a\") | batch(3)",
           "s = tensor_slice({[1, 2]}); zip({s, s | repeat(2) | batch(3)})",
           "tensor_slice({int64([], [0])}) | repeat(-1) | batch(3)",
           "range(3) | flat_map(fn(x) { tensor_slice({Range(0, x, 1)}) | "
           "batch(2) })",
       }) {
    ExpectUnchanged(kUnbatch, graph);
  }
}

TEST(BatchVectorization, TakesTheMapsAndFiltersBeforeABatch) {
  ExpectRewrite(kVectorize,
                "range(50) | parallel_map(fn(x) { Mul(x, 3) }) | "
                "filter(fn(x) { Less(9, x) }) | batch(8, true)",
                "range(50) | _vectorized_batch(8, true, filters=[false, true], "
                "functions=[fn(x) { Mul(x, 3) }, fn(x) { Less(9, x) }])");
}

TEST(BatchVectorization, StopsAtAStageWithoutARule) {
  ExpectRewrite(
      kVectorize,
      "range(20) | map(fn(x) { Touch(x) }) | map(fn(x) { Neg(x) }) | batch(8)",
      "range(20) | map(fn(x) { Touch(x) }) | "
      "_vectorized_batch(8, filters=[false], functions=[fn(x) { Neg(x) }])");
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
           "map(fn(x) { Div(x, FloorMod(x, 11)); x }, name=\"a\") | "
           "map(fn(x) { Div(50, FloorMod(x, 19)) })",
       }) {
    for (std::string_view batch : {"batch(8)", "batch(16, true)"}) {
      ExpectFires(kVectorize,
                  absl::StrCat("range(1, 70) | ", stages, " | ", batch));
    }
  }
}

// The op falls back on elements, which would hide a rule whose runs all fail.
void ExpectRule(std::string_view body) {
  SCOPED_TRACE(body);
  const std::string map = absl::StrCat(
      "range(40) | batch(4, true) | map(fn(x) { Sum(x, 0), x }, name=\"a\") | "
      "map(fn(s, v) { ",
      body, " })");
  ExpectFires(kVectorize, map + " | batch(8)");

  HR_ASSERT_OK_AND_ASSIGN(const Output graph, ParseGraph(map));
  HR_ASSERT_OK_AND_ASSIGN(const Vectorized vectorized,
                          Vectorize(*graph.node->attr("f").function(),
                                    *graph.node->input(0).spec().element));
  // With as many rows as `v` has entries, a wrong broadcast would succeed.
  HR_ASSERT_OK_AND_ASSIGN(
      const NodePtr runs,
      Node::Create(
          "BatchDatasetV2",
          {graph.node->input(0), Node::Constant(Tensor::Scalar(int64_t{4})),
           Node::Constant(Tensor::Scalar(false))}));
  HR_ASSERT_OK_AND_ASSIGN(
      const NodePtr mapped,
      Node::Create("MapDataset", {Output{runs}}, {{"f", vectorized.function}}));
  EXPECT_EQ(RunAsIs({mapped}),
            RunAsIs(ParseGraph(map + " | batch(4)").value()));
}

TEST(BatchingRules, GiveEachRowItsResult) {
  ExpectRule("Sub(v, s), Mul(s, [1, 2, 3, 4]), Add(v, [[1], [2]])");
  ExpectRule("SelectV2(Less(s, 50), v, 7), Cast(v, DstT=float32)");
  ExpectRule("NotEqual(v, s, incompatible_shape_error=false)");
  ExpectRule("Add(Reshape(v, [2, -1]), ExpandDims(s, 0))");
  ExpectRule("Squeeze(EnsureShape(ExpandDims(v, 1), shape=[4, 1]))");
  ExpectRule("Pack({v, Neg(v)}), Pack({v, v}, axis=1), Pack({s, s}, axis=-1)");
  ExpectRule("ClipByValue(v, 3, 20)");
  ExpectRule("CheckNumerics(Cast(v, DstT=float32), message=\"m\")");
  ExpectRule("Assert(Less(s, 999), {v}); Add(Size(v, out_type=int64), s)");
}

TEST(BatchVectorization, Guards) {
  for (std::string_view stages : {
           "map(fn(x) { Neg(x) }) | batch(7)",
           "map(fn(x) { Neg(x) }, name=\"a\") | batch(8)",
           "map(fn(x) { Neg(x) }) | batch(8, name=\"a\")",
           "map(fn(x, y) { Add(x, y) }, {1}) | batch(8)",
           "parallel_map(fn(x) { Neg(x) }, 0) | batch(8)",
           "map(fn(x) { Touch(x) }) | batch(8)",
           "map(fn(x) { Add(x, RandomUniformInt([], 0, 9, seed=1)) }) | "
           "batch(8)",
           "map(fn(x) { x, 1 }) | batch(8)",
           "map(fn(x) { AsString(x) }) | batch(8)",
           "map(fn(x) { Pack({x, 1}) }) | batch(8)",
           "map(fn(x) { ClipByValue(x, 0, x) }) | batch(8)",
           "map(fn(x) { Add(x, int64([], [0])) }) | batch(8)",
           "batch(2) | map(fn(x) { Neg(x) }) | batch(8)",
           "batch(600, true) | map(fn(x) { Neg(x) }) | batch(8)",
           "batch(2, true) | map(fn(x) { Equal(x, [1, 2, 3], "
           "incompatible_shape_error=false) }) | batch(8)",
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

}  // namespace
}  // namespace headrace::grappler
