#include "headrace/framework/node.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/compiler/constant_folding.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/seeds.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

std::atomic<uint64_t> next_sequence{1};

HR_REGISTER_OP("Const() -> (output: dtype)")
    .Attr("value: tensor")
    .Traits(kInfallible)
    .Shape([](InferenceContext& c) {
      const Tensor& value = c.attr("value").tensor();
      if (value.dtype() != c.attr("dtype").type()) {
        return InvalidArgument("the value is ", value.dtype(), ", not ",
                               c.attr("dtype").type());
      }
      c.set_output_info(0, {TensorSpec::Of(value), value});
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) {
      ctx.set_output(0, ctx.attr("value").tensor());
      return absl::OkStatus();
    });

HR_REGISTER_OP("_Arg() -> (output: T)").Traits(kInfallible);

const OpDef* ConstOp() {
  return OnFirstUse([] { return *LookUpOp("Const"); });
}

const OpDef* ArgOp() {
  return OnFirstUse([] { return *LookUpOp("_Arg"); });
}

ArgRange FindRange(absl::Span<const ArgDef> args, const AttrMap& attrs,
                   std::string_view name) {
  int begin = 0;
  for (const ArgDef& arg : args) {
    const int size = ArgSize(arg, attrs);
    if (arg.name == name) return {begin, size};
    begin += size;
  }
  return {begin, 0};
}

}  // namespace

Node::Node()
    : sequence_(next_sequence.fetch_add(1, std::memory_order_relaxed)) {}

// A chain of thousands of nodes must not take as many stack frames to free, so
// the outermost destructor frees the inputs of all those that it sets off.
Node::~Node() {
  static thread_local std::vector<NodePtr>* pending = nullptr;
  std::vector<NodePtr> own;
  const bool outermost = pending == nullptr;
  if (outermost) pending = &own;
  for (Output& input : inputs_) pending->push_back(std::move(input.node));
  if (!outermost) return;
  while (!own.empty()) {
    const NodePtr last = std::move(own.back());
    own.pop_back();
  }
  pending = nullptr;
}

absl::StatusOr<NodePtr> Node::Create(Args args) {
  std::shared_ptr<Node> node(new Node);
  node->op_ = args.op;
  node->traits_ = args.op->traits;
  node->inputs_ = std::move(args.inputs);
  node->attrs_ = std::move(args.attrs);
  node->location_ = std::move(args.location);

  const auto complete = [&]() -> absl::Status {
    HR_RETURN_IF_ERROR(
        CompleteAttrs(*args.op, node->inputs_, args.arg_sizes, node->attrs_));
    for (const FunctionPtr& function : FunctionsIn(node->attrs_)) {
      node->traits_ |= function->traits();
      node->function_depth_ =
          std::max(node->function_depth_, function->depth());
    }
    for (DataType type : ArgTypes(args.op->outputs, node->attrs_)) {
      node->outputs_.push_back({{type, TensorShape::Unknown()}});
    }
    return InferenceContext::InferStatically(*node,
                                             absl::MakeSpan(node->outputs_));
  };
  if (const absl::Status status = complete(); !status.ok()) {
    return Annotate(status, absl::StrCat(args.op->name, ": "));
  }
  if (HasFixedDraws(*node) && node->attrs_.Find(kEntropyAttr) == nullptr) {
    if (const auto seeds = SeedsOf(*node); seeds && !seeds->seeded()) {
      node->attrs_.Set(kEntropyAttr, static_cast<int64_t>(DrawEntropy()));
    }
  }
  FoldConstants(*node, absl::MakeSpan(node->outputs_));
  return node;
}

absl::StatusOr<NodePtr> Node::Create(std::string_view op,
                                     std::vector<Output> inputs,
                                     AttrMap attrs) {
  HR_ASSIGN_OR_RETURN(const OpDef* def, LookUpOp(op));
  return Create({def, std::move(inputs), std::move(attrs)});
}

Output Node::Constant(Tensor value) {
  std::shared_ptr<Node> node(new Node);
  node->op_ = ConstOp();
  node->traits_ = node->op_->traits;
  node->attrs_ = {{"dtype", value.dtype()}, {"value", value}};
  node->outputs_.push_back({TensorSpec::Of(value), std::move(value)});
  return {std::move(node)};
}

Output Node::Parameter(ValueInfo info) {
  std::shared_ptr<Node> node(new Node);
  node->op_ = ArgOp();
  node->traits_ = node->op_->traits;
  node->attrs_ = {{"T", info.spec.dtype}};
  node->outputs_.push_back(std::move(info));
  return {std::move(node)};
}

Node::Args Node::ToArgs() const {
  return {op_, inputs_, attrs_, {}, location_};
}

NodePtr Node::CopyWith(std::vector<Output> inputs, AttrMap attrs) const {
  std::shared_ptr<Node> copy(new Node);
  copy->op_ = op_;
  copy->traits_ = traits_;
  copy->function_depth_ = function_depth_;
  copy->inputs_ = std::move(inputs);
  copy->attrs_ = std::move(attrs);
  copy->outputs_ = outputs_;
  copy->location_ = location_;
  return copy;
}

bool Node::is_constant() const { return op_ == ConstOp(); }
bool Node::is_parameter() const { return op_ == ArgOp(); }

uint64_t Node::NextSequence() {
  return next_sequence.load(std::memory_order_relaxed);
}

ArgRange Node::input_range(std::string_view name) const {
  return FindRange(op_->inputs, attrs_, name);
}

ArgRange Node::output_range(std::string_view name) const {
  return FindRange(op_->outputs, attrs_, name);
}

const AttrValue& Node::attr(std::string_view name) const {
  const AttrValue* value = attrs_.Find(name);
  ABSL_CHECK(value != nullptr) << op_->name << " does not declare " << name;
  return *value;
}

std::string Node::Describe() const {
  return location_.empty() ? op_->name
                           : absl::StrCat(op_->name, " (", location_, ")");
}

std::vector<Output> OutputsOf(const NodePtr& node) {
  std::vector<Output> outputs;
  outputs.reserve(node->num_outputs());
  for (int i = 0; i < node->num_outputs(); ++i) outputs.push_back({node, i});
  return outputs;
}

std::vector<NodePtr> SortedNodes(absl::Span<const NodePtr> roots,
                                 uint64_t first_sequence) {
  std::vector<NodePtr> nodes;
  absl::flat_hash_set<const Node*> seen;
  const auto visit = [&](const NodePtr& node) {
    if (node->sequence() >= first_sequence && seen.insert(node.get()).second) {
      nodes.push_back(node);
    }
  };
  for (const NodePtr& root : roots) visit(root);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Output& input : nodes[i]->inputs()) visit(input.node);
  }
  std::ranges::sort(nodes, {}, &Node::sequence);
  return nodes;
}

}  // namespace headrace
