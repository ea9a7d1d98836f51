#include "headrace/framework/batching/run_builder.h"

#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::batching {
namespace {

Output Int64(int64_t value) { return Node::Constant(Tensor::Scalar(value)); }

Output Int64s(absl::Span<const int64_t> values) {
  return Node::Constant(Tensor::Vector(values));
}

}  // namespace

NodePtr RunBuilder::Make(Node::Args args) {
  if (!status_.ok()) return nullptr;
  absl::StatusOr<NodePtr> node = Node::Create(std::move(args));
  status_ = node.status();
  return std::move(node).value_or(nullptr);
}

Output RunBuilder::Op(std::string_view op, std::vector<Output> inputs,
                      AttrMap attrs) {
  if (!status_.ok()) return {};
  absl::StatusOr<NodePtr> node =
      Node::Create(op, std::move(inputs), std::move(attrs));
  status_ = node.status();
  return {std::move(node).value_or(nullptr)};
}

NodePtr RunBuilder::Keep(Node::Args args) {
  NodePtr node = Make(std::move(args));
  if (node != nullptr && !node->Is(kInfallible)) kept_.push_back(node);
  return node;
}

NodePtr RunBuilder::Keep(std::string_view op, std::vector<Output> inputs) {
  NodePtr node = Op(op, std::move(inputs)).node;
  if (node != nullptr) kept_.push_back(node);
  return node;
}

NodePtr RunBuilder::KeepLike(const Node& node, std::vector<Output> inputs,
                             const AttrMap& changes) {
  Node::Args args = node.ToArgs();
  args.inputs = std::move(inputs);
  for (const auto& [name, value] : changes) args.attrs.Set(name, value);
  return Keep(std::move(args));
}

Output RunBuilder::Stack(const RunValue& value) {
  if (value.is_stacked()) return value.values;
  if (value.is_ragged() || !value.values.shape().is_fully_defined()) {
    Decline("has a value of no fixed shape");
    return {};
  }
  const Output count =
      Op("Shape", {positions_}, {{"out_type", DataType::kInt64}});
  const Output shape =
      Op("ConcatV2", {count, Int64s(value.values.shape().dims()), Int64(0)});
  return Op("BroadcastTo", {value.values, shape});
}

Output RunBuilder::Reshape(const Output& values, TensorShape row) {
  row.InsertDim(0, -1);
  return Op("Reshape", {values, Int64s(row.dims())});
}

Output RunBuilder::EvenSplits(int64_t length) {
  const Output count =
      Op("Size", {positions_}, {{"out_type", DataType::kInt64}});
  const Output steps =
      Op("Range", {Int64(0), Op("AddV2", {count, Int64(1)}), Int64(1)});
  return Op("Mul", {steps, Int64(length)});
}

Output RunBuilder::Lengths(const Output& splits, DataType dtype) {
  const Output ends = Op("Slice", {splits, Int64s({1}), Int64s({-1})});
  const Output starts =
      Op("StridedSlice", {splits, Int64s({0}), Int64s({-1}), Int64s({1})});
  return Cast(Op("Sub", {ends, starts}), dtype);
}

Output RunBuilder::Cast(const Output& value, DataType dtype) {
  if (!status_.ok() || value.dtype() == dtype) return value;
  return Op("Cast", {value}, {{"DstT", dtype}});
}

Output RunBuilder::Ints(DataType dtype, TensorShape shape,
                        absl::Span<const int64_t> values) {
  absl::StatusOr<Tensor> tensor = IndexTensor(dtype, std::move(shape), values);
  status_.Update(tensor.status());
  return tensor.ok() ? Node::Constant(*std::move(tensor)) : Output();
}

void RunBuilder::Decline(std::string_view reason) {
  status_.Update(Unimplemented(reason));
}

}  // namespace headrace::batching
