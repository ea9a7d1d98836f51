// ParseGraph: from the syntax tree to nodes.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/function.h"
#include "headrace/framework/text/conventions.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/framework/text/syntax.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace text {
namespace {

using Kind = Syntax::Kind;

bool IsBool(const Syntax& value) {
  return value.kind == Kind::kName &&
         (value.text == "true" || value.text == "false");
}

bool IsLiteral(const Syntax& value) {
  return value.kind == Kind::kNumber || value.kind == Kind::kString ||
         value.kind == Kind::kArray || IsBool(value);
}

DataType NaturalType(const Syntax& literal) {
  if (literal.kind == Kind::kString) return DataType::kString;
  if (IsBool(literal)) return DataType::kBool;
  if (int64_t value; literal.kind == Kind::kNumber &&
                     !absl::SimpleAtoi(literal.text, &value)) {
    return DataType::kFloat32;
  }
  for (const Syntax& item : literal.items) {
    if (const DataType type = NaturalType(item); type != DataType::kInt64) {
      return type;
    }
  }
  return DataType::kInt64;
}

template <typename T>
bool ReadScalar(const Syntax& literal, T& value) {
  if constexpr (std::is_same_v<T, String>) {
    value = String(literal.text);
    return literal.kind == Kind::kString;
  } else if constexpr (std::is_same_v<T, bool>) {
    value = literal.text == "true";
    return IsBool(literal);
  } else {
    using Signed = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    std::conditional_t<std::is_integral_v<T>, Signed, double> wide = 0;
    bool valid = literal.kind == Kind::kNumber;
    if constexpr (std::is_integral_v<T>) {
      valid &= absl::SimpleAtoi(literal.text, &wide) && std::in_range<T>(wide);
    } else {
      valid &= absl::SimpleAtod(literal.text, &wide);
    }
    value = static_cast<T>(static_cast<ComputeType<T>>(wide));
    return valid;
  }
}

bool Flatten(const Syntax& literal, absl::Span<const int64_t> dims,
             std::vector<const Syntax*>& leaves) {
  if (dims.empty()) leaves.push_back(&literal);
  if (dims.empty()) return true;
  return literal.kind == Kind::kArray && literal.items.size() == dims[0] &&
         std::ranges::all_of(literal.items, [&](const Syntax& item) {
           return Flatten(item, dims.subspan(1), leaves);
         });
}

absl::StatusOr<Tensor> ReadTensor(const Syntax& literal, DataType dtype) {
  TensorShape shape;
  for (const Syntax* level = &literal; level->kind == Kind::kArray;
       level = level->items.data()) {
    shape.AddDim(static_cast<int64_t>(level->items.size()));
    if (level->items.empty()) break;
  }
  std::vector<const Syntax*> leaves;
  if (!Flatten(literal, shape.dims(), leaves)) {
    return InvalidArgument("the rows of an array must have one length");
  }
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  constexpr TypeSet kTypes =
      kRealTypes | TypesOf(DataType::kBool, DataType::kString);
  HR_RETURN_IF_ERROR(Dispatch<kTypes>(dtype, [&]<typename T>() {
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (!ReadScalar(*leaves[i], tensor.mutable_flat<T>()[i])) {
        return InvalidArgument("'", leaves[i]->text, "' is no ", dtype);
      }
    }
    return absl::OkStatus();
  }));
  return tensor;
}

absl::StatusOr<TensorShape> ReadShape(const Syntax& literal) {
  if (literal.text == "unknown") return TensorShape::Unknown();
  HR_ASSIGN_OR_RETURN(const Tensor sizes,
                      ReadTensor(literal, DataType::kInt64));
  if (sizes.rank() != 1 || sizes.size() > kMaxRank ||
      std::ranges::any_of(sizes.flat<int64_t>(),
                          [](int64_t size) { return size < kUnknownDim; })) {
    return InvalidArgument("expected a list of at most ", kMaxRank, " sizes");
  }
  return TensorShape(sizes.flat<int64_t>());
}

// `uint8([1, 2])` or `uint8([], [0, 3])`.
absl::StatusOr<Tensor> ReadTyped(const Syntax& call, DataType dtype) {
  if (call.items.empty() || call.items.size() > 2) {
    return InvalidArgument(dtype, " takes values and perhaps a shape");
  }
  HR_ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(call.items[0], dtype));
  if (call.items.size() == 1) return tensor;
  HR_ASSIGN_OR_RETURN(const TensorShape shape, ReadShape(call.items[1]));
  if (!shape.is_fully_defined() || shape.num_elements() != tensor.size() ||
      shape.rank() > kMaxRank) {
    return InvalidArgument(tensor.size(), " values do not fill ", shape);
  }
  return tensor.Reshaped(shape);
}

