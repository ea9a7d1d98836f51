#include "headrace/kernels/data/rewrite_utils.h"

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"

namespace headrace {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

const grappler::OptimizerConfig kConfig = {
    {"noop_elimination", "shuffle_and_repeat_fusion"}};

Output GraphOf(const DatasetPtr& dataset) {
  return ValueToGraph(DatasetBase::ToTensor(dataset));
}

DatasetPtr Rewritten(std::string_view text) {
  return RewriteDataset(MakeDataset(text).value(), kConfig).value();
}

std::vector<std::string> Results(const DatasetPtr& dataset) {
  return ReadResults(*Pipeline::Create(dataset, {.rewrite = false}).value());
}

TEST(RewriteDataset, ReplacesTheLastNodeOfTheGraphAndOfAFunction) {
  const DatasetPtr dataset =
      Rewritten("range(3) | flat_map(fn(x) { range(x) | skip(0) }) | take(-1)");
  EXPECT_EQ(PrintGraph(GraphOf(dataset)),
            "range(3) | flat_map(fn(x) { range(x) })");
  EXPECT_THAT(Results(dataset), ElementsAre("0", "0", "1"));
}

TEST(RewriteDataset, CopiesNoData) {
  const Tensor data =
      MakeTensor<int64_t>({1000}, std::vector<int64_t>(1000, 7));
  const NodePtr slices =
      *Node::Create("TensorSliceDataset", {Node::Constant(data)});
  const NodePtr all = *Node::Create(
      "TakeDataset", {{slices}, Node::Constant(Tensor::Scalar(int64_t{-1}))});
  HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr result,
                          RewriteDataset(*InstantiateDataset({all}), kConfig));
  EXPECT_EQ(result->node().op().name, "TensorSliceDataset");
  EXPECT_EQ(result->arguments()[0].data(), data.data());
}

TEST(RewriteDataset, KeepsSeedsAndDrawsNone) {
  const std::string_view seeded = "range(50) | shuffle(50, 1, 2) | repeat(2)";
  EXPECT_EQ(Results(Rewritten(seeded)), Results(*MakeDataset(seeded)));

  const DatasetPtr unseeded =
      *MakeDataset("range(50) | shuffle(50) | repeat(2)");
  EXPECT_NE(Results(*RewriteDataset(unseeded, kConfig)),
            Results(*RewriteDataset(unseeded, kConfig)));
}

TEST(RewriteDataset, ReturnsTheOriginalAfterTheDeadlineButNotAfterAnError) {
  const DatasetPtr dataset = *MakeDataset("range(3) | skip(0)");
  grappler::OptimizerConfig config = kConfig;
  config.deadline = std::chrono::steady_clock::now();
  EXPECT_EQ(RewriteDataset(dataset, config).value(), dataset);
  EXPECT_EQ(RewriteDataset(dataset, {}).value(), dataset);
  EXPECT_THAT(RewriteDataset(dataset, {{"no_such_pass"}}),
              FailsWith(absl::StatusCode::kInternal, "no_such_pass"));
}

TEST(RewriteDataset, RecordsTheResultsFingerprintIfAsked) {
  const DatasetPtr quiet = Rewritten("range(71) | skip(0)");
  HR_ASSERT_OK_AND_ASSIGN(
      const DatasetPtr recorded,
      RewriteDataset(*MakeDataset("range(72) | skip(0)"), kConfig,
                     /*record_fingerprint=*/true));
  const std::string key = HashToText(*HashNode(GraphOf(recorded)));
  for (int i = 0; i < 30'000 && !RecordedFingerprints().contains(key); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_TRUE(RecordedFingerprints().contains(key));
  EXPECT_FALSE(
      RecordedFingerprints().contains(HashToText(*HashNode(GraphOf(quiet)))));
}

TEST(ConfigFromOptions, LetsAnExplicitOptionWin) {
  proto::Options options;
  proto::OptimizationOptions& wishes = *options.mutable_optimization_options();
  EXPECT_THAT(ConfigFromOptions(options).optimizers, Contains("map_fusion"));
  wishes.set_map_fusion(false);
  EXPECT_THAT(ConfigFromOptions(options).optimizers,
              Not(Contains("map_fusion")));
  wishes.set_apply_default_optimizations(false);
  wishes.set_parallel_batch(true);
  options.set_deterministic(false);
  EXPECT_THAT(ConfigFromOptions(options).optimizers,
              UnorderedElementsAre("parallel_batch", "make_sloppy"));

  SetOpDeterminism(true);
  const absl::Cleanup restore = [] { SetOpDeterminism(false); };
  EXPECT_THAT(ConfigFromOptions(options).optimizers,
              UnorderedElementsAre("parallel_batch", "make_deterministic"));
}

TEST(ConfigFromOptions, TurnsOnNothingThatChangesTheOutput) {
  EXPECT_THAT(ChoicesThatChangeOutput({}), ElementsAre());
}

TEST(OptionsOf, FollowsEdgesAndNotTheOrderOfWriting) {
  const auto named = [](std::string_view name) {
    proto::Options options;
    options.set_dataset_name(name);
    return absl::StrCat(" | options(serialized_options=\"",
                        absl::CHexEscape(options.SerializeAsString()), "\")");
  };
  const auto winner = [](const std::string& text) {
    return grappler::OptionsOf(ParseGraph(text).value())->dataset_name();
  };
  const std::string both =
      "a = range(1)" + named("a") + "; b = range(1)" + named("b") + "; ";
  EXPECT_EQ(winner(both + "zip({a, b})"), "b");
  EXPECT_EQ(winner(both + "zip({b, a})"), "a");
  EXPECT_EQ(winner(both + "zip({b, a})" + named("c")), "c");
  EXPECT_EQ(winner(both + "a | flat_map(fn(x, y) { y }, {b})"), "a");
  EXPECT_THAT(FirstError(R"(range(1) | options(serialized_options="\xff"))"),
              FailsWith(absl::StatusCode::kInvalidArgument, "damaged"));
}

}  // namespace
}  // namespace headrace
