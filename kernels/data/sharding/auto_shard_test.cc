#include <string>

#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

const std::string kShard = " | shard(2, 1, require_non_empty=true)";
const std::string kNames = R"(tensor_slice({["a", "b"]}, is_files=true))";
const std::string kRead = " | flat_map(fn(x) { text_line(x) })";

std::string Policy(std::string_view name, int index = 1) {
  return absl::StrCat("auto_shard auto_shard:num_workers:2 auto_shard:index:",
                      index, " auto_shard:auto_shard_policy:", name);
}

TEST(AutoShard, ShardsTheNamesOfEachBranch) {
  const std::string plain = kNames + kRead;
  const std::string sharded = kNames + kShard + kRead;
  ExpectRewrite(Policy("FILE"), plain + " | assert_cardinality(9) | batch(2)",
                sharded + " | batch(2)");
  ExpectRewrite(Policy("1"), "zip({" + plain + ", " + plain + "})",
                "zip({" + sharded + ", " + sharded + "})");
  ExpectRewrite(Policy("AUTO"), R"(text_line(["a", "b"]))",
                R"(tensor_slice({Reshape(["a", "b"], [-1])}, is_files=true))" +
                    kShard + " | batch(1)" + kRead);
}

TEST(AutoShard, MovesEveryShuffleOfNamesBehindTheShard) {
  ExpectRewrite(Policy("FILE"), kNames + " | shuffle(5) | repeat(2)" + kRead,
                kNames + " | repeat(2)" + kShard + " | shuffle(5)" + kRead);
  ExpectRewrite(Policy("FILE"),
                kNames + " | shuffle_and_repeat(5, 0, 0, 2)" + kRead,
                kNames + " | repeat(2)" + kShard + " | shuffle(5)" + kRead);
  ExpectRewrite(Policy("FILE"),
                kNames + " | concatenate(" + kNames + " | shuffle(5))" + kRead,
                kNames + " | concatenate(" + kNames + ")" + kShard +
                    " | shuffle(5)" + kRead);
}

TEST(AutoShard, WorkersDoNotShareACache) {
  HR_ASSERT_OK_AND_ASSIGN(
      const DatasetPtr dataset,
      MakeDataset("text_line([" + QuotedTempFile("first", "a") + ", " +
                  QuotedTempFile("second", "b") + "]) | cache(\"\")"));
  const Output graph = ValueToGraph(DatasetBase::ToTensor(dataset));
  EXPECT_EQ(RunAsIs(Optimize(graph, ConfigOf(Policy("FILE", 0)))->graph),
            R"("a")");
  EXPECT_EQ(RunAsIs(Optimize(graph, ConfigOf(Policy("FILE", 1)))->graph),
            R"("b")");
  EXPECT_EQ(RunAsIs(graph), R"("a" "b")");
}

TEST(AutoShard, ShardsDataWhereThereAreNoFiles) {
  EXPECT_THAT(OptimizeText(Policy("FILE"), "range(9)"),
              FailsWith(absl::StatusCode::kNotFound, "RangeDataset"));
  ExpectRewrite(Policy("AUTO"), "range(9) | batch(2) | prefetch(1)",
                "range(9) | batch(2)" + kShard + " | prefetch(1)");
  ExpectRewrite(Policy("DATA"), kNames + kRead, kNames + kRead + kShard);
}

TEST(AutoShard, RebatchesByReplicas) {
  const std::string rebatched = "range(7) | batch(4) | rebatch([2, 2])";
  const std::string split = "range(7) | batch(4) | RebatchDataset(2)";
  ExpectRewrite(Policy("DATA") + " auto_shard:num_replicas:2", rebatched,
                split + kShard);
  ExpectDataset(split, "[0,1] [2,3] [4,5] [6]");
  ExpectDataset("range(1) | batch(4) | RebatchDataset(3)", "[0] [] []");
  EXPECT_THAT(OptimizeText(Policy("DATA"), rebatched),
              FailsWith(absl::StatusCode::kInvalidArgument, "num_replicas"));
}

TEST(AutoShard, FillsInHints) {
  ExpectRewrite(Policy("HINT"), "range(9) | shard(-1, -1) | shard(3, 0)",
                "range(9)" + kShard + " | shard(3, 0)");
  ExpectUnchanged(Policy("OFF"), "range(9)");
}

TEST(AutoShard, ChecksItsSettings) {
  for (const std::string& passes :
       {Policy("SOME"), Policy("7"), Policy("DATA", 2), Policy("DATA", -1),
        Policy("DATA") + " auto_shard:num_workers:0",
        Policy("DATA") + " auto_shard:num_replicas:-1"}) {
    EXPECT_THAT(OptimizeText(passes, "range(9)"),
                FailsWith(absl::StatusCode::kInvalidArgument, "must be"));
  }
}

}  // namespace
}  // namespace headrace::grappler