// The names of one function, or of the main graph.
class Scope {
 public:
  explicit Scope(std::string_view source) : source_(source) {}

  absl::StatusOr<Function::Args> Build(const Syntax& function,
                                       const ElementSpec& parameters) {
    Function::Args args = {.name = "fn"};
    for (size_t i = 0; i < parameters.size(); ++i) {
      args.parameters.push_back(Node::Parameter({parameters[i]}));
      names_[function.parameters[i].text] = args.parameters.back();
    }
    for (const Syntax& statement : function.statements) {
      HR_ASSIGN_OR_RETURN(Output value, Evaluate(statement, false));
      const Node& node = *value.node;
      if (statement.label.empty() ||
          (node.Is(kSideEffect | kCheck) && !node.Is(kDataset))) {
        args.effects.push_back(value.node);
      }
      names_[statement.label] = std::move(value);
    }
    for (const Syntax& result : function.items) {
      HR_ASSIGN_OR_RETURN(args.results.emplace_back(), Evaluate(result));
    }
    return args;
  }

 private:
  absl::StatusOr<Output> Evaluate(const Syntax& value, bool used = true,
                                  const Output* piped = nullptr) {
    absl::StatusOr<Output> output = Select(value, piped);
    if (output.ok() && value.output != 0) output->index = value.output;
    if (output.ok() && (used || value.output != 0) &&
        (output->index < 0 || output->index >= output->node->num_outputs())) {
      output = InvalidArgument("there is no output ", output->index);
    }
    if (!output.ok()) return Locate(output.status(), source_, value.offset);
    return output;
  }

