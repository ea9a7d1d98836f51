#include "headrace/grappler/options.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace::grappler {
namespace {

// The Options nodes, each before those that it overrides. This follows the
// graph's edges, so the order in which its nodes were made does not matter.
std::vector<const Node*> OptionsByRank(const Output& dataset) {
  std::vector<const Node*> found;
  absl::flat_hash_set<const Node*> seen;
  for (std::vector<const Node*> stack = {dataset.node.get()}; !stack.empty();) {
    const Node* node = stack.back();
    stack.pop_back();
    if (!seen.insert(node).second) continue;
    if (IsOp(*node, ops::kOptions)) found.push_back(node);
    if (IsOp(*node, ops::kIdentity)) stack.push_back(node->input(0).node.get());
    for (const Output& input : InputDatasets(*node)) {
      stack.push_back(input.node.get());
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<proto::Options> OptionsOf(const Output& dataset) {
  proto::Options options;
  const std::vector<const Node*> nodes = OptionsByRank(dataset);
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node* node = *at;
    if (!options.MergeFromString(node->attr("serialized_options").s())) {
      return InvalidArgument(node->Describe(), ": the options are damaged");
    }
  }
  return options;
}

}  // namespace headrace::grappler
