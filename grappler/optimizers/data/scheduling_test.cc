// The passes that change where and when stages run, or measure that.

#include <string>

#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

const std::string kMap = " | map(fn(x) { Neg(x) })";
const std::string kParallelMap = " | parallel_map(fn(x) { Neg(x) })";
const std::string kStateful = " | map(fn(x) { Touch(x) })";
const std::string kOptions = R"( | options(serialized_options=""))";

std::string Ordered(std::string_view stage, std::string_view value = "true") {
  return absl::StrCat(stage.substr(0, stage.size() - 1), ", deterministic=\"",
                      value, "\")");
}

TEST(ThreadingLimits, GoLastButBeforeAModel) {
  ExpectRewrite("disable_intra_op_parallelism", "range(3)",
                "range(3) | max_intra_op_parallelism(1)");
  ExpectRewrite("use_private_thread_pool", "range(3) | model(cpu_budget=2)",
                "range(3) | private_thread_pool(0) | model(cpu_budget=2)");
  ExpectUnchanged("disable_intra_op_parallelism",
                  "range(3) | max_intra_op_parallelism(4) | take(2)");
  ExpectUnchanged("use_private_thread_pool",
                  "range(3) | private_thread_pool(4) | take(2)");
}

TEST(MapParallelization, AllowsCapturesChecksAndDraws) {
  for (const std::string call :
       {"(fn(x) { Neg(x) })", "(fn(x, y) { Add(x, y) }, {7})",
        "(fn(x) { Assert(Less(x, 3), {x}); x })",
        "(fn(x) { RandomUniformInt([], 0, 99, seed=1) })"}) {
    ExpectRewrite("map_parallelization", "range(5) | map" + call,
                  "range(5) | parallel_map" + Ordered(call));
  }
}

TEST(MapParallelization, Guards) {
  for (const std::string& stages : std::vector<std::string>{
           kStateful, "| map(fn(x) { Callback(x) })",
           "| map(fn(x) { Neg(x) }, force_synchronous=true)",
           "| map(fn(x) { StatefulPartitionedCall(fn(y: int64[]) { Touch(y) }, "
           "{x}, Tout=[int64]) })",
           "| flat_map(fn(x) { range(x)" + kMap + " })",
           // Reading ahead would reorder two callbacks, or lose a result.
           kStateful + kMap + kStateful,
           kStateful + kMap + " | take(2) | repeat(2)"}) {
    ExpectUnchanged("map_parallelization", "range(5)" + stages);
  }
  ExpectUnchanged("map_parallelization map_parallelization:autotune:false",
                  "range(5)" + kMap);
}

TEST(BatchParallelization, KeepsTheBatches) {
  ExpectRewrite("batch_parallelization", "range(7) | batch(3, true)",
                "range(7) | parallel_batch(3, -1, true)");
  ExpectUnchanged("batch_parallelization batch_parallelization:autotune:false",
                  "range(7) | batch(3)");
}

TEST(FilterParallelization, KeepsOrderAndErrors) {
  const std::string call = "(fn(x) { Less(FloorDiv(8, x), 3) })";
  ExpectRewrite("filter_parallelization", "range(7) | filter" + call,
                "range(7) | parallel_filter" + Ordered(call));
  ExpectUnchanged("filter_parallelization",
                  "range(7) | filter(fn(x) { Less(Touch(x), 3) })");
  ExpectUnchanged("filter_parallelization",
                  "range(7) | filter(fn(x) { Less(Callback(x), 3) })");
}

TEST(MakeSloppy, LoosensWhatHasNoPreference) {
  for (const std::string& stage : std::vector<std::string>{
           kParallelMap, "| parallel_batch(2)",
           "| parallel_interleave(fn(x) { range(x) }, 2)"}) {
    ExpectRewrite("make_sloppy", "range(5)" + stage,
                  "range(5)" + Ordered(stage, "false"));
    ExpectUnchanged("make_sloppy", "range(5)" + Ordered(stage));
  }
  ExpectRewrite("make_sloppy map_parallelization", "range(5)" + kMap,
                "range(5)" + Ordered(kParallelMap));
}

