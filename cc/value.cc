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

// Of two dtypes that numbers have by themselves. The first may be kInvalid.
DataType Wider(DataType a, DataType b) {
  for (const DataType wide : {DataType::kFloat32, DataType::kInt64}) {
    if (a == wide || b == wide) return wide;
  }
  return b;
}

// Runs a random op, and gives a node whose outputs are those values. A function
// that captured the op itself would draw anew for each element.
Value Drawn(const NodePtr& node) {
  Values outputs;
  outputs.reserve(node->num_outputs());
  for (int i = 0; i < node->num_outputs(); ++i) {
    outputs.emplace_back(Output{node, i});
  }
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> drawn, Evaluate(outputs));
  return Apply("IdentityN", Values(drawn.begin(), drawn.end()));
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
  const Tensor* known = numbers_.dtype() != DataType::kInvalid ? &numbers_
                        : output_.ok() ? output_->constant()
                                       : nullptr;
  if (known != nullptr && IsIn(known->dtype(), kRealTypes) &&
      IsIn(dtype, kNumberTypes)) {
    HR_ASSIGN_OR_RETURN(Output typed, Typed(*known, dtype));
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

  // By type attribute: the dtype of a tensor, and the widest of the numbers'.
  absl::flat_hash_map<std::string_view, DataType> shared, widest;
  for (size_t i = 0; i < inputs.size(); ++i) {
    HR_ASSIGN_OR_RETURN(args.inputs.emplace_back(), inputs[i].graph());
    const std::string_view attr = places[i]->type_attr;
    const DataType own = args.inputs[i].dtype();
    if (attr.empty()) continue;
    if (inputs[i].numbers_.dtype() == DataType::kInvalid) {
      shared[attr] = own;
    } else {
      widest[attr] = Wider(widest[attr], own);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& numbers = inputs[i].numbers_;
    if (numbers.dtype() == DataType::kInvalid) continue;
    const std::string_view attr = places[i]->type_attr;
    const DataType dtype = text::LiteralType(
        *args.op, *places[i], Wider(widest[attr], args.inputs[i].dtype()),
        shared[attr]);
    if (numbers.dtype() == DataType::kFloat64 && IsIn(dtype, kIntegerTypes)) {
      return InvalidArgument(SummarizeValues(numbers), " cannot be ", dtype,
                             ", since it is a double. Give ", op,
                             " an integer, or Cast its other inputs");
    }
    HR_ASSIGN_OR_RETURN(args.inputs[i], Typed(numbers, dtype));
  }
  return Node::Create(std::move(args));
}

Value Value::ResultOf(const absl::StatusOr<NodePtr>& made) {
  // A mistake counts even where nothing uses the result, as with an assertion.
  RecordMistake(made.status());
  HR_ASSIGN_OR_RETURN(NodePtr node, made);
  if (node->Is(kSideEffect | kCheck) && !node->Is(kDataset)) RecordEffect(node);
  if (node->num_outputs() == 0) {
    if (IsTracing()) return true;
    return InvalidArgument(node->op().name,
                           " has no output, so it runs only in a function");
  }
  if (node->Is(kRandom) && !node->Is(kDataset) && !IsTracing()) {
    return Drawn(node);
  }
  return Output{std::move(node)};
}

Value Apply(std::string_view op, const Values& inputs, AttrMap attrs,
            std::vector<int> arg_sizes) {
  return Value::ResultOf(
      Value::MakeNode(op, inputs, std::move(attrs), std::move(arg_sizes)));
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
