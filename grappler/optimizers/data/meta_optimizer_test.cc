#include "headrace/grappler/optimizers/data/meta_optimizer.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
constexpr auto kInternal = absl::StatusCode::kInternal;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// Passes as another project would register them.

absl::StatusOr<Output> DropSkips(const NodePtr& node, Rewriter&) {
  return IsOp(*node, "SkipDataset") ? node->input(0) : Output();
}
HR_REGISTER_PASS({.name = "test_drop_skips",
                  .run = EachNode<DropSkips>,
                  .after = "noop_elimination"});

absl::Status DropThenAbort(Rewriter& rewriter) {
  HR_RETURN_IF_ERROR(EachNode<DropSkips>(rewriter));
  return absl::AbortedError("does not apply");
}
HR_REGISTER_PASS({.name = "test_abort",
                  .run = DropThenAbort,
                  .after = "test_drop_skips"});

absl::Status FailWithSetting(Rewriter& rewriter) {
  return absl::DataLossError(rewriter.Setting("text").value_or("default"));
}
HR_REGISTER_PASS({.name = "test_fail",
                  .run = FailWithSetting,
                  .settings = {"text"}});

absl::StatusOr<Output> ChangeType(const NodePtr& node, Rewriter&) {
  return IsOp(*node, "Neg") ? Node::Constant(Tensor::Scalar(1.0f)) : Output();
}
HR_REGISTER_PASS({.name = "test_change_type", .run = EachNode<ChangeType>});

std::vector<std::string> Names(const Optimized& result) {
  std::vector<std::string> names;
  for (const PassReport& report : result.reports) names.push_back(report.name);
  return names;
}

TEST(MetaOptimizer, RunsEachPassOnceInItsFixedOrder) {
  const std::string_view passes =
      "inject_prefetch map_and_batch_fusion map_parallelization "
      "noop_elimination inject_prefetch";
  const std::string_view graph =
      "range(9) | map(fn(x) { Neg(x) }) | skip(0) | batch(4)";
  ExpectRewrite(passes, graph,
                R"(range(9) | map_and_batch(fn(x) { Neg(x) }, 4))");
  EXPECT_THAT(Names(*OptimizeText(passes, graph)),
              ElementsAre("noop_elimination", "map_parallelization",
                          "map_and_batch_fusion", "inject_prefetch"));
}

TEST(MetaOptimizer, TakesTheLastValueAndIgnoresPassesThatAreOff) {
  ExpectRewrite(
      "slack slack:slack_period:0 slack:slack_period:3 map_fusion:autotune:?",
      "range(3) | prefetch(1)", "range(3) | prefetch(1, slack_period=3)");
}

TEST(MetaOptimizer, RefusesABadConfig) {
  const auto run = [](std::string_view passes) {
    return OptimizeText(passes, "range(3)");
  };
  EXPECT_THAT(run("no_such_pass"), FailsWith(kInternal, "no_such_pass"));
  EXPECT_THAT(run("slack slack:2"), FailsWith(kInternal, "slack:2"));
  EXPECT_THAT(run("map_fusion map_fusion:autotune:maybe"),
              FailsWith(kInvalid, "maybe"));
  EXPECT_THAT(run("map_fusion map_fusion:speed:9"),
              FailsWith(kInvalid, "speed"));
  for (const std::string value : {"0", "", "1.5", "99999999999999999999"}) {
    EXPECT_THAT(run("slack slack:slack_period:" + value),
                FailsWith(kInvalid, "slack_period"));
  }
}

TEST(MetaOptimizer, DropsTheEditsOfAnAbortedPassAndGoesOn) {
  const std::string_view graph = "range(3) | skip(1)";
  ExpectRewrite("test_abort inject_prefetch", graph,
                "range(3) | skip(1) | prefetch(-1)");
  const PassReport report = OptimizeText("test_abort", graph)->reports[0];
  EXPECT_EQ(report.changes, 0);
  EXPECT_THAT(report.notes, ElementsAre());
}

