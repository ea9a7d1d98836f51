// Everything needed to write a pass:
//
//   absl::StatusOr<Output> DropSingleRepeat(const NodePtr& node, Rewriter&) {
//     const bool once =
//         IsOp(*node, ops::kRepeat) && ConstantArgument(*node, "count") == 1;
//     return once ? node->input(0) : Output();
//   }
//
//   HR_REGISTER_PASS({.name = "drop_single_repeat",
//                     .run = EachNode<DropSingleRepeat>,
//                     .traits = kKeepsOutput | kOnByDefault,
//                     .after = "noop_elimination"});
//
// The library that holds the statement needs `alwayslink`.

#ifndef HEADRACE_GRAPPLER_OPTIMIZERS_DATA_PASS_H_
#define HEADRACE_GRAPPLER_OPTIMIZERS_DATA_PASS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"

namespace headrace::grappler {

using Deadline = std::chrono::steady_clock::time_point;
using PassSettings = std::map<std::string, std::string, std::less<>>;

// The DatasetBase::Shelf of the dataset that a node was made from, or null.
using ShelfFinder = std::function<Variant(const Node&)>;

// What one pass did, over the main graph and all functions.
struct PassReport {
  std::string name;
  int64_t nanos = 0;
  int64_t changes = 0;
  // If asked for: each change, and each near miss with its reason.
  std::vector<std::string> notes;
};

// What a pass sees of the main graph, or of one function.
class Rewriter {
 public:
  struct Environment {
    const PassSettings* settings;
    Deadline deadline;
    bool take_notes;
    PassReport* report;
    // Whether map_parallelization is to run on this graph.
    bool parallelizes_maps;
    // Whether anything in it reads a dataset by index. Sweeps then leave alone
    // the stages that it reads, but for those that are kOneToOne.
    bool reads_by_index = false;
    const ShelfFinder* shelf_of = nullptr;
  };

  Rewriter(MutableGraphView& graph, const Environment& environment)
      : graph_(graph), environment_(environment) {}

  const MutableGraphView& graph() const { return graph_; }

  // MutableGraphView::Sweep, counting the changes and minding the deadline.
  absl::Status Sweep(MutableGraphView::Visitor visit);
  // The same, with the stages that are read by index. It is for a change that
  // must be made, and that keeps their random access.
  absl::Status SweepAll(MutableGraphView::Visitor visit);
  // Makes `result` the result of the main graph.
  absl::Status SetResult(absl::StatusOr<Output> result);

  // Notes why `node` stays although it looks like a match. A visitor returns
  // the result, which is empty.
  Output Decline(const Node& node, std::string_view reason);
  // Whether `node` has no other use than by its one consumer, and so may be
  // fused into it. Notes it if not.
  bool CanAbsorb(const Node& node);

  // Whether a later pass makes the maps without side effects parallel, so that
  // it is better to keep side effects out of them.
  bool parallelizes_maps() const { return environment_.parallelizes_maps; }

  Variant ShelfOf(const Node& node) const {
    const ShelfFinder* find = environment_.shelf_of;
    return find != nullptr && *find != nullptr ? (*find)(node) : nullptr;
  }

  // The pass's setting `key`. One without a fallback is required.
  absl::StatusOr<int64_t> IntSetting(
      std::string_view key, int64_t min,
      std::optional<int64_t> fallback = std::nullopt) const;
  std::optional<std::string_view> Setting(std::string_view key) const;

  absl::Status CheckDeadline() const;

 private:
  MutableGraphView& graph_;
  const Environment environment_;
};

using PassTraits = uint32_t;
enum PassTrait : PassTraits {
  // Never changes elements, order, errors or batch boundaries.
  kKeepsOutput = 1 << 0,
  kOnByDefault = 1 << 1,
  // Does nothing with the setting `autotune:false`.
  kNeedsAutotune = 1 << 2,
  // Is not run on functions.
  kMainGraphOnly = 1 << 3,
  // Makes stages that stand for several, and so cannot go on from every state
  // that
  // those may have. A pipeline that is restored to such a one runs without it.
  kShapesState = 1 << 4,
};

struct Pass {
  std::string name;
  // Aborted means that the pass does not apply: its edits are dropped, and the
  // other passes go on.
  absl::Status (*run)(Rewriter&) = nullptr;
  PassTraits traits = 0;
  // The keys of its settings, besides `autotune`, which all accept.
  std::vector<std::string> settings = {};
  // For a pass of another project: the one that it follows. By default it runs
  // after all of ours that rewrite.
  std::string after = {};

  bool Is(PassTraits wanted) const { return (traits & wanted) != 0; }
};

// A Pass::run that is one sweep.
template <absl::StatusOr<Output> (*kVisit)(const NodePtr&, Rewriter&)>
absl::Status EachNode(Rewriter& rewriter) {
  return rewriter.Sweep(
      [&](const NodePtr& node) { return kVisit(node, rewriter); });
}

// As for ops, registration happens before any pipeline runs, and a repeated
// name ends the process.
bool RegisterPass(Pass pass);
// By name. See meta_optimizer.h for the order in which they run.
const std::map<std::string, Pass, std::less<>>& RegisteredPasses();

#define HR_REGISTER_PASS(...)                                           \
  [[maybe_unused]] static const bool HR_CONCAT(hr_pass_, __COUNTER__) = \
      ::headrace::grappler::RegisterPass(__VA_ARGS__)

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIMIZERS_DATA_PASS_H_
