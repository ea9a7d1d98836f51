#include "headrace/cc/value.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/cc/internal/tracing.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/op.h"
#include "headrace/framework/random.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/text/conventions.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::data {
namespace {

// A cast between signed and unsigned types can be undone, yet change a number.
bool SameSigns(const Tensor& a, const Tensor& b) {
  const absl::StatusOr<Tensor> x = math::Cast(a, DataType::kFloat64);
  const absl::StatusOr<Tensor> y = math::Cast(b, DataType::kFloat64);
  const auto negative = [](double number) { return number < 0; };
  return x.ok() && y.ok() &&
         std::ranges::equal(x->flat<double>(), y->flat<double>(), {}, negative,
                            negative);
}

// Fails where an integer dtype would change a number.
absl::StatusOr<Output> Typed(const Tensor& numbers, DataType dtype) {
  if (IsIn(dtype, kNumberTypes)) {
    HR_ASSIGN_OR_RETURN(Tensor typed, math::Cast(numbers, dtype));
    HR_ASSIGN_OR_RETURN(const Tensor back, math::Cast(typed, numbers.dtype()));
    if (!IsIn(dtype, kIntegerTypes) ||
        (SameContents(back, numbers) && SameSigns(typed, numbers))) {
      return Node::Constant(std::move(typed));
    }
  }
  return InvalidArgument(SummarizeValues(numbers), " cannot be ", dtype);
}

// Lists share what the other arguments leave.
std::vector<int> EvenSizes(const OpDef& op, int inputs) {
  const int lists = std::ranges::count_if(op.inputs, &ArgDef::is_list);
  const int spare = std::max<int>(0, inputs + lists - op.inputs.size());
  std::vector<int> sizes;
  for (const ArgDef& arg : op.inputs)
    sizes.push_back(arg.is_list() ? spare / lists : 1);
  return sizes;
}

}  // namespace

Value::Value(Tensor tensor) : output_(Node::Constant(std::move(tensor))) {}
Value::Value(const char* text) : Value(Tensor::Scalar(text)) {}
Value::Value(std::string_view text) : Value(Tensor::Scalar(text)) {}
Value::Value(const std::string& text) : Value(Tensor::Scalar(text)) {}
Value::Value(double number)
    : Value(Tensor::Scalar(number), DataType::kFloat32) {}
Value::Value(Tensor numbers, DataType natural)
    : output_(Typed(numbers, natural)), numbers_(std::move(numbers)) {}

Value Value::Ints(absl::Span<const int64_t> numbers) {
  const bool small = std::ranges::all_of(
      numbers, [](int64_t n) { return std::in_range<int32_t>(n); });
  return {Tensor::Vector<int64_t>(numbers),
          small ? DataType::kInt32 : DataType::kInt64};
}

Value Value::Floats(absl::Span<const double> numbers) {
  return {Tensor::Vector<double>(numbers), DataType::kFloat32};
}

Value Value::Strings(absl::Span<const std::string> strings) {
  return Tensor::Vector<String>(
      std::vector<String>(strings.begin(), strings.end()));
}

Value Value::As(DataType dtype) const {
  if (numbers_.dtype() != DataType::kInvalid && IsIn(dtype, kNumberTypes)) {
    HR_ASSIGN_OR_RETURN(Output typed, Typed(numbers_, dtype));
    return typed;
  }
  if (!output_.ok() || output_->dtype() == dtype) return *this;
  return Apply("Cast", {*this}, {{"DstT", dtype}});
}

Value Value::output(int index) const {
  if (!output_.ok()) return *this;
  const NodePtr& node = output_->node;
  if (index >= 0 && index < node->num_outputs()) return Output{node, index};
  return InvalidArgument(node->op().name, " has no output ", index);
}

