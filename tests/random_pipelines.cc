#include "headrace/tests/random_pipelines.h"

#include <cstdlib>
#include <string>
#include <string_view>

#include "headrace/framework/proto/dataset_options.pb.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"

namespace headrace {
namespace {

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
        return Pick(
            {"map(fn(x) { $W })", "parallel_map(fn(x) { $W })",
             "map(fn(x) { Assert(NotEqual($W, $N), {x}); $W })",
             "filter(fn(x) { NotEqual(FloorMod($W, 4), 1) })",
             "map(fn(x) { Add($W, RandomUniformInt([], 0, 9, seed=$R)) })",
             "map(fn(x) { Neg(Sub(Mul(Neg(x), 3), Neg($W))) })",
             "map(fn(x) { AsString($W) }) | "
             "parallel_map(fn(t) { StringToNumber(t, out_type=int64) })",
             "map(fn(x) { Sum(Pack({$W, $W, 1}), 0) })",
             "map(fn(x) { $X; Add(x, e:1) })"});
      case 'X':  // Parses an Example, and leaves a feature unused.
        return Expand(
            R"(e = ParseExampleV2(GatherV2(["", "



a
", "",)"
            R"( "



b
", "text"], FloorMod(x, Add($N, 1)), 0),)"
            R"( string([], [0]), string([], [0]), ["a", "b"], string([], [0]), {1, 2},)"
            R"( num_sparse=0, sparse_types=[], dense_shapes=[[], []],)"
            R"( ragged_value_types=[], ragged_split_types=[]))");
      case 'W':
        return Pick({"Add(x, $N)", "FloorMod(Mul(x, 3), 11)", "Sub($W, x)",
                     "FloorDiv(20, Sub(x, $N))"});
      case 'P':
        return Expand("NotEqual(FloorMod($E, 4), 1)");
      case 'E':
        return Expression();
      case 'B':
        return Pick({"false", "true"});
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
           " | window(3, 2, 1) | flat_map(fn(x) { x$S })",
           " | window(3, $N, $N, $B) | flat_map(fn(x) { x | batch(3, $B) }) | "
           "unbatch()"});
    }
    if (draws_.NextBelow(3) == 0) {
      return Pick(
          {" | repeat(3) | $V | $V | $V",
           " | map(fn(x) { Neg(x) }) | skip($N) | map(fn(x) { Neg(x) }) | "
           "shard(2, 1) | take(9)",
           " | repeat(3) | $V | map(fn(x) { Neg(Range(0, FloorMod($W, 4), 1)) "
           "}) | "
           "padded_batch(8, {[-1]}, {7}, $B) | unbatch() | unbatch()",
           " | repeat(4) | $V | batch(8) | unbatch()",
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
         " | prefetch($N)", " | ignore_errors()",
         " | cache(\"\") | shuffle($N, $R) | repeat(2)"});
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

}  // namespace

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

}  // namespace headrace
