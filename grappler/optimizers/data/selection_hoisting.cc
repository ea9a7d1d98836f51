// map(f) | skip(n) becomes skip(n) | map(f), and likewise for take and shard,
// so that f is not called for elements that are dropped. These stages count
// elements and pass errors on, so nothing changes if f cannot fail, has no
// effect and draws nothing. A take also keeps each element's position, and so
// its draws.
//
// The unchecked form is an option. It moves them past any map without side
// effects: errors in dropped elements go unseen, an error in one that is kept
// takes an element's place, and draws differ.

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// Without a bound, a chain in which the two kinds alternate would take
// quadratic time.
constexpr size_t kMaxMapsPassed = 16;

bool CanFail(const Function& function) {
  return std::ranges::any_of(
      LiveNodes(function.results(), function.effects()), [](const Node* node) {
        return !node->Is(kInfallible) && !node->is_constant() &&
               !node->is_parameter();
      });
}

// Why `selection` must stay behind `map`, or nothing.
std::string_view Obstacle(const Node& selection, const Node& map,
                          bool checked) {
  const Function& function = *map.attr("f").function();
  if (function.Is(kSideEffect)) return "the map has side effects";
  if (!checked) return "";
  if (IsUnordered(map)) return "the map is not deterministic";
  if (MayDraw(function) && !IsOp(selection, "TakeDataset")) {
    return "the map would draw other numbers";
  }
  return CanFail(function) ? "the map can fail" : "";
}

// The graph has no record of the maps that this sweep put behind a selection.
bool HasNoOtherUse(const Node& map, Rewriter& rewriter) {
  return rewriter.graph().NumUses(map) == 0 || rewriter.CanAbsorb(map);
}

absl::StatusOr<Output> WithInput(const Node& stage, Output input) {
  Node::Args args = stage.ToArgs();
  args.inputs[0] = std::move(input);
  // They describe the elements that it had before.
  if (Selects(stage)) {
    args.attrs.Erase("output_types");
    args.attrs.Erase("output_shapes");
  }
  HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(std::move(args)));
  return Output{std::move(node)};
}

template <bool kChecked>
absl::StatusOr<Output> Hoist(const NodePtr& selection, Rewriter& rewriter) {
  if (!Selects(*selection)) return Output();
  std::vector<const Node*> maps;  // Last to first.
  for (const Node* map = selection->input(0).node.get();
       (IsOp(*map, ops::kMap) || IsOp(*map, ops::kParallelMap)) &&
       maps.size() < kMaxMapsPassed && HasNoOtherUse(*map, rewriter);
       map = map->input(0).node.get()) {
    if (const std::string_view why = Obstacle(*selection, *map, kChecked);
        !why.empty()) {
      rewriter.Decline(*selection, why);
      break;
    }
    maps.push_back(map);
  }
  if (maps.empty()) return Output();
  HR_ASSIGN_OR_RETURN(Output result,
                      WithInput(*selection, maps.back()->input(0)));
  for (auto map = maps.rbegin(); map != maps.rend(); ++map) {
    HR_ASSIGN_OR_RETURN(result, WithInput(**map, std::move(result)));
  }
  return result;
}

// Both decide which stages later passes can fuse.
HR_REGISTER_PASS({.name = "selection_hoisting",
                  .run = EachNode<Hoist</*kChecked=*/true>>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});
HR_REGISTER_PASS({.name = "unchecked_selection_hoisting",
                  .run = EachNode<Hoist</*kChecked=*/false>>,
                  .traits = kShapesState});

}  // namespace
}  // namespace headrace::grappler