  absl::StatusOr<Output> Select(const Syntax& value, const Output* piped) {
    if (IsLiteral(value)) {
      HR_ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(value, NaturalType(value)));
      return Node::Constant(std::move(tensor));
    }
    if (value.kind == Kind::kCall) return Call(value, piped);
    if (value.kind == Kind::kPipe) {
      HR_ASSIGN_OR_RETURN(Output output, Evaluate(value.items[0]));
      for (size_t i = 1; i < value.items.size(); ++i) {
        HR_ASSIGN_OR_RETURN(output, Evaluate(value.items[i], true, &output));
      }
      return output;
    }
    if (value.kind != Kind::kName) return InvalidArgument("expected a tensor");
    const auto named = names_.find(value.text);
    if (named != names_.end()) return named->second;
    return InvalidArgument("'", value.text, "' is not defined");
  }

  // One input of a call: a value, or a literal that waits for its dtype.
  struct Input {
    const ArgDef* arg;
    const Syntax* literal;
    Output value;
  };

  absl::StatusOr<Output> Call(const Syntax& call, const Output* piped) {
    if (const std::optional<DataType> dtype = DataTypeFromName(call.text);
        dtype && piped == nullptr) {
      HR_ASSIGN_OR_RETURN(Tensor tensor, ReadTyped(call, *dtype));
      return Node::Constant(std::move(tensor));
    }
    Node::Args args;
    HR_ASSIGN_OR_RETURN(args.op, FindOp(call.text));
    std::vector<Output> captures;
    HR_RETURN_IF_ERROR(ReadInputs(call, piped, args, captures));
    const std::optional<ElementSpec> implied = ImpliedParameters(
        *args.op, args.inputs.empty() ? nullptr : args.inputs.data(), captures);

    for (const Syntax& item : call.items) {
      if (item.label.empty() && item.kind != Kind::kFunction) continue;
      if (item.label == "name" && args.op->Is(kDataset)) {
        args.attrs.Set("metadata", MetadataWithName(item.text));
        continue;
      }
      const auto def =
          std::ranges::find_if(args.op->attrs, [&](const AttrDef& attr) {
            return item.label.empty() ? attr.kind == AttrKind::kFunction &&
                                            !args.attrs.Find(attr.name)
                                      : attr.name == item.label;
          });
      if (def == args.op->attrs.end()) {
        return InvalidArgument(call.text, " has no attribute ", item.label);
      }
      std::vector<AttrValue> values;
      for (const Syntax& one :
           def->is_list ? item.items : absl::MakeConstSpan(&item, 1)) {
        HR_ASSIGN_OR_RETURN(AttrValue value, ReadAttr(one, def->kind, implied));
        values.push_back(std::move(value));
      }
      if (def->is_list && item.kind != Kind::kArray) {
        return InvalidArgument(def->name, " must be a list");
      }
      args.attrs.Set(def->name, def->is_list ? values : values[0]);
    }
    HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(std::move(args)));
    return Output{std::move(node)};
  }

  absl::Status ReadInputs(const Syntax& call, const Output* piped,
                          Node::Args& args, std::vector<Output>& captures) {
    const OpDef& op = *args.op;
    std::vector<const Syntax*> given;
    for (const Syntax& item : call.items) {
      if (item.label.empty() && item.kind != Kind::kFunction) {
        given.push_back(&item);
      }
    }
    const Syntax zero = {.kind = Kind::kNumber, .text = "0"};
    if (call.text == "range" && given.size() == 1) {
      given.insert(given.begin(), &zero);
    }
    std::vector<Input> inputs;
    absl::flat_hash_map<std::string_view, DataType> types;
    auto next = given.begin();
    for (const ArgDef& arg : op.inputs) {
      const size_t before = inputs.size();
      if (piped != nullptr) {
        inputs.push_back({&arg, nullptr, *std::exchange(piped, nullptr)});
      } else if (next != given.end() &&
                 arg.is_list() == ((*next)->kind == Kind::kList)) {
        for (const Syntax& item :
             arg.is_list() ? (*next)->items : absl::MakeConstSpan(*next, 1)) {
          inputs.push_back({&arg, IsLiteral(item) ? &item : nullptr});
          if (IsLiteral(item)) continue;
          HR_ASSIGN_OR_RETURN(inputs.back().value, Evaluate(item));
        }
        ++next;
      } else if (std::optional<Tensor> value = DefaultArgument(op, arg)) {
        inputs.push_back({&arg, nullptr, Node::Constant(*std::move(value))});
      } else if (!arg.is_list()) {
        return InvalidArgument(call.text, " needs its input ", arg.name);
      }
      args.arg_sizes.push_back(static_cast<int>(inputs.size() - before));
    }
    if (next != given.end() || piped != nullptr) {
      return InvalidArgument(call.text, " has too many inputs");
    }
    for (const Input& input : inputs) {
      if (input.literal == nullptr && !input.arg->type_attr.empty()) {
        types[input.arg->type_attr] = input.value.dtype();
      }
    }
    for (Input& input : inputs) {
      if (input.literal != nullptr) {
        const DataType dtype =
            LiteralType(op, *input.arg, NaturalType(*input.literal),
                        types[input.arg->type_attr]);
        HR_ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(*input.literal, dtype));
        input.value = Node::Constant(std::move(tensor));
      }
      if (input.arg->name == kCaptures) captures.push_back(input.value);
      args.inputs.push_back(std::move(input.value));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<AttrValue> ReadAttr(
      const Syntax& value, AttrKind kind,
      const std::optional<ElementSpec>& implied) {
    const auto scalar = [&]<typename T>(T read) -> absl::StatusOr<AttrValue> {
      if (ReadScalar(value, read)) return AttrValue(read);
      return InvalidArgument("'", value.text, "' is no ", kDataTypeOf<T>);
    };
    switch (kind) {
      case AttrKind::kInt:
        return scalar(int64_t{});
      case AttrKind::kFloat:
        return scalar(float{});
      case AttrKind::kBool:
        return scalar(bool{});
      case AttrKind::kString:
        return AttrValue(value.text);
      case AttrKind::kShape:
        return ReadShape(value);
      case AttrKind::kFunction:
        return ReadFunction(value, implied);
      case AttrKind::kType:
        if (const auto dtype = DataTypeFromName(value.text)) return *dtype;
        return InvalidArgument("'", value.text, "' is no dtype");
      default: {
        HR_ASSIGN_OR_RETURN(const Output tensor, Evaluate(value));
        if (tensor.constant() != nullptr) return *tensor.constant();
        return InvalidArgument("expected a constant");
      }
    }
  }

  absl::StatusOr<FunctionPtr> ReadFunction(
      const Syntax& function, const std::optional<ElementSpec>& implied) {
    if (function.kind != Kind::kFunction) {
      return InvalidArgument("expected a function");
    }
    ElementSpec specs;
    for (const Syntax& parameter : function.parameters) {
      if (parameter.spec) {
        specs.push_back(*parameter.spec);
      } else if (implied && implied->size() == function.parameters.size()) {
        specs.push_back((*implied)[specs.size()]);
      } else {
        return InvalidArgument("the type of ", parameter.text, " is not known");
      }
    }
    HR_ASSIGN_OR_RETURN(Function::Args args,
                        Scope(source_).Build(function, specs));
    return Function::Create(std::move(args));
  }

  const std::string_view source_;
  absl::flat_hash_map<std::string, Output> names_;
};

}  // namespace
}  // namespace text

absl::StatusOr<Output> ParseGraph(std::string_view source) {
  HR_ASSIGN_OR_RETURN(const text::Syntax graph, text::ParseSyntax(source));
  HR_ASSIGN_OR_RETURN(Function::Args args,
                      text::Scope(source).Build(graph, {}));
  if (args.results.size() != 1 || !args.effects.empty()) {
    return InvalidArgument("a graph has one result, and no effects beside it");
  }
  return std::move(args.results[0]);
}

}  // namespace headrace
