#include "headrace/grappler/options.h"

#include "headrace/framework/errors.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace::grappler {

absl::StatusOr<proto::Options> OptionsOf(const Output& dataset) {
  proto::Options options;
  for (const NodePtr& node : SortedNodes({dataset.node})) {
    if (IsOp(*node, ops::kOptions) &&
        !options.MergeFromString(node->attr("serialized_options").s())) {
      return InvalidArgument(node->Describe(), ": the options are damaged");
    }
  }
  return options;
}

}  // namespace headrace::grappler
