// Two passes that choose which tuner sets the AUTOTUNE parameters.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> LeaveToModel(const NodePtr& node, Rewriter&) {
  if (!IsOp(*node, ops::kPrefetch) || !node->attr("legacy_autotune").b()) {
    return Output();
  }
  return WithAttr(*node, "legacy_autotune", false);
}

HR_REGISTER_PASS({.name = "disable_prefetch_legacy_autotune",
                  .run = EachNode<LeaveToModel>,
                  .traits = kKeepsOutput | kOnByDefault | kNeedsAutotune});

absl::StatusOr<Output> UseGradientDescent(const NodePtr& node, Rewriter&) {
  constexpr int kHillClimb = 0;
  constexpr int kGradientDescent = 1;
  if (!IsOp(*node, ops::kModel) || node->attr("algorithm").i() != kHillClimb) {
    return Output();
  }
  return WithAttr(*node, "algorithm", kGradientDescent);
}

HR_REGISTER_PASS({.name = "enable_gradient_descent",
                  .run = EachNode<UseGradientDescent>,
                  .traits = kKeepsOutput | kNeedsAutotune | kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
