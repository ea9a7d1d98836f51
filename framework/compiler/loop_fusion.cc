#include "headrace/framework/compiler/loop_fusion.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/broadcast_reader.h"

namespace headrace {
namespace {

// Bounds the tiles that a loop keeps, which should stay in the nearest caches.
constexpr size_t kMaxSteps = 32;

// Whether `part` is sure to broadcast with `whole`, and unless `may_grow`, to
// give that shape.
bool Broadcasts(const TensorShape& part, const TensorShape& whole,
                bool may_grow) {
  if (part.is_scalar()) return true;
  if (!part.has_rank() || !whole.has_rank()) return false;
  if (!may_grow && part.rank() > whole.rank()) return false;
  for (int axis = -std::min(part.rank(), whole.rank()); axis < 0; ++axis) {
    const int64_t size = part.dim(axis);
    if (size != 1 && (size != whole.dim(axis) || size == kUnknownDim) &&
        !(may_grow && whole.dim(axis) == 1)) {
      return false;
    }
  }
  return true;
}

class Fuser {
 public:
  explicit Fuser(absl::FunctionRef<const Node*(const Output&)> producer)
      : producer_(producer) {}

  LoopFusion Run(absl::Span<const Node* const> nodes,
                 absl::Span<const Output> results,
                 absl::FunctionRef<bool(const Node&)> may_fuse) && {
    for (const Node* node : nodes) {
      if (may_fuse(*node)) Examine(*node);
    }
    for (const Output& result : results) NoteReader(result, nullptr);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
      Place(**node);

    LoopFusion fusion;
    for (auto& [last, members] : members_) {
      const absl::Span<const Output> operands = OperandsOf(*last);
      // By itself, an op gains only by keeping the tile of a constant.
      if (members.size() == 1 &&
          std::ranges::count(operands, nullptr, &Output::constant) ==
              std::ssize(operands)) {
        continue;
      }
      fusion.put_off.insert(members.begin() + 1, members.end());
      std::ranges::reverse(members);
      fusion.loops[last] = Assemble(members);
    }
    return fusion;
  }

 private:
  using Key = std::pair<const Node*, int>;

  struct Candidate {
    ElementwiseLoop loop;
    bool may_fail = false;  // Its operands might not broadcast.
    Key shaped_like;        // The first value that is sure to have its shape.
    // The last node of the loop that has all of its readers so far, or null.
    std::optional<const Node*> read_by = {};
  };

  Key KeyOf(const Output& value) const {
    return {producer_(value), value.index};
  }

  absl::Span<const Output> OperandsOf(const Node& node) const {
    return node.inputs().first(candidates_.at(&node).loop.arity());
  }

  Key ShapedLike(const Output& value) const {
    const auto found = candidates_.find(producer_(value));
    return found == candidates_.end() ? KeyOf(value)
                                      : found->second.shaped_like;
  }

  // The shape of the tiles that the node reads.
  const TensorShape& ShapeOf(const Node& node) const {
    return candidates_.at(&node).loop.fold != nullptr
               ? node.input(0).shape()
               : node.output(0).spec.shape;
  }

  void Examine(const Node& node) {
    const LoopFinder* find = FindLoopFinder(node.op().name);
    const std::optional<ElementwiseLoop> loop =
        find == nullptr ? std::nullopt : (*find)(node);
    if (!loop) return;
    Candidate candidate = {.loop = *loop, .shaped_like = {&node, 0}};
    if (loop->fold != nullptr) {
      const int64_t width = node.input(0).shape().dim(-1);
      if (width > 0 && width <= kTileSize) candidates_[&node] = candidate;
      return;
    }
    // Scalars have faster ways.
    if (node.output(0).spec.shape.is_scalar()) return;
    const absl::Span<const Output> operands =
        node.inputs().first(loop->arity());
    for (const Output& whole : operands) {
      const auto takes_all = [&](bool may_grow) {
        return std::ranges::all_of(operands, [&](const Output& part) {
          return ShapedLike(part) == ShapedLike(whole) ||
                 (may_grow && whole.shape().is_scalar()) ||
                 Broadcasts(part.shape(), whole.shape(), may_grow);
        });
      };
      if (takes_all(/*may_grow=*/false)) {
        candidate.shaped_like = ShapedLike(whole);
        candidate.may_fail = false;
        break;
      }
      candidate.may_fail |= !takes_all(/*may_grow=*/true);
    }
    candidates_[&node] = candidate;
  }

  void NoteReader(const Output& value, const Node* last) {
    const auto found = candidates_.find(producer_(value));
    if (value.constant() != nullptr || found == candidates_.end()) return;
    std::optional<const Node*>& read_by = found->second.read_by;
    read_by = read_by.value_or(last) == last ? last : nullptr;
  }

  // A smaller value is computed apart, or else it would be computed many times.
  bool CanJoin(const Node& node, const Candidate& own, const Node& last) const {
    if (own.may_fail || own.loop.fold != nullptr ||
        members_.at(&last).size() >= kMaxSteps) {
      return false;
    }
    return ShapeOf(last).has_rank()
               ? ShapeOf(node) == ShapeOf(last)
               : own.shaped_like == candidates_.at(&last).shaped_like;
  }

  // All of the node's readers have been placed.
  void Place(const Node& node) {
    const Node* last = nullptr;
    if (const auto found = candidates_.find(&node);
        found != candidates_.end()) {
      last = found->second.read_by.value_or(nullptr);
      if (last == nullptr || !CanJoin(node, found->second, *last)) last = &node;
      members_[last].push_back(&node);
    }
    for (const Output& input : node.inputs()) NoteReader(input, last);
  }

  FusedLoop Assemble(absl::Span<const Node* const> members) const {
    FusedLoop loop;
    absl::flat_hash_map<Key, int> slots;
    absl::flat_hash_map<Key, int> reads_left;  // Of what the steps make.
    for (const Node* node : members) {
      for (const Output& operand : OperandsOf(*node)) {
        const Key key = KeyOf(operand);
        if (reads_left.contains(key)) {
          ++reads_left[key];
        } else if (slots.try_emplace(key, loop.slots).second) {
          loop.inputs.push_back(operand);
          ++loop.slots;
        }
      }
      reads_left[Key(node, 0)] = 0;
    }
    std::vector<int> free;
    for (const Node* node : members) {
      FusedLoop::Step step = {node, candidates_.at(node).loop};
      // No step overwrites what it reads, which may be of a narrower type.
      if (free.empty()) free.push_back(loop.slots++);
      step.result = slots[Key(node, 0)] = free.back();
      free.pop_back();
      int* argument = step.arguments.data();
      for (const Output& operand : OperandsOf(*node)) {
        const Key key = KeyOf(operand);
        *argument++ = slots.at(key);
        if (reads_left.contains(key) && --reads_left[key] == 0) {
          free.push_back(slots.at(key));
        }
      }
      loop.steps.push_back(step);
    }
    return loop;
  }

  const absl::FunctionRef<const Node*(const Output&)> producer_;
  absl::flat_hash_map<const Node*, Candidate> candidates_;
  // The nodes of each loop, from its last one back.
  absl::flat_hash_map<const Node*, std::vector<const Node*>> members_;
};

}  // namespace

LoopFusion FuseLoops(absl::Span<const Node* const> nodes,
                     absl::Span<const Output> results,
                     absl::FunctionRef<const Node*(const Output&)> producer,
                     absl::FunctionRef<bool(const Node&)> may_fuse) {
  return Fuser(producer).Run(nodes, results, may_fuse);
}

}  // namespace headrace
