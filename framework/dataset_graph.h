// From datasets to graphs and back.

#ifndef HEADRACE_FRAMEWORK_DATASET_GRAPH_H_
#define HEADRACE_FRAMEWORK_DATASET_GRAPH_H_

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/node.h"

namespace headrace {

// A graph that computes `value`. A dataset becomes the node of its op, on the
// graphs of its inputs; anything else is a constant. No data is copied.
Output ValueToGraph(const Tensor& value);

// The same for use within a function. There a stage that NeedsKeys stays a
// constant, so that each pipeline finds it and gives it its keys.
Output ValueToFunctionGraph(const Tensor& value);

// Whether it is a memory cache of random elements.
bool KeepsDraws(const DatasetBase& stage);

// Runs a graph that has no parameters.
absl::StatusOr<Tensor> EvaluateGraph(const Output& graph);
absl::StatusOr<DatasetPtr> InstantiateDataset(const Output& graph);

// A stage of an op whose only argument is `input`.
absl::StatusOr<DatasetPtr> StageAfter(DatasetPtr input, std::string_view op,
                                      AttrMap attrs);

// The one walk over datasets. It gives `roots` and every dataset within them,
// each once and after those within it: inputs, captures, datasets in tensors
// and datasets that functions hold. It does not recurse.
std::vector<DatasetPtr> DatasetsWithin(absl::Span<const DatasetPtr> roots);

// The same, but it leaves out what functions hold, and goes on to a dataset's
// arguments only where `enter` says so.
std::vector<DatasetPtr> ArgumentsWithin(
    absl::Span<const DatasetPtr> roots,
    absl::FunctionRef<bool(const DatasetBase&)> enter);

// A graph for `value`, given one for each dataset in it.
Output GraphOfDatasets(const Tensor& value,
                       absl::FunctionRef<Output(const DatasetBase&)> graph_of);

// The node's attributes, without those below that belong to one pipeline.
AttrMap WrittenAttrs(const Node& node);

// The attribute that holds StageKey::iteration. The entropy is in kSiteAttr. A
// pass that replaces a random stage gives the new node both.
inline constexpr std::string_view kIterationAttr = "_iteration";

// On a repeat whose passes cannot be counted beforehand: those after its first
// are keyed by their position instead.
inline constexpr std::string_view kScatteredAttr = "_scattered";

// On a finite repeat that counts one pass more than it makes. TensorFlow's does
// so, unless it is fused with a shuffle.
inline constexpr std::string_view kSparePassAttr = "_spare_pass";

// [offset, stride]: the stage's draws for its input's result i are those of
// position offset + i * stride. It goes with the two above.
inline constexpr std::string_view kNumberingAttr = "_numbering";

// On a memory cache of random elements: the encoded keys that decide them.
inline constexpr std::string_view kDrawsAttr = "_draws";

// On the node of a dataset that NeedsKeys, so that a function which is stored
// and loaded can hold it as a constant again.
inline constexpr std::string_view kHeldAttr = "_held";

// Gives one node the trait kSeparable, where that depends on its functions or,
// as for a cache, on who else uses it.
inline constexpr std::string_view kSeparableAttr = "_separable";

// Makes a fused op do its work on its consumer's thread, like those it
// replaced.
inline constexpr std::string_view kSynchronousAttr = "_synchronous";

// On a filter: how many more filters it stands for.
inline constexpr std::string_view kFusedFiltersAttr = "_fused_filters";

// The name of the map within a fused op, under which reports show its work.
inline constexpr std::string_view kMapNameAttr = "_map_name";

// On the last of the stages that were one op in a stored graph of format 1: a
// list of the flags that were set and that the stages do not show, and then
// that op's name.
inline constexpr std::string_view kWasFusedAttr = "_was_fused";

// On an interleave whose blocks were as long as its cycle in format 1.
inline constexpr std::string_view kHadLongBlocksAttr = "_had_long_blocks";

// Whether an attribute that no op declares is part of a stored graph.
bool IsStoredAttr(std::string_view name);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_DATASET_GRAPH_H_
