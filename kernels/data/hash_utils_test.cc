#include "headrace/kernels/data/hash_utils.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

std::string Fingerprint(const std::string& text) {
  return HashToText(HashNode(ParseGraph(text).value()).value());
}

std::string Key(const std::string& text) {
  return HashToText(OutputKey(ParseGraph(text).value()).value());
}

void ExpectDistinct(std::string (*hash)(const std::string&),
                    const std::vector<std::string>& graphs) {
  std::map<std::string, std::string> seen;
  for (const std::string& graph : graphs) {
    const auto [other, is_new] = seen.emplace(hash(graph), graph);
    EXPECT_TRUE(is_new) << graph << " hashes like " << other->second;
  }
}

std::string OverPairs(std::string_view body) {
  return absl::StrCat("zip({range(3), range(4)}) | map(fn(x, y) {", body, "})");
}

std::string WithOptions(const proto::Options& options) {
  return absl::StrCat("range(9) | options(serialized_options=\"",
                      absl::CHexEscape(options.SerializeAsString()), "\")");
}

const std::vector<std::string> kDifferentOutputs = {
    "range(3)",
    "range(4)",
    "range(3, output_types=[int32])",
    "range(3) | take(2)",
    "range(3) | skip(2)",
    "range(3) | batch(2)",
    "range(3) | batch(2, true)",
    "range(3) | assert_cardinality(3)",
    "range(3) | shuffle(3)",
    "range(3) | shuffle(3, reshuffle_each_iteration=false)",
    "random(1, 2)",
    "random(1, 3)",
    "zip({range(3), range(4)})",
    "zip({range(4), range(3)})",
    "range(3) | map(fn(x, y) { y }, {1})",
    "range(3) | map(fn(x, y) { y }, {2})",
    OverPairs("x, y"),
    OverPairs("y, x"),
    OverPairs("x, x"),
    OverPairs("FloorDiv(1, x); x, y"),
    OverPairs("Unpack(Pack({x, y}), num=2):0"),
    OverPairs("Unpack(Pack({x, y}), num=2):1"),
    OverPairs("r = RandomUniformInt([], x, y); r, r"),
    OverPairs("RandomUniformInt([], x, y), RandomUniformInt([], x, y)"),
    OverPairs("RandomUniformInt([], x, y, seed=1), RandomUniformInt([], x, y)"),
};

TEST(Fingerprint, DependsOnAllThatIsReachable) {
  ExpectDistinct(Fingerprint, kDifferentOutputs);
  proto::Options options;
  options.set_deterministic(true);
  ExpectDistinct(Fingerprint, {"range(9)", "range(9) | prefetch(1)",
                               WithOptions({}), WithOptions(options)});
}

TEST(Fingerprint, IgnoresNamesOrderAndTheSeedsOfShuffles) {
  EXPECT_EQ(Fingerprint(R"(b = range(4); unused = range(5);
                           a = range(3, name="a"); zip({a, b})
                           | map(fn(p, q) { n = Neg(q); Add(Neg(p), n) }))"),
            Fingerprint(OverPairs("Add(Neg(x), Neg(y))")));
  EXPECT_EQ(Fingerprint("range(3) | shuffle(3, 1, 2)"),
            Fingerprint("range(3) | shuffle(3, 3, 4)"));
  EXPECT_EQ(Fingerprint(OverPairs("FloorDiv(1, x); FloorDiv(1, y); x")),
            Fingerprint(OverPairs("FloorDiv(1, y); FloorDiv(1, x); x")));
}

TEST(Fingerprint, SurvivesStoring) {
  for (const std::string& text : kDifferentOutputs) {
    const Output loaded = ImportGraph(*ExportGraph(*ParseGraph(text))).value();
    EXPECT_EQ(HashToText(*HashNode(loaded)), Fingerprint(text)) << text;
    EXPECT_EQ(HashToText(*OutputKey(loaded)), Key(text)) << text;
  }
}

TEST(Fingerprint, RefusesAValueThatNothingIdentifies) {
  struct Opaque final : VariantValue {
    std::string_view type_name() const override { return "opaque thing"; }
  };
  EXPECT_THAT(HashTensor(Tensor::Scalar(Variant(std::make_shared<Opaque>()))),
              FailsWith(absl::StatusCode::kFailedPrecondition, "opaque thing"));
}

