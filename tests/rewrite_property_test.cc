// Random pipelines give the same results however they are rewritten or stored.
// HEADRACE_PROPERTY_SEEDS sets how many are tried.

#include <cstdlib>
#include <string>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/random.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/framework/thread_pool.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/data/hash_utils.h"

namespace headrace {
namespace {

constexpr int64_t kResultsCompared = 60;

// Writes pipelines of int64 scalars from a grammar. In a rule, `$` and a letter
// stands for an expansion; see Symbol.
class Writer {
 public:
  Writer(uint64_t seed, bool all_seeded)
      : draws_(seed), all_seeded_(all_seeded) {}

  std::string Pipeline() { return Expand("$D$S$S$S"); }

 private:
  std::string Pick(std::initializer_list<std::string_view> rules) {
    return Expand(rules.begin()[draws_.NextBelow(rules.size())]);
  }

  std::string Expand(std::string_view rule) {
    ++depth_;
    std::string text;
    for (size_t i = 0; i < rule.size(); ++i) {
      text += rule[i] == '$' ? Symbol(rule[++i]) : std::string(1, rule[i]);
    }
    --depth_;
    return text;
  }

  std::string Symbol(char name) {
    switch (name) {
      case 'D':
        return Dataset();
      case 'S':
        return Stages();
      case 'M':
        return Pick({"map($F)", "map($F)", "parallel_map($F)",
                     "parallel_map($F)", "parallel_map($F, $N)",
                     "map(fn(x, y) { Add($E, y) }, {$N})", "map(fn(x) { x })",
                     "map(fn(x) { $E, $E }) | map(fn(x, y) { $E })"});
      case 'F':
        return Pick({"fn(x) { $E }", "fn(x) { $E }", "fn(x) { $E }",
                     "fn(x) { Assert(NotEqual($E, $N), {x}); $E }"});
      case 'V':  // A stage that can be vectorized.
        return Pick({"map(fn(x) { $W })", "parallel_map(fn(x) { $W })",
                     "map(fn(x) { Assert(NotEqual($W, $N), {x}); $W })",
                     "filter(fn(x) { NotEqual(FloorMod($W, 4), 1) })"});
      case 'W':
        return Pick({"Add(x, $N)", "FloorMod(Mul(x, 3), 11)", "Sub($W, x)",
                     "FloorDiv(20, Sub(x, $N))"});
      case 'P':
        return Expand("NotEqual(FloorMod($E, 4), 1)");
      case 'E':
        return Expression();
      case 'N':
        return Pick({"1", "2", "3", "4"});
      default:  // 'R', a seed.
        return all_seeded_ ? Pick({"1", "2"}) : Pick({"0", "1"});
    }
  }

  std::string Dataset() {
    if (depth_ > 3) return Pick({"range(7)", "range(2, 9)", "range(2)"});
    return Pick({"range(12)$S", "tensor_slice({[3, 1, 4, 1, 5, 9]})$S",
                 "$D | concatenate($D)",
                 "zip({$D, $D}) | map(fn(x, y) { Sub($E, y) })"});
  }

  std::string Stages() {
    if (depth_ < 4 && draws_.NextBelow(4) == 0) {
      return Pick(
          {" | flat_map(fn(x) { range(FloorMod($E, 4))$S$S })",
           " | interleave(fn(x) { range(FloorMod($E, 5))$S }, $N, $N)",
           " | parallel_interleave(fn(x) { $D }, $N, deterministic=\"true\")",
           " | flat_map(fn(x) { s = $D; s$S | concatenate(s$S) })",
           " | flat_map(fn(x, y) { y$S }, {$D})",
           " | window(3, 2, 1) | flat_map(fn(x) { x$S })"});
    }
    if (draws_.NextBelow(5) == 0) {
      return Pick(
          {" | repeat(4) | $V | batch(8) | unbatch()",
           " | repeat(3) | batch($N) | unbatch() | batch($N) | batch($N) | "
           "unbatch() | unbatch()",
           " | $V | $V | batch(9, true) | map(fn(x) { Sum(x, 0) })",
           " | repeat(3) | $V | $V | batch(8) | unbatch() | batch($N) | "
           "map(fn(x) { Sum(x, 0) })",
           " | map(fn(x) { Range(0, FloorMod($E, 5), 1) }) | unbatch() | "
           "batch($N, true) | unbatch()"});
    }
    return Pick(
        {" | $M", " | $M | $M", " | $M | filter(fn(x) { $P })",
         " | filter(fn(x) { $P }) | filter(fn(x) { $P })",
         " | filter(fn(x, y) { Less(y, $E) }, {$N})",
         " | $M | batch($N) | unbatch()",
         " | $M | batch($N, true) | map(fn(x) { Sum(x, 0) })",
         " | batch($N) | map(fn(x) { Max(x, 0) })",
         " | shuffle($N, $R) | repeat($N)", " | shuffle(5, $R)",
         " | shuffle(3, $R, reshuffle_each_iteration=false) | repeat(2)",
         " | repeat(1) | skip(0) | take(-1) | shard(1, 0)",
         " | take(6) | repeat(2)", " | skip($N)", " | shard(2, 1)",
         " | prefetch($N)", " | ignore_errors()"});
  }

