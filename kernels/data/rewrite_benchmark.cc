// How the cost of handling a graph grows with its size.

#include <string>
#include <string_view>

#include "benchmark/benchmark.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/rewrite_utils.h"

namespace headrace {
namespace {

// Each default pass but the JPEG one finds work in these.
constexpr std::string_view kStages[] = {
    "shuffle(8, 1)",
    "repeat(2)",
    "map(fn(x) { Add(Mul(x, 3), 1) })",
    "map(fn(x) { FloorMod(x, 1000) })",
    "filter(fn(x) { Greater(x, 2) })",
    "filter(fn(x) { Less(x, 900) })",
    "skip(0)",
    "flat_map(fn(x) { range(x) | take(-1) })",
    "map(fn(x) { Abs(x) })",
    "batch(4)",
    "unbatch()",
};

// A chain of as many dataset ops as the benchmark's argument says.
std::string Text(const benchmark::State& state) {
  std::string text = "range(100)";
  for (int64_t i = 0; i + 1 < state.range(0); ++i) {
    absl::StrAppend(&text, " | ", kStages[i % std::size(kStages)]);
  }
  return text;
}

Output Graph(const benchmark::State& state) {
  return ParseGraph(Text(state)).value();
}

template <typename Work>
void Measure(benchmark::State& state, Work work) {
  for (auto _ : state) benchmark::DoNotOptimize(work());
  state.SetComplexityN(state.range(0));
}

// From a dataset to a dataset, with the default passes.
void Rewrite(benchmark::State& state) {
  const DatasetPtr dataset = InstantiateDataset(Graph(state)).value();
  Measure(state, [&] {
    return RewriteDataset(dataset, ConfigFromOptions({})).value();
  });
}

void Fingerprint(benchmark::State& state) {
  Measure(state, [graph = Graph(state)] { return HashNode(graph).value(); });
}

void Key(benchmark::State& state) {
  Measure(state, [graph = Graph(state)] { return OutputKey(graph).value(); });
}

void Export(benchmark::State& state) {
  Measure(state, [graph = Graph(state)] { return ExportGraph(graph).value(); });
}

void Import(benchmark::State& state) {
  const std::string bytes = ExportGraph(Graph(state)).value();
  Measure(state, [&] { return ImportGraph(bytes).value(); });
}

void Print(benchmark::State& state) {
  Measure(state, [graph = Graph(state)] { return PrintGraph(graph); });
}

void Parse(benchmark::State& state) {
  Measure(state, [text = Text(state)] { return ParseGraph(text).value(); });
}

#define HR_GRAPH_BENCHMARK(name)      \
  BENCHMARK(name)                     \
      ->Arg(20)                       \
      ->RangeMultiplier(10)           \
      ->Range(100, 10'000)            \
      ->Unit(benchmark::kMillisecond) \
      ->Complexity(benchmark::oN)

HR_GRAPH_BENCHMARK(Rewrite);
HR_GRAPH_BENCHMARK(Fingerprint);
HR_GRAPH_BENCHMARK(Key);
HR_GRAPH_BENCHMARK(Export);
HR_GRAPH_BENCHMARK(Import);
HR_GRAPH_BENCHMARK(Print);
HR_GRAPH_BENCHMARK(Parse);

}  // namespace
}  // namespace headrace