TEST(MetaOptimizer, StopsAtTheDeadline) {
  OptimizerConfig config = ConfigOf("noop_elimination");
  config.deadline = std::chrono::steady_clock::now();
  EXPECT_THAT(Optimize(*ParseGraph("range(3)"), config),
              FailsWith(absl::StatusCode::kDeadlineExceeded, "noop"));
}

TEST(MetaOptimizer, RewritesFunctionsAtAnyDepthIfAsked) {
  const auto nested = [](std::string_view stage) {
    return absl::StrCat(
        "range(3) | flat_map(fn(x) { range(x) | flat_map(fn(y) { range(y)",
        stage, " })", stage, " })");
  };
  ExpectRewrite("noop_elimination", nested("| skip(0)"), nested(""));
  OptimizerConfig config = ConfigOf("noop_elimination");
  config.rewrite_functions = false;
  const Output graph = *ParseGraph(nested("| skip(0)"));
  EXPECT_EQ(Optimize(graph, config)->graph, graph);
}

TEST(MetaOptimizer, RefusesAReplacementOfAnotherType) {
  EXPECT_THAT(
      OptimizeText("test_change_type", "range(3) | map(fn(x) { Neg(x) })"),
      FailsWith(kInvalid, "other types"));
}

TEST(MetaOptimizer, ReportsChangesTimeAndNearMisses) {
  HR_ASSERT_OK_AND_ASSIGN(
      const Optimized result,
      OptimizeText("noop_elimination map_parallelization",
                   "range(3) | skip(0) | map(fn(x) { Touch(x) })"
                   "| flat_map(fn(x) { range(x) | repeat(1) })"));
  EXPECT_EQ(result.reports[0].changes, 2);
  EXPECT_GT(result.reports[0].nanos, 0);
  EXPECT_THAT(
      result.reports[0].notes,
      ElementsAre("SkipDataset was removed", "RepeatDataset was removed"));
  EXPECT_THAT(result.reports[1].notes, ElementsAre(HasSubstr("side effects")));
}

TEST(MetaOptimizer, PlacesAnotherProjectsPassWhereItAsks) {
  EXPECT_THAT(Names(*OptimizeText(
                  "map_fusion test_abort test_drop_skips noop_elimination",
                  "range(3)")),
              ElementsAre("noop_elimination", "test_drop_skips", "test_abort",
                          "map_fusion"));
  ExpectRewrite("test_drop_skips", "range(3) | skip(1)", "range(3)");
}

// Each of these is a defect of TensorFlow's optimizer.

TEST(Pitfall, AMissingListOfPassesIsEmpty) {
  const Output graph = *ParseGraph("range(3) | skip(0)");
  EXPECT_EQ(Optimize(graph, {})->graph, graph);
}

TEST(Pitfall, AMissingSettingGivesItsDefaultOrAStatus) {
  ExpectRewrite("inject_prefetch", "range(3)", "range(3) | prefetch(-1)");
  EXPECT_THAT(OptimizeText("slack", "range(3)"),
              FailsWith(kInvalid, "needs the setting slack_period"));
}

TEST(Pitfall, AValueMayHoldAColon) {
  EXPECT_THAT(OptimizeText("test_fail test_fail:text:a:b", "range(3)"),
              FailsWith(absl::StatusCode::kDataLoss, "test_fail: a:b"));
}

TEST(Pitfall, ARegisteredPassAlwaysHasAPlaceInTheOrder) {
  const std::vector<const Pass*> order = OrderedPasses();
  for (const auto& [name, pass] : RegisteredPasses()) {
    EXPECT_EQ(std::ranges::count(order, &pass), 1) << name;
  }
  EXPECT_EQ(order.back()->name, "latency_all_edges");
}

}  // namespace
}  // namespace headrace::grappler
