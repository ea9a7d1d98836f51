// PrintGraph. It does not recurse along inputs, since graphs may be very deep.

#include <charconv>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/text/conventions.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace text {
namespace {

// A value that lies deeper within an expression gets a name.
constexpr int kMaxInlineDepth = 3;

std::string Quote(std::string_view bytes) {
  return absl::StrCat("\"", absl::CHexEscape(bytes), "\"");
}

template <typename T>
std::string ScalarText(const T& value) {
  if constexpr (std::is_same_v<T, String>) {
    return Quote(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else {
    char digits[32];
    std::string text(digits, std::to_chars(digits, std::end(digits),
                                           static_cast<ComputeType<T>>(value))
                                 .ptr);
    const bool looks_whole =
        text.find_first_not_of("-0123456789") == std::string::npos;
    return !std::is_integral_v<T> && looks_whole ? text + ".0" : text;
  }
}

std::string ValuesText(const Tensor& tensor) {
  if (tensor.rank() > 0) {
    std::vector<std::string> rows;
    for (int64_t i = 0; i < tensor.dim(0); ++i) {
      rows.push_back(ValuesText(tensor.Row(i)));
    }
    return absl::StrCat("[", absl::StrJoin(rows, ", "), "]");
  }
  constexpr TypeSet kTypes =
      kRealTypes | TypesOf(DataType::kBool, DataType::kString);
  return *Dispatch<kTypes>(tensor.dtype(),
                           [&]<typename T>() -> absl::StatusOr<std::string> {
                             return ScalarText(tensor.scalar<T>());
                           });
}

std::string ShapeText(const TensorShape& shape) {
  if (!shape.has_rank()) return "unknown";
  return absl::StrCat("[", absl::StrJoin(shape.dims(), ", "), "]");
}

DataType NaturalType(const Tensor& tensor) {
  if (tensor.size() == 0 || IsIn(tensor.dtype(), kIntegerTypes)) {
    return DataType::kInt64;
  }
  return IsIn(tensor.dtype(), kFloatTypes) ? DataType::kFloat32
                                           : tensor.dtype();
}

// Whether the node's inputs give the attribute.
bool IsImplied(const OpDef& op, std::string_view attr) {
  return std::ranges::any_of(op.inputs, [&](const ArgDef& arg) {
    return arg.type_attr == attr || arg.type_list_attr == attr ||
           arg.number_attr == attr;
  });
}

void CountOps(const Function& function,
              std::map<std::string, int64_t>& counts) {
  for (const NodePtr& node : function.body()) {
    if (!node->is_constant()) ++counts[ShortName(node->op())];
    for (const FunctionPtr& inner : FunctionsIn(node->attrs()))
      CountOps(*inner, counts);
  }
}

// Stands for a body that is too long to show.
std::string Outline(const Function& function) {
  constexpr size_t kMaxNamed = 6;
  std::map<std::string, int64_t> counts;
  CountOps(function, counts);
  std::vector<std::pair<std::string, int64_t>> ops(counts.begin(),
                                                   counts.end());
  std::ranges::sort(
      ops, {}, [](const auto& op) { return std::pair(-op.second, op.first); });
  int64_t total = 0;
  std::string commonest;
  for (size_t i = 0; i < ops.size(); ++i) {
    total += ops[i].second;
    if (i < kMaxNamed)
      absl::StrAppend(&commonest, ", ", ops[i].second, " ", ops[i].first);
  }
  return absl::StrCat("<", Quote(function.name()), ": ", total, " ops",
                      commonest, ops.size() > kMaxNamed ? ", ...>" : ">");
}

// Prints one function, or the main graph.
class Printer {
 public:
  Printer(const PrintOptions& options, int level)
      : options_(options), level_(level) {}

  std::string Print(const Function::Args& args) {
    std::vector<NodePtr> roots = args.effects;
    for (const Output& result : args.results) {
      roots.push_back(result.node);
      ++values_[result.node.get()].uses;
    }
    absl::flat_hash_set<const Node*> effects;
    for (const NodePtr& effect : args.effects) effects.insert(effect.get());
    const std::vector<NodePtr> nodes = InCanonicalOrder(roots);
    for (const NodePtr& node : nodes) {
      for (const Output& input : node->inputs()) {
        ++values_[input.node.get()].uses;
      }
    }

    std::vector<std::string> lines;
    for (const NodePtr& node : nodes) {
      if (node->is_constant() || node->is_parameter()) continue;
      // Its inputs have entries already, so this one does not move.
      Value& value = values_[node.get()];
      value.text = Call(*node, value.depth);
      const bool is_effect = effects.contains(node.get());
      if (value.uses == 1 && value.depth < kMaxInlineDepth && !is_effect) {
        value.is_inline = true;
      } else if (value.uses == 0) {
        lines.push_back(std::move(value.text));
      } else {
        const std::string name = absl::StrCat("v", names_++);
        lines.push_back(
            absl::StrCat(name, " = ", std::exchange(value.text, name)));
        if (is_effect && !node->Is(kSideEffect | kCheck)) lines.push_back(name);
        value.depth = 0;
      }
    }
    std::vector<std::string> results;
    for (const Output& result : args.results) results.push_back(Use(result));
    lines.push_back(absl::StrJoin(results, ", "));
    return absl::StrJoin(lines, absl::StrCat(";", Break(0)));
  }

 private:
  struct Value {
    int uses = 0;
    int depth = 0;
    bool is_inline = false;
    std::string text;
  };

  // Each node after its inputs, from left to right.
  static std::vector<NodePtr> InCanonicalOrder(
      const std::vector<NodePtr>& roots) {
    std::vector<NodePtr> order;
    absl::flat_hash_set<const Node*> seen;
    std::vector<std::pair<NodePtr, size_t>> stack;
    for (const NodePtr& root : roots) {
      if (seen.insert(root.get()).second) stack.emplace_back(root, 0);
      while (!stack.empty()) {
        auto& [node, next] = stack.back();
        if (next == node->inputs().size()) {
          order.push_back(std::move(node));
          stack.pop_back();
        } else if (NodePtr input = node->input(next++).node;
                   seen.insert(input.get()).second) {
          stack.emplace_back(std::move(input), 0);
        }
      }
    }
    return order;
  }

  std::string Break(int extra) const {
    if (!options_.multiline) return " ";
    return absl::StrCat("\n", std::string(4 * level_ + extra, ' '));
  }

  // `bare` is the dtype that the literal would have without one of its own.
  std::string Literal(const Tensor& tensor, DataType bare) const {
    if (tensor.size() > options_.max_values ||
        IsIn(tensor.dtype(), kHandleTypes | kComplexTypes) ||
        MemorySize(tensor) / 256 > options_.max_values) {
      const Variant* value =
          IsIn(tensor.dtype(), kHandleTypes) && tensor.rank() == 0
              ? &tensor.scalar<Variant>()
              : nullptr;
      return absl::StrCat("<",
                          value != nullptr && *value != nullptr
                              ? std::string((*value)->type_name())
                              : TensorSpec::Of(tensor).ToString(),
                          ">");
    }
    if (tensor.size() == 0 && tensor.rank() > 1) {
      return absl::StrCat(tensor.dtype(), "([], ", ShapeText(tensor.shape()),
                          ")");
    }
    if (tensor.dtype() == bare) return ValuesText(tensor);
    return absl::StrCat(tensor.dtype(), "(", ValuesText(tensor), ")");
  }

  std::string Use(const Output& output) {
    if (output.node->is_constant()) {
      return Literal(*output.constant(), NaturalType(*output.constant()));
    }
    Value& value = values_[output.node.get()];
    std::string text = value.is_inline ? std::move(value.text) : value.text;
    if (output.index > 0) absl::StrAppend(&text, ":", output.index);
    return text;
  }

  std::string Input(const Node& node, const ArgDef& arg, const Output& input) {
    if (!input.node->is_constant()) return Use(input);
    DataType sibling = DataType::kInvalid;
    for (const ArgDef& other : node.op().inputs) {
      if (arg.type_attr.empty() || other.type_attr != arg.type_attr) continue;
      const ArgRange range = node.input_range(other.name);
      for (int i = range.begin; i < range.end(); ++i) {
        if (!node.input(i).node->is_constant()) sibling = input.dtype();
      }
    }
    const Tensor& tensor = *input.constant();
    return Literal(tensor,
                   LiteralType(node.op(), arg, NaturalType(tensor), sibling));
  }

  static bool IsDefault(const Node& node, const ArgDef& arg) {
    const ArgRange range = node.input_range(arg.name);
    if (arg.is_list()) return range.size == 0;
    const std::optional<Tensor> usual = DefaultArgument(node.op(), arg);
    const Output& input = node.input(range.begin);
    return usual && (arg.type == DataType::kResource ||
                     (input.node->is_constant() &&
                      SameContents(*usual, *input.constant())));
  }

  std::string Call(const Node& node, int& depth) {
    const OpDef& op = node.op();
    absl::Span<const ArgDef> args = op.inputs;
    while (!args.empty() && IsDefault(node, args.back())) args.remove_suffix(1);
    std::string text;
    if (op.Is(kDataset) && !args.empty() && !args[0].is_list() &&
        args[0].type == DataType::kVariant) {
      depth = values_[node.input(0).node.get()].depth;
      text = Use(node.input(0));
      absl::StrAppend(&text, Break(2), "| ");
      args.remove_prefix(1);
    }
    const std::string name = ShortName(op);
    std::vector<std::string> parts;
    AddFunctions(node, parts);
    for (const ArgDef& arg : args) {
      const ArgRange range = node.input_range(arg.name);
      std::vector<std::string> items;
      for (int i = range.begin; i < range.end(); ++i) {
        const Output& input = node.input(i);
        depth = std::max(depth, values_[input.node.get()].depth + 1);
        items.push_back(Input(node, arg, input));
      }
      if (!arg.is_list()) {
        parts.push_back(std::move(items[0]));
      } else if (!items.empty() ||
                 (&arg != &args.back() && (&arg + 1)->is_list())) {
        parts.push_back(absl::StrCat("{", absl::StrJoin(items, ", "), "}"));
      }
    }
    if (name == "range" && parts.size() == 2 && parts[0] == "0") {
      parts.erase(parts.begin());
    }
    AddAttrs(node, parts);
    absl::StrAppend(&text, name, "(", absl::StrJoin(parts, ", "), ")");
    return text;
  }

  void AddFunctions(const Node& node, std::vector<std::string>& parts) const {
    for (const AttrDef& def : node.op().attrs) {
      if (def.kind != AttrKind::kFunction) continue;
      parts.push_back(absl::StrCat(def.is_list ? def.name + "=" : "",
                                   Attr(node, node.attr(def.name))));
    }
  }

  void AddAttrs(const Node& node, std::vector<std::string>& parts) const {
    for (const auto& [name, value] : node.attrs()) {
      const AttrDef* def = node.op().FindAttr(name);
      if (def == nullptr || def->optional || def->default_value == value ||
          def->kind == AttrKind::kFunction || IsImplied(node.op(), name)) {
        continue;
      }
      if (name != "metadata") {
        parts.push_back(absl::StrCat(name, "=", Attr(node, value)));
      } else if (StageName(node) != node.op().name) {
        parts.push_back(absl::StrCat("name=", Quote(StageName(node))));
      }
    }
  }

  std::string Attr(const Node& node, const AttrValue& value) const {
    switch (value.kind()) {
      case AttrKind::kInt:
        return ScalarText(value.i());
      case AttrKind::kFloat:
        return ScalarText(value.f());
      case AttrKind::kBool:
        return ScalarText(value.b());
      case AttrKind::kString:
        return Quote(value.s());
      case AttrKind::kType:
        return std::string(DataTypeName(value.type()));
      case AttrKind::kShape:
        return ShapeText(value.shape());
      case AttrKind::kTensor:
        return Literal(value.tensor(), NaturalType(value.tensor()));
      case AttrKind::kFunction:
        return FunctionText(node, *value.function());
      case AttrKind::kList:
        break;
    }
    std::vector<std::string> items;
    for (const AttrValue& item : value.list()) {
      items.push_back(Attr(node, item));
    }
    return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
  }

  std::string FunctionText(const Node& node, const Function& function) const {
    const ArgRange captures = node.input_range(kCaptures);
    const std::optional<ElementSpec> implied = ImpliedParameters(
        node.op(), node.inputs().empty() ? nullptr : node.inputs().data(),
        node.inputs().subspan(captures.begin, captures.size));
    Printer inner(options_, level_ + 1);
    std::vector<std::string> parameters;
    const size_t count = function.parameters().size();
    for (size_t i = 0; i < count; ++i) {
      const Output& parameter = function.parameters()[i];
      std::string name =
          count <= 3 ? std::string(1, "xyz"[i]) : absl::StrCat("x", i);
      inner.values_[parameter.node.get()].text = name;
      if (!implied || implied->size() != count ||
          (*implied)[i] != parameter.spec()) {
        absl::StrAppend(&name, ": ", parameter.spec().ToString());
      }
      parameters.push_back(std::move(name));
    }
    std::string body = inner.Print(function.ToArgs());
    if (std::ranges::count(body, '\n') >= options_.max_function_lines)
      body = Outline(function);
    const bool broken = body.find('\n') != std::string::npos;
    return absl::StrCat("fn(", absl::StrJoin(parameters, ", "), ") {",
                        broken ? inner.Break(0) : " ", body,
                        broken ? Break(2) : " ", "}");
  }

  const PrintOptions& options_;
  const int level_;
  int names_ = 0;
  absl::flat_hash_map<const Node*, Value> values_;
};

}  // namespace
}  // namespace text

std::string PrintGraph(const Output& graph, const PrintOptions& options) {
  return text::Printer(options, 0).Print({.results = {graph}});
}

}  // namespace headrace