// Stored caches and checkpoints hold these. A change makes them all stale.
TEST(Hashes, AreTheSameInEveryRelease) {
  const std::string pipeline =
      R"(tensor_slice({["a", "b"], [1.5, 2.5]}) | shuffle(2, 7, 8)
           | parallel_map(fn(x, y) { StringLength(x), Mul(y, 2) }, 2)
           | batch(2, true) | prefetch(-1))";
  EXPECT_EQ(Fingerprint("range(10)"), "337da646bd344700");
  EXPECT_EQ(Key("range(10)"), "3f0f6c618e90dd4b");
  EXPECT_EQ(Fingerprint(pipeline), "540930758106ba53");
  // The shuffle had another order in format 1, and with that order another key.
  EXPECT_EQ(Key(pipeline), "c61fcf8aa0e04905");
  const Output of_format_1 =
      grappler::SweepRecursively(*ParseGraph(pipeline), [](const NodePtr&
                                                               node) {
        return node->op().Is(kRandom)
                   ? grappler::WithAttr(*node, kFormat1Attr, true)
                   : Output();
      }).value();
  EXPECT_EQ(HashToText(*OutputKey(of_format_1)), "1a0353d2255f7bf7");
  EXPECT_EQ(HashToText(*HashTensor(Tensor::Vector<int32_t>({1, 2}))),
            "cfe8fcd787287ed4");
  EXPECT_EQ(HashToText(0xab), "00000000000000ab");
}

TEST(OutputKey, DependsOnAllThatChangesTheOutput) {
  ExpectDistinct(Key, kDifferentOutputs);
  proto::Options sloppy;
  sloppy.set_deterministic(false);
  ExpectDistinct(
      Key, {"range(9)", WithOptions(sloppy), "range(9) | shuffle(3, 1, 2)",
            "range(9) | shuffle(3, 1, 3)", "range(9) | parallel_batch(2)",
            R"(range(9) | parallel_batch(2, deterministic="false"))",
            OverPairs("FloorDiv(1, x); FloorDiv(1, y); x"),
            OverPairs("FloorDiv(1, y); FloorDiv(1, x); x")});
}

TEST(OutputKey, OmitsParallelismPrefetchingAndHarmlessOptions) {
  EXPECT_EQ(
      Key(R"(range(9) | prefetch(2) | parallel_filter(fn(x) { Less(x, 7) })
                   | parallel_interleave(fn(x) { range(x) | prefetch(1) }, 2)
                   | map_and_batch(fn(x) { Neg(x) }, 2, 4)
                   | parallel_batch(3, parallel_copy=true) | model())"),
      Key(R"(range(9) | filter(fn(x) { Less(x, 7) })
                   | interleave(fn(x) { range(x) }, 2)
                   | map(fn(x) { Neg(x) }) | batch(2) | batch(3))"));
  proto::Options options;
  options.mutable_optimization_options()->set_map_fusion(false);
  options.mutable_threading_options()->set_private_threadpool_size(2);
  options.mutable_autotune_options()->set_enabled(false);
  EXPECT_EQ(Key(WithOptions(options)), Key("range(9)"));
}

// Each of these is a defect of TensorFlow's hash.

TEST(Pitfall, AnEdgeToAVisitedNodeCounts) {
  EXPECT_NE(Fingerprint(OverPairs("Sub(x, Sub(x, y))")),
            Fingerprint(OverPairs("Sub(x, Sub(y, x))")));
}

TEST(Pitfall, DataCountsByDtypeShapeAndContentsButNotByName) {
  ExpectDistinct(Fingerprint,
                 {"tensor({int32([0, 0])})", "tensor({float32([0, 0])})",
                  "tensor({int32([[0, 0]])})", "tensor({int64([0])})",
                  "tensor({int32([0, 1])})", R"(tensor({["ab", "c"]}))",
                  R"(tensor({["a", "bc"]}))"});
  EXPECT_EQ(Fingerprint("a = [1, 2]; tensor({a})"),
            Fingerprint("b = [1, 2]; tensor({b})"));
}

}  // namespace
}  // namespace headrace