TEST(ParallelBatch, SplitsLargeCopies) {
  const std::string large =
      "range(4) | map(fn(x) { Fill(Pack({Add(x, 140000)}), x) }) | ";
  const std::string sums = " | map(fn(x) { Sum(x, 1) })";
  ExpectRewrite(
      "parallel_batch", large + "padded_batch(3, {[-1]}, {7})" + sums,
      large + "padded_batch(3, {[-1]}, {7}, parallel_copy=true)" + sums);
  ExpectRewrite("parallel_batch", large + "batch(1)" + sums,
                large + "batch(1, parallel_copy=true)" + sums);
  ExpectUnchanged("parallel_batch", "range(4) | parallel_batch(2)");
}

constexpr std::string_view kSlack = "slack slack:slack_period:2";

TEST(Slack, MarksTheLastPrefetchOfEachBranch) {
  ExpectRewrite(
      kSlack, "range(5) | prefetch(1) | prefetch(3) | take(2)",
      "range(5) | prefetch(1) | prefetch(3, slack_period=2) | take(2)");
  ExpectRewrite(kSlack, "zip({range(5) | prefetch(1), range(3) | prefetch(1)})",
                "zip({range(5) | prefetch(1, slack_period=2), "
                "range(3) | prefetch(1, slack_period=2)})");
  ExpectUnchanged(kSlack, "range(5) | prefetch(1) | batch(2)");
}

TEST(AutotuneBufferSizes, LeavesSizesToTheTuner) {
  ExpectRewrite("autotune_buffer_sizes", "range(5) | prefetch(3)",
                "range(5) | prefetch(-1, buffer_size_min=3)");
  ExpectRewrite("autotune_buffer_sizes",
                "range(5)" + kParallelMap + " | take(2)",
                "range(5)" + kParallelMap + " | prefetch(-1) | take(2)");
  for (const std::string& stages : std::vector<std::string>{
           kParallelMap + " | prefetch(-1)",
           "| parallel_filter(fn(x) { Less(x, 3) })",
           "| flat_map(fn(x) { range(3) | prefetch(x) })"}) {
    ExpectUnchanged("autotune_buffer_sizes", "range(5)" + stages);
  }
}

TEST(SeqInterleavePrefetch, PrefetchesEachInnerDataset) {
  const std::string parallel =
      "range(6) | parallel_interleave(fn(x) { range(x) }, 3, 2)";
  ExpectRewrite(
      "seq_interleave_prefetch", Ordered(parallel),
      "range(6) | interleave(fn(x) { range(x) | prefetch(-1) }, 3, 2)");
  ExpectUnchanged("seq_interleave_prefetch", parallel);
  ExpectUnchanged(
      "seq_interleave_prefetch seq_interleave_prefetch:autotune:false",
      Ordered(parallel));
}

TEST(InjectPrefetch, EndsThePipelineInOneAsynchronousStage) {
  ExpectRewrite("inject_prefetch", "range(5) | prefetch(1) | batch(2)",
                "range(5) | prefetch(1) | batch(2) | prefetch(-1)");
  ExpectUnchanged("inject_prefetch", "range(5) | prefetch(1)");
  ExpectUnchanged("inject_prefetch",
                  "range(5)" + kParallelMap + kOptions +
                      " | ignore_errors() | private_thread_pool(1) | model()");
  ExpectUnchanged("inject_prefetch inject_prefetch:autotune:false", "range(5)");
}

TEST(InjectIoPrefetch, FollowsTheFirstParallelStageAfterAReader) {
  const std::string names =
      "tensor_slice({[" + QuotedTempFile("lines", "a\nb\n") + "]})";
  // Python puts a reader in a function within the user's.
  const std::string read =
      "fn(x) { tensor({x}) | flat_map(fn(y) { text_line(y) }) }";
  for (const std::string& graph :
       {names + " | parallel_interleave(" + read + ", 2)",
        names + " | flat_map(" + read +
            ") | skip(1) | parallel_map(fn(x) { StringLength(x) })"}) {
    ExpectRewrite("inject_io_prefetch", graph + " | batch(2)",
                  graph + " | prefetch(-1) | batch(2)");
    ExpectUnchanged("inject_io_prefetch", graph + " | batch(2) | prefetch(1)");
  }
  ExpectUnchanged("inject_io_prefetch", "range(5)" + kParallelMap);
}

