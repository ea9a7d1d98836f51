#include "headrace/grappler/graph_utils.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/titles.h"

namespace headrace::grappler {
namespace {

// Whether a node's inputs settle the attribute.
bool IsImplied(const OpDef& op, const AttrDef& attr) {
  return attr.optional ||
         std::ranges::any_of(op.inputs, [&](const ArgDef& arg) {
           return arg.type_attr == attr.name ||
                  arg.type_list_attr == attr.name ||
                  arg.number_attr == attr.name;
         });
}

}  // namespace

absl::Span<const Output> Argument(const Node& node, std::string_view name) {
  const ArgRange range = node.input_range(name);
  return node.inputs().subspan(range.begin, range.size);
}

std::optional<int64_t> ConstantArgument(const Node& node,
                                        std::string_view name) {
  const absl::Span<const Output> inputs = Argument(node, name);
  const Tensor* value = inputs.size() == 1 ? inputs[0].constant() : nullptr;
  if (value == nullptr || value->rank() != 0 ||
      value->dtype() != DataType::kInt64) {
    return std::nullopt;
  }
  return value->scalar<int64_t>();
}

bool HasCaptures(const Node& node) {
  return !Argument(node, "other_arguments").empty();
}

std::vector<Output> InputDatasets(const Node& node) {
  std::vector<Output> datasets;
  if (!node.Is(kDataset)) return datasets;
  for (const ArgDef& arg : node.op().inputs) {
    if (arg.type != DataType::kVariant) continue;
    const absl::Span<const Output> inputs = Argument(node, arg.name);
    datasets.insert(datasets.end(), inputs.begin(), inputs.end());
  }
  return datasets;
}

bool IsUnordered(const Node& node) {
  const AttrValue* deterministic = node.attrs().Find("deterministic");
  return node.Is(kDataset) && deterministic != nullptr &&
         *deterministic == "false";
}

absl::StatusOr<Output> WithAttr(const Node& node, std::string_view name,
                                AttrValue value) {
  Node::Args args = node.ToArgs();
  args.attrs.Set(name, std::move(value));
  HR_ASSIGN_OR_RETURN(NodePtr changed, Node::Create(std::move(args)));
  return Output{std::move(changed)};
}

absl::StatusOr<Output> WithSeeds(const Node& node, Seeds seeds) {
  NodeBuilder changed(node.op().name);
  changed.Like(node);
  if (node.op().FindAttr("seed") != nullptr) {
    return changed.Attr("seed", seeds.seed).Attr("seed2", seeds.seed2).Build();
  }
  return changed.Set("seed", seeds.seed).Set("seed2", seeds.seed2).Build();
}

absl::StatusOr<Output> AutoPrefetch(const Output& input) {
  return NodeBuilder(ops::kPrefetch)
      .Set("input_dataset", input)
      .Set("buffer_size", kAutoTune)
      .Build();
}

NodeBuilder::NodeBuilder(std::string_view op) : op_(LookUpOp(op)) {}

NodeBuilder& NodeBuilder::Like(const Node& node) {
  if (!op_.ok()) return *this;
  for (const ArgDef& arg : node.op().inputs) {
    SetList(arg.name, Argument(node, arg.name));
  }
  for (const auto& [name, value] : node.attrs()) {
    const AttrDef* def = (*op_)->FindAttr(name);
    // A stage that has no name of its own does not take away another's.
    if (name == "metadata" && value.s().empty()) continue;
    if (def != nullptr ? !IsImplied(**op_, *def) : name.starts_with('_')) {
      attrs_.Set(name, value);
    }
  }
  location_ = node.location();
  return *this;
}

NodeBuilder& NodeBuilder::Set(std::string_view argument, Output value) {
  arguments_[argument] = {std::move(value)};
  return *this;
}

NodeBuilder& NodeBuilder::Set(std::string_view argument, int64_t value) {
  return Set(argument, Node::Constant(Tensor::Scalar(value)));
}

NodeBuilder& NodeBuilder::SetList(std::string_view argument,
                                  absl::Span<const Output> values) {
  arguments_[argument].assign(values.begin(), values.end());
  return *this;
}

NodeBuilder& NodeBuilder::Attr(std::string_view name, AttrValue value) {
  attrs_.Set(name, std::move(value));
  return *this;
}

NodeBuilder& NodeBuilder::NameAfter(absl::Span<const Node* const> stages) {
  std::vector<std::string> names, titles;
  for (const Node* stage : stages) {
    if (HasOwnName(*stage)) names.push_back(StageName(*stage));
    titles.push_back(StageTitle(*stage));
  }
  Attr(kTitleAttr, absl::StrJoin(titles, " + "));
  if (names.empty()) return *this;
  return Attr("metadata", MetadataWithName(absl::StrJoin(names, "+")));
}

NodeBuilder& NodeBuilder::DrawLike(const Node& node) {
  for (std::string_view name :
       {kSiteAttr, kIterationAttr, kNumberingAttr, kFormat1Attr}) {
    attrs_.Erase(name);
    if (const AttrValue* key = node.attrs().Find(name)) attrs_.Set(name, *key);
  }
  return *this;
}

absl::StatusOr<Output> NodeBuilder::Build() const {
  Node::Args args = {.attrs = attrs_, .location = location_};
  HR_ASSIGN_OR_RETURN(args.op, op_);
  for (const ArgDef& arg : args.op->inputs) {
    const auto given = arguments_.find(arg.name);
    absl::Span<const Output> values;
    if (given != arguments_.end()) values = given->second;
    args.inputs.insert(args.inputs.end(), values.begin(), values.end());
    args.arg_sizes.push_back(static_cast<int>(values.size()));
  }
  HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(std::move(args)));
  return Output{std::move(node)};
}

}  // namespace headrace::grappler
