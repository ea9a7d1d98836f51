#include "headrace/framework/function.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/op_kernel.h"

namespace headrace {
namespace {

// Copies a function's nodes, and gives it a parameter for each outer value.
class BodyCopier {
 public:
  explicit BodyCopier(Function::Args& args) : args_(args) {
    for (const Output& parameter : args.parameters) {
      copies_[parameter.node.get()] = parameter.node;
    }
  }

  Output Capture(const Output& outer) {
    const auto [entry, is_new] = outer_values_.try_emplace(outer);
    if (is_new) {
      entry->second = Node::Parameter(outer.info());
      args_.parameters.push_back(entry->second);
      captures_.push_back(outer);
    }
    return entry->second;
  }

  // `value`'s node has been copied, or is from outside.
  Output Map(const Output& value) {
    if (const auto copy = copies_.find(value.node.get());
        copy != copies_.end()) {
      return {copy->second, value.index};
    }
    if (value.constant() == nullptr) return Capture(value);
    const auto [entry, is_new] = outer_values_.try_emplace(value);
    if (is_new) {
      entry->second = Node::Constant(*value.constant());
      body_.push_back(entry->second.node);
    }
    return entry->second;
  }

  absl::Status Copy(const Node& node) {
    if (copies_.contains(&node)) return absl::OkStatus();
    if (node.is_parameter()) {
      return InvalidArgument(
          "function ", args_.name,
          " uses a tensor that belongs to another function, loop or branch");
    }
    std::vector<Output> inputs;
    for (const Output& input : node.inputs()) inputs.push_back(Map(input));
    AttrMap attrs = node.attrs();
    // A site that is there already stays, so that a rewrite keeps the draws.
    if (node.Is(kRandom | kDataset) || node.function_depth() > 0) {
      ++sites_;
      if (attrs.Find(kSiteAttr) == nullptr) attrs.Set(kSiteAttr, sites_);
    }
    body_.push_back(node.CopyWith(std::move(inputs), std::move(attrs)));
    copies_[&node] = body_.back();
    return absl::OkStatus();
  }

  const NodePtr& CopyOf(const Node& node) const { return copies_.at(&node); }
  std::vector<NodePtr> TakeBody() { return std::move(body_); }
  std::vector<Output> TakeCaptures() { return std::move(captures_); }

 private:
  Function::Args& args_;
  absl::flat_hash_map<const Node*, NodePtr> copies_;
  absl::flat_hash_map<Output, Output> outer_values_;
  std::vector<NodePtr> body_;
  std::vector<Output> captures_;
  int64_t sites_ = 0;
};

}  // namespace

Function::Function() = default;
Function::~Function() = default;

absl::StatusOr<FunctionPtr> Function::Create(Args args) {
  HR_ASSIGN_OR_RETURN(Closure closure, Close(std::move(args), 0));
  return std::move(closure.function);
}

absl::StatusOr<Function::Closure> Function::Close(
    Args args, uint64_t first_sequence, std::vector<Output> captures) {
  std::erase_if(args.effects, [&](const NodePtr& effect) {
    return effect->sequence() < first_sequence;
  });
  std::vector<NodePtr> roots = args.effects;
  for (const Output& result : args.results) roots.push_back(result.node);

  BodyCopier copier(args);
  for (const Output& capture : captures) copier.Capture(capture);
  const std::vector<NodePtr> originals = SortedNodes(roots, first_sequence);
  for (const NodePtr& node : originals) HR_RETURN_IF_ERROR(copier.Copy(*node));
  for (Output& result : args.results) result = copier.Map(result);
  for (NodePtr& effect : args.effects) effect = copier.CopyOf(*effect);

  std::shared_ptr<Function> function(new Function);
  function->body_ = copier.TakeBody();
  for (const NodePtr& node : function->body_) {
    function->traits_ |= node->traits() & kInheritedTraits;
    function->depth_ = std::max(function->depth_, node->function_depth() + 1);
    if (node->is_constant() && node->output(0).spec.element != nullptr) {
      function->held_.push_back(node.get());
    }
    for (const FunctionPtr& inner : FunctionsIn(node->attrs())) {
      for (const Node* held : inner->held_) {
        if (std::ranges::count(function->held_, held) == 0) {
          function->held_.push_back(held);
        }
      }
    }
  }
  if (Exceeds(Limit::kFunctionDepth, function->depth_)) {
    return LimitError(
        Limit::kFunctionDepth,
        absl::StrCat("functions are nested ", function->depth_, " deep"));
  }
  captures = copier.TakeCaptures();
  function->args_ = std::move(args);
  return Closure{std::move(function), std::move(captures)};
}

ElementSpec Function::result_specs() const {
  ElementSpec specs;
  for (const Output& result : results()) specs.push_back(result.spec());
  return specs;
}

absl::Status Function::CheckArguments(
    absl::Span<const TensorSpec> arguments) const {
  if (arguments.size() != parameters().size()) {
    return InvalidArgument("function ", name(), " takes ", parameters().size(),
                           " arguments, not ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const TensorSpec& wanted = parameters()[i].spec();
    if (arguments[i].dtype != wanted.dtype ||
        !arguments[i].shape.IsCompatibleWith(wanted.shape)) {
      return InvalidArgument("argument ", i, " of function ", name(), " is ",
                             wanted.ToString(), ", not ",
                             arguments[i].ToString());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const Program*> Function::Compiled() const {
  std::call_once(compile_once_, [this] { program_ = Program::Compile(*this); });
  if (!program_.ok()) return program_.status();
  return program_->get();
}

}  // namespace headrace
