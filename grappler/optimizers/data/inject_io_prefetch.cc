// Puts a prefetch behind the first parallel stage after a file reader, to ride
// out slow reads.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool ReadsFiles(const Node& node) {
  return node.Is(kExternal) && AnyNodeWithin(node, [](const Node& inner) {
           return inner.op().Is(kReader);
         });
}

absl::Status Inject(Rewriter& rewriter) {
  const MutableGraphView& graph = rewriter.graph();
  // The nodes whose next asynchronous stage is a prefetch.
  absl::flat_hash_set<const Node*> buffered;
  for (auto at = graph.nodes().rbegin(); at != graph.nodes().rend(); ++at) {
    const Node& node = **at;
    if (IsOp(node, ops::kPrefetch) ||
        (!node.op().Is(kAsync) && buffered.contains(&node))) {
      for (const Output& input : node.inputs())
        buffered.insert(input.node.get());
    }
  }
  // The nodes that wait for files on their consumer's thread.
  absl::flat_hash_set<const Node*> waiting;
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const Node& original = graph.visited_original();
    const bool reads = ReadsFiles(original);
    const bool input_waits =
        std::ranges::any_of(original.inputs(), [&](const Output& input) {
          return waiting.contains(input.node.get());
        });
    const OpDef& op = original.op();
    if (!op.Is(kAsync)) {
      if (reads || input_waits) waiting.insert(&original);
      return Output();
    }
    if (!(op.Is(kInterleaves) && reads) && !(op.Is(kMaps) && input_waits)) {
      return Output();
    }
    if (buffered.contains(&original)) {
      return rewriter.Decline(*node, "a prefetch follows it already");
    }
    return AutoPrefetch({node});
  });
}

HR_REGISTER_PASS({.name = "inject_io_prefetch",
                  .run = Inject,
                  .traits = kKeepsOutput | kNeedsAutotune | kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