absl::StatusOr<NodePtr> Value::MakeNode(std::string_view op,
                                        const Values& inputs, AttrMap attrs,
                                        std::vector<int> arg_sizes) {
  Node::Args args = {.attrs = std::move(attrs),
                     .arg_sizes = std::move(arg_sizes)};
  HR_ASSIGN_OR_RETURN(args.op, LookUpOp(op));
  if (args.arg_sizes.empty())
    args.arg_sizes = EvenSizes(*args.op, inputs.size());
  std::vector<const ArgDef*> places;
  for (size_t i = 0;
       i < std::min(args.arg_sizes.size(), args.op->inputs.size()); ++i) {
    places.insert(places.end(),
                  std::clamp<int>(args.arg_sizes[i], 0, inputs.size()),
                  &args.op->inputs[i]);
  }
  if (places.size() != inputs.size()) {
    return InvalidArgument(op, " takes ", places.size(), " inputs, not ",
                           inputs.size());
  }

  absl::flat_hash_map<std::string_view, DataType> shared;
  for (size_t i = 0; i < inputs.size(); ++i) {
    HR_ASSIGN_OR_RETURN(args.inputs.emplace_back(), inputs[i].graph());
    if (inputs[i].numbers_.dtype() == DataType::kInvalid &&
        !places[i]->type_attr.empty()) {
      shared[places[i]->type_attr] = args.inputs[i].dtype();
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].numbers_.dtype() == DataType::kInvalid) continue;
    const DataType dtype =
        text::LiteralType(*args.op, *places[i], args.inputs[i].dtype(),
                          shared[places[i]->type_attr]);
    HR_ASSIGN_OR_RETURN(args.inputs[i], Typed(inputs[i].numbers_, dtype));
  }
  return Node::Create(std::move(args));
}

Value Apply(std::string_view op, const Values& inputs, AttrMap attrs,
            std::vector<int> arg_sizes) {
  const absl::StatusOr<NodePtr> made =
      Value::MakeNode(op, inputs, std::move(attrs), std::move(arg_sizes));
  // A mistake counts even where nothing uses the result, as with an assertion.
  RecordMistake(made.status());
  HR_ASSIGN_OR_RETURN(NodePtr node, made);
  if (node->Is(kSideEffect | kCheck) && !node->Is(kDataset)) RecordEffect(node);
  if (node->num_outputs() > 0) return Output{std::move(node)};
  if (IsTracing()) return true;
  return InvalidArgument(op, " has no output, so it runs only in a function");
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Values& values) {
  std::vector<Output> outputs;
  for (const Value& value : values) {
    HR_ASSIGN_OR_RETURN(outputs.emplace_back(), value.graph());
  }
  HR_ASSIGN_OR_RETURN(
      const FunctionPtr function,
      Function::Create({.name = "main", .results = std::move(outputs)}));
  return CallFunction(*function, {},
                      {.random = RandomState{DrawEntropy()}.At(0)});
}

#define HR_DEFINE_OPERATOR(symbol, op)                    \
  Value operator symbol(const Value& x, const Value& y) { \
    return Apply(op, {x, y});                             \
  }
HR_DEFINE_OPERATOR(+, "AddV2")
HR_DEFINE_OPERATOR(-, "Sub")
HR_DEFINE_OPERATOR(*, "Mul")
HR_DEFINE_OPERATOR(/, "Div")
HR_DEFINE_OPERATOR(%, "TruncateMod")
HR_DEFINE_OPERATOR(<, "Less")
HR_DEFINE_OPERATOR(<=, "LessEqual")
HR_DEFINE_OPERATOR(>, "Greater")
HR_DEFINE_OPERATOR(>=, "GreaterEqual")
HR_DEFINE_OPERATOR(==, "Equal")
HR_DEFINE_OPERATOR(!=, "NotEqual")
HR_DEFINE_OPERATOR(&&, "LogicalAnd")
HR_DEFINE_OPERATOR(||, "LogicalOr")
#undef HR_DEFINE_OPERATOR

Value operator-(const Value& x) { return Apply("Neg", {x}); }
Value operator!(const Value& x) { return Apply("LogicalNot", {x}); }

}  // namespace headrace::data
