#include "headrace/framework/dataset_graph.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/function.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/seeds.h"

namespace headrace {
namespace {

// A pipeline may be thousands of datasets deep. Checkpoints list their keys in
// this order, so it may never change.
std::vector<DatasetPtr> Walk(absl::Span<const DatasetPtr> roots,
                             absl::FunctionRef<bool(const DatasetBase&)> enter,
                             bool into_functions) {
  std::vector<DatasetPtr> sorted;
  absl::flat_hash_set<const DatasetBase*> done;
  std::vector<DatasetPtr> stack(roots.begin(), roots.end());
  const auto push_missing = [&](std::vector<DatasetPtr> datasets) {
    for (DatasetPtr& dataset : datasets) {
      if (!done.contains(dataset.get())) stack.push_back(std::move(dataset));
    }
  };
  while (!stack.empty()) {
    const DatasetBase& dataset = *stack.back();
    const size_t size = stack.size();
    if (!done.contains(&dataset)) {
      if (into_functions) push_missing(DatasetsHeldBy(dataset.node()));
      if (enter(dataset)) {
        for (const Tensor& argument : dataset.arguments()) {
          push_missing(DatasetsIn(argument));
        }
      }
      if (stack.size() > size) continue;
      done.insert(&dataset);
      sorted.push_back(stack.back());
    }
    stack.pop_back();
  }
  return sorted;
}

bool Always(const DatasetBase&) { return true; }

// The datasets that it does not `enter` stay constants.
Output Expand(const Tensor& value,
              absl::FunctionRef<bool(const DatasetBase&)> enter) {
  absl::flat_hash_map<const DatasetBase*, Output> graphs;
  const auto graph_of = [&](const DatasetBase& dataset) {
    return graphs.at(&dataset);
  };
  for (const DatasetPtr& dataset : ArgumentsWithin(DatasetsIn(value), enter)) {
    if (!enter(*dataset)) {
      graphs[dataset.get()] = Node::Constant(DatasetBase::ToTensor(dataset));
      continue;
    }
    std::vector<Output> inputs;
    for (const Tensor& argument : dataset->arguments()) {
      inputs.push_back(GraphOfDatasets(argument, graph_of));
    }
    AttrMap attrs = WrittenAttrs(dataset->node());
    if (std::string lasting = dataset->lineage().Lasting(); !lasting.empty()) {
      attrs.Set(kLineageAttr, std::move(lasting));
    }
    if (dataset->NeedsKeys()) attrs.Set(kHeldAttr, true);
    graphs[dataset.get()] = {
        dataset->node().CopyWith(std::move(inputs), std::move(attrs))};
  }
  return GraphOfDatasets(value, graph_of);
}

}  // namespace

std::vector<DatasetPtr> DatasetsWithin(absl::Span<const DatasetPtr> roots) {
  return Walk(roots, Always, /*into_functions=*/true);
}

std::vector<DatasetPtr> ArgumentsWithin(
    absl::Span<const DatasetPtr> roots,
    absl::FunctionRef<bool(const DatasetBase&)> enter) {
  return Walk(roots, enter, /*into_functions=*/false);
}

Output GraphOfDatasets(const Tensor& value,
                       absl::FunctionRef<Output(const DatasetBase&)> graph_of) {
  std::vector<Output> items;
  for (const DatasetPtr& dataset : DatasetsIn(value)) {
    items.push_back(graph_of(*dataset));
  }
  if (items.empty()) return Node::Constant(value);
  if (value.rank() == 0) return items[0];
  absl::StatusOr<NodePtr> packed = Node::Create("Pack", items);
  if (packed.ok() && value.rank() > 1) {
    const Tensor shape = Tensor::Vector<int64_t>(value.shape().dims());
    packed = Node::Create("Reshape", {{*packed}, Node::Constant(shape)});
  }
  return packed.ok() ? Output{*packed} : Node::Constant(value);
}

AttrMap WrittenAttrs(const Node& node) {
  AttrMap attrs = node.attrs();
  for (const std::string_view name :
       {kSiteAttr, kIterationAttr, kScatteredAttr, kSparePassAttr,
        kNumberingAttr, kDrawsAttr, kLineageAttr}) {
    attrs.Erase(name);
  }
  return attrs;
}

bool IsStoredAttr(std::string_view name) {
  static constexpr std::string_view kNames[] = {
      kEntropyAttr,     kHeldAttr,     kKindAttr,
      kLineageAttr,     kOwnSeedsAttr, kSeparableAttr,
      kSynchronousAttr, kWasFusedAttr, kHadLongBlocksAttr};
  return std::ranges::count(kNames, name) > 0;
}

bool KeepsDraws(const DatasetBase& stage) {
  return stage.IsMemoryCache() && stage.Involves(kRandom);
}

Output ValueToGraph(const Tensor& value) { return Expand(value, Always); }

Output ValueToFunctionGraph(const Tensor& value) {
  return Expand(value,
                [](const DatasetBase& stage) { return !stage.NeedsKeys(); });
}

absl::StatusOr<Tensor> EvaluateGraph(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const FunctionPtr function,
                      Function::Create({.name = "main", .results = {graph}}));
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> results, CallFunction(*function, {}));
  return std::move(results[0]);
}

absl::StatusOr<DatasetPtr> InstantiateDataset(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const Tensor value, EvaluateGraph(graph));
  return DatasetBase::FromTensor(value);
}

absl::StatusOr<DatasetPtr> StageAfter(DatasetPtr input, std::string_view op,
                                      AttrMap attrs) {
  const Output value = Node::Constant(DatasetBase::ToTensor(std::move(input)));
  HR_ASSIGN_OR_RETURN(NodePtr node,
                      Node::Create(op, {value}, std::move(attrs)));
  return InstantiateDataset({std::move(node)});
}

}  // namespace headrace
