// Gives each random stage of a new pipeline its key, and stamps it on the
// graph.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_KEYS_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_KEYS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/lineage.h"

namespace headrace {

// Whose a key is.
struct KeyOwner {
  std::string branch;  // See mixtures.h.
  const Lineage* lineage = nullptr;
};

struct KeyedGraph {
  Output graph;
  PipelineKeys keys;
  std::vector<KeyOwner> owners;  // One for each key.
  // The dataset that each node of a stage without draws was made from.
  absl::flat_hash_map<NodePtr, const DatasetBase*> datasets = {};
  std::vector<PendingEpoch> epochs = {};
};

// The graph of a new iterator, which takes its keys from the datasets'
// lineages. It fails if several hosts would not agree on an order that they
// divide.
absl::StatusOr<KeyedGraph> GraphForIterator(const DatasetPtr& dataset);

// The graph of the dataset's first iterator. It does not count as one.
absl::StatusOr<KeyedGraph> GraphForPeeking(const DatasetPtr& dataset);

// The graph of an earlier iterator. It fails if the keys do not fit.
absl::StatusOr<KeyedGraph> GraphWithKeys(const DatasetPtr& dataset,
                                         absl::Span<const StageKey> keys);

// Where a key is needed. A stage needs one for each cache and each source of a
// mixture that it feeds and each function that holds it, besides one for all
// other uses.
struct KeyPlace {
  const DatasetBase& stage;
  absl::Span<const DatasetBase* const> caches;  // The nearest is last.
  bool is_held;
};
absl::StatusOr<KeyedGraph> GraphWithKeys(
    const DatasetPtr& dataset,
    absl::FunctionRef<absl::StatusOr<StageKey>(const KeyPlace&)> key_at);

// What later iterators of the dataset will draw from, for a checkpoint: a state
// for each of these stages.
std::vector<DatasetPtr> StagesWithLineage(const DatasetPtr& dataset);
std::vector<Lineage::State> SaveLineages(const DatasetPtr& dataset);
void RestoreLineages(const DatasetPtr& dataset,
                     absl::Span<const Lineage::State> states);

// Each of the dataset's ChosenSeeds, with what a checkpoint has put in its
// place or else itself.
std::vector<std::pair<int64_t, int64_t>> WrittenAndRestoredSeeds(
    const DatasetPtr& dataset);

// All that decides the dataset's fixed shuffles and that the user did not give.
std::vector<int64_t> SeedsOfFixedOrders(const DatasetPtr& dataset);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_KEYS_H_
