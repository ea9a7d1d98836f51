// From datasets to graphs and back.

#ifndef HEADRACE_FRAMEWORK_DATASET_GRAPH_H_
#define HEADRACE_FRAMEWORK_DATASET_GRAPH_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/node.h"

namespace headrace {

// A graph that computes `value`. A dataset becomes the node of its op, on the
// graphs of its inputs; anything else is a constant. No data is copied.
Output ValueToGraph(const Tensor& value);

// Runs a graph that has no parameters.
absl::StatusOr<Tensor> EvaluateGraph(const Output& graph);
absl::StatusOr<DatasetPtr> InstantiateDataset(const Output& graph);

// What one pipeline's random stages draw from, besides their seeds: an entry
// for each, in the order of the graph as written.
struct StageKey {
  uint64_t entropy;
  int64_t iteration;  // How many iterators its dataset had made before.
};
using PipelineKeys = std::vector<StageKey>;

// The attribute that holds StageKey::iteration. The entropy is in kSiteAttr. A
// pass that replaces a random stage gives the new node both.
inline constexpr std::string_view kIterationAttr = "_iteration";

// [offset, stride]: the stage's draws for its input's result i are those of
// position offset + i * stride. It goes with the two above.
inline constexpr std::string_view kNumberingAttr = "_numbering";

// On a stage that has a `cache` of random elements: a hash of the keys that
// decide them.
inline constexpr std::string_view kDrawsAttr = "_draws";

// Makes a fused op do its work on its consumer's thread, like those it
// replaced.
inline constexpr std::string_view kSynchronousAttr = "_synchronous";

// The name of the map within a fused op, under which reports show its work.
inline constexpr std::string_view kMapNameAttr = "_map_name";

// The graph for a new iterator, with its keys stamped on its random stages. If
// `keys` is empty, this takes new ones from the datasets' lineages and stores
// them there; otherwise it uses those, and fails if their number is wrong.
absl::StatusOr<Output> GraphForIterator(const DatasetPtr& dataset,
                                        PipelineKeys& keys);

// The graph of the dataset's first iterator. It does not count as one.
Output GraphForPeeking(const DatasetPtr& dataset);

// The lineage behind each of a pipeline's keys, in their order.
std::vector<DatasetBase::Lineage*> LineagesOf(const DatasetPtr& dataset);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_DATASET_GRAPH_H_
