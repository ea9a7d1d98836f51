// Lets the parallel stages that have no preference yield results out of order.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> Loosen(const NodePtr& node, Rewriter& rewriter) {
  const AttrValue* deterministic = node->attrs().Find("deterministic");
  if (!node->Is(kDataset) || deterministic == nullptr || IsUnordered(*node)) {
    return Output();
  }
  if (*deterministic == "true") {
    return rewriter.Decline(*node, "it is marked deterministic");
  }
  return WithAttr(*node, "deterministic", "false");
}

HR_REGISTER_PASS({.name = "make_sloppy", .run = EachNode<Loosen>});

}  // namespace
}  // namespace headrace::grappler