  // Of `x`. One of these fails for some values.
  std::string Expression() {
    if (depth_ > 6) return Pick({"x", "Add(x, $N)"});
    return Pick({"Add(x, $N)", "FloorMod(Mul($E, 3), 11)", "Sub($E, $E)",
                 "Add($E, RandomUniformInt([], 0, 9, seed=$R))",
                 "FloorDiv(20, Sub(x, $N))", "x",
                 "StatelessIf(fn(x: int64[]) { $E }, fn(x: int64[]) { $E }, "
                 "Less(x, 3), {x}, Tout=[int64])"});
  }

  RandomStream draws_;
  const bool all_seeded_;
  int depth_ = 0;
};

// In one pipeline of three, the main graph has a dataset with two consumers.
std::string RandomPipeline(uint64_t seed, bool all_seeded) {
  const std::string text = Writer(seed, all_seeded).Pipeline();
  if (seed % 3 != 0) return text;
  return absl::StrCat("s = ", text,
                      "; zip({s | batch(2), s | map(fn(x) { Neg(x) }), "
                      "s | repeat(2)})");
}

Output WithPassSubset(const Output& graph, RandomStream& draws) {
  proto::Options options;
  for (const grappler::Pass* pass : grappler::OrderedPasses()) {
    proto::PassChoice& choice =
        *options.mutable_optimization_options()->add_passes();
    choice.set_name(pass->name);
    choice.set_enabled(pass->Is(grappler::kKeepsOutput) &&
                       draws.NextBelow(2) == 0);
  }
  return {*Node::Create("OptionsDataset", {graph},
                        {{"serialized_options", options.SerializeAsString()}})};
}

// Elements, and errors by their codes.
std::vector<std::string> Results(const Output& graph,
                                 Pipeline::Options options) {
  static ThreadPool* const pool = new ThreadPool(3);
  options.pool = pool;
  const absl::StatusOr<DatasetPtr> dataset = InstantiateDataset(graph);
  EXPECT_THAT(dataset, IsOk());
  if (!dataset.ok()) return {};
  const auto pipeline = Pipeline::Create(*dataset, options);
  EXPECT_THAT(pipeline, IsOk());
  return pipeline.ok() ? ReadResults(**pipeline, kResultsCompared)
                       : std::vector<std::string>();
}

void ForEachPipeline(bool all_seeded, void (*check)(const Output&, uint64_t)) {
  const char* wanted = std::getenv("HEADRACE_PROPERTY_SEEDS");
  const int count = wanted != nullptr ? std::atoi(wanted) : 100;
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    const std::string text = RandomPipeline(seed, all_seeded);
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", text));
    HR_ASSERT_OK_AND_ASSIGN(const Output graph, ParseGraph(text));
    check(graph, seed);
  }
}

TEST(RandomPipelines, GiveTheSameResultsUnderAnyPassesThatKeepTheOutput) {
  ForEachPipeline(/*all_seeded=*/false, [](const Output& graph, uint64_t seed) {
    HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr dataset,
                            InstantiateDataset(graph));
    HR_ASSERT_OK_AND_ASSIGN(const auto plain,
                            Pipeline::Create(dataset, {.rewrite = false}));
    // Starting from this gives unseeded ops the same draws in every run.
    HR_ASSERT_OK_AND_ASSIGN(const Pipeline::Checkpoint start, plain->Save());
    const std::vector<std::string> expected =
        ReadResults(*plain, kResultsCompared);
    EXPECT_EQ(Results(graph, {.checkpoint = &start}), expected);
    RandomStream draws(seed);
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(Results(WithPassSubset(graph, draws), {.checkpoint = &start}),
                expected)
          << "subset " << i;
    }
  });
}

TEST(RandomPipelines, GiveTheSameResultsAfterStoringOrPrinting) {
  ForEachPipeline(/*all_seeded=*/true, [](const Output& graph, uint64_t seed) {
    const std::vector<std::string> expected =
        Results(graph, {.rewrite = false});
    grappler::OptimizerConfig config;
    for (const grappler::Pass* pass : grappler::OrderedPasses()) {
      if (pass->Is(grappler::kOnByDefault)) {
        config.optimizers.push_back(pass->name);
      }
    }
    HR_ASSERT_OK_AND_ASSIGN(const grappler::Optimized optimized,
                            grappler::Optimize(graph, config));
    for (const Output& form : {graph, optimized.graph}) {
      const auto encoding =
          seed % 8 == 0 ? GraphEncoding::kProtoText : GraphEncoding::kBinary;
      HR_ASSERT_OK_AND_ASSIGN(const std::string bytes,
                              ExportGraph(form, encoding));
      HR_ASSERT_OK_AND_ASSIGN(const Output loaded,
                              ImportGraph(bytes, encoding));
      EXPECT_EQ(Results(loaded, {}), expected);
      EXPECT_EQ(HashNode(loaded).value(), HashNode(form).value());

      const std::string text = PrintGraph(form, {.multiline = seed % 2 == 0});
      SCOPED_TRACE(text);
      HR_ASSERT_OK_AND_ASSIGN(const Output parsed, ParseGraph(text));
      EXPECT_EQ(Results(parsed, {}), expected);
      EXPECT_EQ(OutputKey(parsed).value(), OutputKey(form).value());
    }
  });
}

}  // namespace
}  // namespace headrace
