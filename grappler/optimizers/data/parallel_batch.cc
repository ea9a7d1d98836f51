// Lets batching stages split large copies over threads.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> Split(const NodePtr& node, Rewriter&) {
  const AttrValue* parallel = node->attrs().Find("parallel_copy");
  // An asynchronous batch copies in parallel as it is.
  if (!node->Is(kDataset) || node->op().Is(kAsync) || parallel == nullptr ||
      parallel->b()) {
    return Output();
  }
  return WithAttr(*node, "parallel_copy", true);
}

HR_REGISTER_PASS({.name = "parallel_batch",
                  .run = EachNode<Split>,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace
}  // namespace headrace::grappler
