#include "headrace/grappler/function_utils.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"

namespace headrace::grappler {
namespace {

// Adds `root` and what it needs.
void MarkLive(const Node& root, absl::flat_hash_set<const Node*>& live) {
  for (std::vector<const Node*> pending = {&root}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!live.insert(node).second) continue;
    for (const Output& input : node->inputs()) {
      if (input.constant() == nullptr) pending.push_back(input.node.get());
    }
  }
}

class RecursiveSweep {
 public:
  explicit RecursiveSweep(MutableGraphView::Visitor visit) : visit_(visit) {}

  absl::Status Run(MutableGraphView& graph) {
    HR_RETURN_IF_ERROR(
        graph.Sweep([this](const NodePtr& node) { return Enter(*node); }));
    return graph.Sweep(visit_);
  }

  absl::StatusOr<Output> Enter(const Node& node) {
    return RewriteFunctions(
        node, [this](const FunctionPtr& inner) { return Rewrite(inner); });
  }

 private:
  absl::StatusOr<FunctionPtr> Rewrite(const FunctionPtr& function) {
    if (done_.contains(function)) return done_[function];
    MutableGraphView body(function);
    HR_RETURN_IF_ERROR(Run(body));
    HR_ASSIGN_OR_RETURN(FunctionPtr result, body.ToFunction());
    return done_[function] = std::move(result);
  }

  MutableGraphView::Visitor visit_;
  absl::flat_hash_map<FunctionPtr, FunctionPtr> done_;
};

}  // namespace

bool IsIdentity(const Function& function) {
  const auto source = [](const Output& result) {
    const Output* value = &result;
    while (IsOp(*value->node, ops::kIdentity)) value = &value->node->input(0);
    return *value;
  };
  return function.effects().empty() &&
         std::ranges::equal(function.results(), function.parameters(), {},
                            source);
}

bool MayDraw(const Function& function) {
  // A dataset that comes as an argument draws from the stage that reads it.
  return function.Is(kRandom) ||
         std::ranges::any_of(
             function.body(),
             [](const NodePtr& node) {
               return !node->Is(kDataset) && node->function_depth() > 0 &&
                      std::ranges::count(node->inputs(), DataType::kVariant,
                                         &Output::dtype) > 0;
             }) ||
         std::ranges::any_of(function.parameters(), [](const Output& value) {
           return value.spec().element != nullptr;
         });
}

bool AnyNodeWithin(const Node& node,
                   absl::FunctionRef<bool(const Node&)> wanted) {
  absl::flat_hash_set<const Function*> seen;
  for (std::vector<const Node*> pending = {&node}; !pending.empty();) {
    const Node& next = *pending.back();
    pending.pop_back();
    if (wanted(next)) return true;
    if (next.function_depth() == 0) continue;
    for (const FunctionPtr& function : FunctionsIn(next.attrs())) {
      if (!seen.insert(function.get()).second) continue;
      for (const NodePtr& inner : function->body()) {
        pending.push_back(inner.get());
      }
    }
  }
  return false;
}

absl::flat_hash_set<const Node*> NodesReadByIndex(
    absl::Span<const NodePtr> nodes) {
  const auto reads_by_index = [](const Node& node) {
    return IsOp(node, ops::kGlobalShuffle) || IsOp(node, ops::kGlobalShard) ||
           IsOp(node, "GetElementAtIndex");
  };
  absl::flat_hash_set<const Node*> read;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    // A cache reads its input in order, whoever reads it.
    if (!Argument(**node, "cache").empty()) continue;
    if (read.contains(node->get()) ||
        ((*node)->Is(kDataset | kRandom | kExternal) &&
         AnyNodeWithin(**node, reads_by_index))) {
      for (const Output& input : (*node)->inputs())
        read.insert(input.node.get());
    }
  }
  return read;
}

