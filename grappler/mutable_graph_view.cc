#include "headrace/grappler/mutable_graph_view.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/errors.h"

namespace headrace::grappler {
namespace {

// What follows a replacement is copied without being inferred again, so this is
// what keeps a faulty pass from giving kernels values of the wrong dtype.
absl::Status CheckReplacement(const Node& old, const Output& value) {
  const int count = old.num_outputs();
  bool fits = count <= 1 || value.node->num_outputs() == count;
  for (int i = 0; fits && i < count; ++i) {
    const TensorSpec& before = old.output(i).spec;
    const TensorSpec& after = value.node->output(value.index + i).spec;
    fits = before.dtype == after.dtype &&
           (before.element == nullptr || after.element == nullptr ||
            std::ranges::equal(*before.element, *after.element, {},
                               &TensorSpec::dtype, &TensorSpec::dtype));
  }
  if (fits) return absl::OkStatus();
  return InvalidArgument(value.node->Describe(), " cannot replace ",
                         old.Describe(), ", whose outputs have other types");
}

}  // namespace

MutableGraphView::MutableGraphView(Output result) {
  args_.results.push_back(std::move(result));
  Index();
}

MutableGraphView::MutableGraphView(FunctionPtr function)
    : function_(std::move(function)), args_(function_->ToArgs()) {
  Index();
}

void MutableGraphView::Index() {
  std::vector<NodePtr> roots = args_.effects;
  for (const Output& result : args_.results) roots.push_back(result.node);
  nodes_ = SortedNodes(roots);
  uses_.clear();
  uses_.reserve(nodes_.size());
  for (const NodePtr& root : roots) ++uses_[root.get()].count;
  for (const NodePtr& node : nodes_) {
    for (const Output& input : node->inputs()) {
      Uses& uses = uses_[input.node.get()];
      ++uses.count;
      uses.consumers.push_back(node.get());
    }
  }
}

absl::Status MutableGraphView::Sweep(Visitor visit) {
  absl::flat_hash_map<const Node*, Output> moved;
  const auto current = [&](const Output& value) {
    const auto to = moved.find(value.node.get());
    if (to == moved.end()) return value;
    return Output{to->second.node, to->second.index + value.index};
  };
  // Holds each node that `uses_` knows of, so that no address is used again.
  std::vector<NodePtr> made;
  const auto step = [&](const NodePtr& original) -> absl::Status {
    NodePtr node = original;
    // Nodes run in the order in which they were made, so all that follows the
    // first change is made anew, whether its inputs changed or not.
    if (!moved.empty() && !node->is_constant() && !node->is_parameter()) {
      std::vector<Output> inputs;
      for (const Output& input : node->inputs()) {
        inputs.push_back(current(input));
      }
      node =
          made.emplace_back(node->CopyWith(std::move(inputs), node->attrs()));
      moved[original.get()] = {node};
      Uses uses = uses_[original.get()];
      uses_[node.get()] = std::move(uses);
    }
    HR_ASSIGN_OR_RETURN(Output replacement, visit(node));
    if (replacement.node == nullptr) return absl::OkStatus();
    HR_RETURN_IF_ERROR(CheckReplacement(*node, replacement));
    const Uses taken = uses_[node.get()];
    Uses& uses = uses_[made.emplace_back(replacement.node).get()];
    uses.count += taken.count - std::ranges::count(node->inputs(), replacement);
    uses.consumers.insert(uses.consumers.end(), taken.consumers.begin(),
                          taken.consumers.end());
    moved[original.get()] = std::move(replacement);
    return absl::OkStatus();
  };

  absl::Status status;
  for (size_t i = 0; i < nodes_.size() && status.ok(); ++i) {
    visited_ = nodes_[i].get();
    status = step(nodes_[i]);
  }
  if (made.empty()) return status;
  if (status.ok()) {
    changed_ = true;
    for (Output& result : args_.results) result = current(result);
    for (NodePtr& effect : args_.effects) effect = current({effect}).node;
  }
  Index();
  return status;
}

void MutableGraphView::SetResult(int index, Output result) {
  changed_ = true;
  args_.results[index] = std::move(result);
  Index();
}

void MutableGraphView::Revert(const Version& version) {
  args_ = version.args;
  changed_ = version.changed;
  Index();
}

int MutableGraphView::NumUses(const Node& node) const {
  const auto uses = uses_.find(&node);
  return uses == uses_.end() ? 0 : uses->second.count;
}

absl::Span<const Node* const> MutableGraphView::Consumers(
    const Node& node) const {
  const auto uses = uses_.find(&node);
  if (uses == uses_.end()) return {};
  return uses->second.consumers;
}

absl::StatusOr<FunctionPtr> MutableGraphView::ToFunction() const {
  if (!changed_) return function_;
  HR_ASSIGN_OR_RETURN(FunctionPtr function, Function::Create(args_));
  if (!std::ranges::equal(function->results(), function_->results(), {},
                          &Output::dtype, &Output::dtype)) {
    return InvalidArgument("a rewrite changed the signature of function ",
                           function->name());
  }
  return function;
}

}  // namespace headrace::grappler