TEST(TunerSelection, SetsAttributes) {
  ExpectRewrite("disable_prefetch_legacy_autotune", "range(5) | prefetch(-1)",
                "range(5) | prefetch(-1, legacy_autotune=false)");
  ExpectRewrite("enable_gradient_descent", "range(5) | model()",
                "range(5) | model(algorithm=1)");
  ExpectUnchanged(
      "enable_gradient_descent enable_gradient_descent:autotune:false",
      "range(5) | model()");
}

TEST(MakeDeterministic, OrdersEveryStageAtAnyDepth) {
  const auto graph = [](const std::string& stage) {
    return "range(3)" + stage + " | flat_map(fn(x) { range(2)" + stage + " })";
  };
  ExpectRewrite("make_deterministic", graph(kParallelMap),
                graph(Ordered(kParallelMap)));
  ExpectUnchanged("make_deterministic",
                  "range(3)" +
                      Ordered("| parallel_map(fn(x) { PrintV2(\"\"); "
                              "RandomUniformInt([], 0, 9) })") +
                      " | prefetch(2)");
}

TEST(MakeDeterministic, RemovesAllAsynchronyWhereThereIsState) {
  ExpectRewrite("make_deterministic",
                R"(range(9) | parallel_filter(fn(x) { Less(x, 7) })
                     | parallel_interleave(fn(x) { range(x) | prefetch(2) }, 2)
                     | map_and_batch(fn(x) { Touch(x) }, 2, -1, true)
                     | parallel_map(fn(x) { Neg(x) }, deterministic="false")
                     | parallel_batch(2) | prefetch(-1))",
                R"(range(9) | filter(fn(x) { Less(x, 7) })
                     | interleave(fn(x) { range(x) | prefetch(0) }, 2)
                     | map(fn(x) { Touch(x) }) | batch(2, true)
                     | map(fn(x) { Neg(x) }) | batch(2) | prefetch(0))");
}

TEST(LatencyAllEdges, MeasuresEachEdgeOnce) {
  const std::string measured =
      R"(range(5, name="a") | latency_stats("record_latency_a")
           | batch(2, name="a") | latency_stats("record_latency_a_1"))";
  ExpectRewrite("latency_all_edges",
                R"(range(5, name="a") | batch(2, name="a"))", measured);
  ExpectUnchanged("latency_all_edges", measured);
  ExpectRewrite(
      "latency_all_edges", "a = range(5); zip({a, a})",
      R"(a = range(5); zip({a, a}) | latency_stats("record_latency_ZipDataset"))");

  HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr dataset, MakeDataset(measured));
  HR_ASSERT_OK_AND_ASSIGN(const auto pipeline, Pipeline::Create(dataset, {}));
  ReadResults(*pipeline);
  int64_t calls = 0;
  const auto latencies = pipeline->Latencies();
  for (int64_t count : latencies.at("record_latency_a").buckets) calls += count;
  EXPECT_EQ(calls, 5);
}

// Each of these is a defect of TensorFlow's optimizer.

TEST(Pitfall, GradientDescentNeedsNoModel) {
  ExpectUnchanged("enable_gradient_descent", "range(5)" + kParallelMap);
}

TEST(Pitfall, LatencyAllEdgesKnowsDatasetsByTraitAndNotBySpelling) {
  const std::string source =
      R"(tensor({MatMul([[1.0]], [[2.0]])}, name="ninechars"))";
  ExpectRewrite("latency_all_edges", source + " | batch(2)",
                source + R"(| latency_stats("record_latency_ninechars")
                  | batch(2) | latency_stats("record_latency_BatchDatasetV2"))");
}

TEST(Pitfall, SlackLooksThroughParallelMapsAndOptions) {
  ExpectRewrite(
      kSlack, "range(5) | prefetch(1)" + kParallelMap + kOptions,
      "range(5) | prefetch(1, slack_period=2)" + kParallelMap + kOptions);
}

}  // namespace
}  // namespace headrace::grappler