absl::flat_hash_set<const Node*> LiveNodes(absl::Span<const Output> results,
                                           absl::Span<const NodePtr> effects) {
  absl::flat_hash_set<const Node*> live;
  for (const NodePtr& effect : effects) MarkLive(*effect, live);
  for (const Output& result : results) {
    if (result.constant() == nullptr) MarkLive(*result.node, live);
  }
  return live;
}

FunctionBuilder::FunctionBuilder(const Function& model) {
  args_.name = model.name();
  for (const Output& parameter : model.parameters()) {
    args_.parameters.push_back(Node::Parameter(parameter.info()));
  }
}

std::vector<Output> FunctionBuilder::Inline(
    const Function& function, absl::Span<const Output> arguments) {
  absl::flat_hash_map<const Node*, Output> copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    copies[function.parameters()[i].node.get()] = arguments[i];
  }
  const auto copy_all = [&](absl::Span<const Output> values) {
    std::vector<Output> copied;
    for (const Output& value : values) {
      const Output& copy = copies.at(value.node.get());
      copied.push_back({copy.node, copy.index + value.index});
    }
    return copied;
  };
  const auto live = LiveNodes(function.results(), function.effects());
  for (const NodePtr& node : function.body()) {
    NodePtr copy = node->CopyWith(copy_all(node->inputs()), node->attrs());
    if (live.contains(node.get()) && !node->Is(kInfallible)) {
      fallible_.push_back(copy);
    }
    copies[node.get()] = {std::move(copy)};
  }
  for (const NodePtr& effect : function.effects()) {
    args_.effects.push_back(copies.at(effect.get()).node);
  }
  return copy_all(function.results());
}

absl::StatusOr<FunctionPtr> FunctionBuilder::Finish(
    std::vector<Output> results) {
  absl::flat_hash_set<const Node*> live = LiveNodes(results, args_.effects);
  for (auto node = fallible_.rbegin(); node != fallible_.rend(); ++node) {
    if (live.contains(node->get())) continue;
    args_.effects.push_back(*node);
    MarkLive(**node, live);
  }
  std::ranges::sort(args_.effects, {}, &Node::sequence);
  args_.results = std::move(results);
  return Function::Create(std::move(args_));
}

absl::StatusOr<Output> RewriteFunctions(
    const Node& node,
    absl::FunctionRef<absl::StatusOr<FunctionPtr>(const FunctionPtr&)>
        rewrite) {
  if (node.function_depth() == 0) return Output();
  Node::Args args = node.ToArgs();
  bool changed = false;
  for (const auto& [name, value] : node.attrs()) {
    const bool is_list = value.kind() == AttrKind::kList;
    std::vector<AttrValue> functions;
    for (const AttrValue& item :
         is_list ? value.list() : absl::MakeConstSpan(&value, 1)) {
      if (item.kind() != AttrKind::kFunction) break;
      HR_ASSIGN_OR_RETURN(FunctionPtr function, rewrite(item.function()));
      changed |= function != item.function();
      functions.emplace_back(std::move(function));
    }
    if (functions.empty()) continue;
    args.attrs.Set(name, is_list ? AttrValue(functions) : functions[0]);
  }
  if (!changed) return Output();
  HR_ASSIGN_OR_RETURN(NodePtr result, Node::Create(std::move(args)));
  return Output{std::move(result)};
}

absl::StatusOr<Output> SweepRecursively(const Output& graph,
                                        MutableGraphView::Visitor visit) {
  MutableGraphView view(graph);
  HR_RETURN_IF_ERROR(RecursiveSweep(visit).Run(view));
  return view.results()[0];
}

absl::StatusOr<NodePtr> SweepWithin(const NodePtr& node,
                                    MutableGraphView::Visitor visit) {
  HR_ASSIGN_OR_RETURN(const Output entered, RecursiveSweep(visit).Enter(*node));
  const NodePtr& current = entered.node != nullptr ? entered.node : node;
  HR_ASSIGN_OR_RETURN(const Output visited, visit(current));
  return visited.node != nullptr ? visited.node : current;
}

}  // namespace headrace::grappler
