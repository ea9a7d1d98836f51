#include "headrace/kernels/data/runtime/split_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"

namespace headrace {
namespace {

bool Reshuffles(const Node& node) {
  return node.op().Is(kShuffles) && !HasFixedDraws(node);
}

bool MayChange(const DatasetBase& stage) {
  return !stage.IsMemoryCache() || stage.lineage().Get().kept.empty();
}

}  // namespace

std::string NoteSelection(const DatasetBase& selection,
                          Lineage::Selection kind) {
  // take(1) is how people look at an element.
  const int64_t count = selection.arguments("count")[0].scalar<int64_t>();
  if (!selection.Involves(kRandom) ||
      count <= (kind == Lineage::kTaken ? 1 : 0)) {
    return "";
  }
  DatasetPtr split = selection.inputs()[0];
  while (split->node().op().Is(kOneToOne | kBatches)) {
    split = DatasetPtr(split->inputs()[0]);
  }
  if (!split->lineage().Note(kind)) return "";
  for (const DatasetPtr& stage : ArgumentsWithin({split}, MayChange)) {
    if (!grappler::AnyNodeWithin(stage->node(), Reshuffles)) continue;
    return absl::StrCat(
        "take() and skip() split a dataset that ", stage->node().Describe(),
        " reshuffles for each iterator, so the parts overlap and examples leak "
        "from one into the other. Shuffle with a seed and "
        "reshuffle_each_iteration=False, or with list_files(shuffle=False), "
        "and reshuffle each part after the split");
  }
  return "";
}

}  // namespace headrace
