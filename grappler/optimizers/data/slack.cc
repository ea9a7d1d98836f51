// Sets `slack_period` on the last prefetch of each branch, looking back only
// through stages that keep the pace of their input.

#include "absl/container/flat_hash_set.h"
#include "absl/log/absl_log.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::Status AddSlack(Rewriter& rewriter) {
  HR_ASSIGN_OR_RETURN(const int64_t period,
                      rewriter.IntSetting("slack_period", 1));
  absl::flat_hash_set<const Node*> reached = {
      rewriter.graph().results()[0].node.get()};
  const absl::Span<const NodePtr> nodes = rewriter.graph().nodes();
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node& node = **at;
    if (!reached.contains(&node) || IsOp(node, ops::kPrefetch)) continue;
    if (!node.op().Is(kMaps | kPassThrough | kRearranges)) {
      ABSL_LOG(WARNING) << "slack has no effect, since no prefetch follows "
                        << node.Describe();
      rewriter.Decline(node, "no prefetch follows it");
      continue;
    }
    for (const Output& input : InputDatasets(node))
      reached.insert(input.node.get());
  }
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!IsOp(*node, ops::kPrefetch) ||
        !reached.contains(&rewriter.graph().visited_original())) {
      return Output();
    }
    return WithAttr(*node, "slack_period", period);
  });
}

HR_REGISTER_PASS({.name = "slack",
                  .run = AddSlack,
                  .traits = kKeepsOutput | kMainGraphOnly,
                  .settings = {"slack_period"}});

}  // namespace
}  // namespace headrace::grappler
