// Makes the output the same on every run, whatever the stages ask for: all keep
// their order, and if anything changes state then nothing runs ahead or at
// once. Random ops need no care, since they have no state here.

#include <algorithm>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::Status MakeDeterministic(Rewriter& rewriter) {
  const bool stateful = std::ranges::any_of(
      rewriter.graph().nodes(),
      [](const NodePtr& node) { return ChangesState(*node); });
  const auto fix = [&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (stateful) {
      HR_ASSIGN_OR_RETURN(Output sequential, MakeSequential(*node));
      if (sequential.node != nullptr) return sequential;
    }
    const AttrValue* deterministic = node->attrs().Find("deterministic");
    if (!node->Is(kDataset) || deterministic == nullptr ||
        *deterministic == "true") {
      return Output();
    }
    return WithAttr(*node, "deterministic", "true");
  };
  // State anywhere concerns every function, so this pass enters them itself.
  const Output before = rewriter.graph().results()[0];
  HR_ASSIGN_OR_RETURN(Output after, SweepRecursively(before, fix));
  return after == before ? absl::OkStatus()
                         : rewriter.SetResult(std::move(after));
}

HR_REGISTER_PASS({.name = "make_deterministic",
                  .run = MakeDeterministic,
                  .traits = kKeepsOutput | kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
