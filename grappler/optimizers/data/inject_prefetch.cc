// Ends the pipeline in a prefetch, so that it works while its consumer does.
// The whole pipeline still runs in its own order, so callbacks see no
// difference.

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool AddsNoWork(const Node& node) {
  return !node.op().Is(kAsync) &&
         ((node.op().Is(kPassThrough) && node.op().Is(kOneToOne)) ||
          IsOp(node, "IgnoreErrorsDataset"));
}

absl::Status Inject(Rewriter& rewriter) {
  const Output result = rewriter.graph().results()[0];
  const Node* last = result.node.get();
  while (AddsNoWork(*last)) last = last->input(0).node.get();
  if (!last->op().Is(kBuffers)) return rewriter.SetResult(AutoPrefetch(result));
  rewriter.Decline(*last, "it works ahead already");
  return absl::OkStatus();
}

HR_REGISTER_PASS({.name = "inject_prefetch",
                  .run = Inject,
                  .traits = kKeepsOutput | kOnByDefault | kNeedsAutotune |
                            kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
