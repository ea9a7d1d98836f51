#include "headrace/kernels/data/runtime/stages.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/random.h"

namespace headrace {

std::vector<DatasetPtr> PartsOf(const DatasetBase& dataset) {
  std::vector<DatasetPtr> parts;
  for (const Tensor& argument : dataset.arguments()) {
    std::ranges::move(DatasetsIn(argument), std::back_inserter(parts));
  }
  std::ranges::move(DatasetsHeldBy(dataset.node()), std::back_inserter(parts));
  return parts;
}

std::vector<Stage> StagesOf(const DatasetPtr& dataset) {
  std::vector<Stage> stages;
  // What a stage contributes to the identities of those after it.
  absl::flat_hash_map<const DatasetBase*, uint64_t> chains;
  absl::flat_hash_map<uint64_t, uint64_t> twins;
  for (DatasetPtr& stage : DatasetsWithin({dataset})) {
    const OpDef& op = stage->node().op();
    uint64_t chain =
        DrawKind(op.sequential_op.empty() ? op.name : op.sequential_op);
    for (const DatasetPtr& part : PartsOf(*stage)) {
      chain = MixKeys(chain, chains.at(part.get()));
    }
    const uint64_t id = MixKeys(chain, twins[chain]++);
    if (op.Is(kPassThrough)) chain = chains.at(&stage->input());
    chains[stage.get()] = chain;
    stages.push_back({std::move(stage), id});
  }
  return stages;
}

}  // namespace headrace
