#include "headrace/framework/node_attrs.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

std::string TypeNames(TypeSet set) {
  std::vector<DataType> types;
  for (int number = 0; number < 32; ++number) {
    const std::optional<DataType> type = DataTypeFromNumber(number);
    if (type && IsIn(*type, set)) types.push_back(*type);
  }
  return absl::StrJoin(types, ", ");
}

absl::Status CheckItem(const AttrDef& def, const AttrValue& value) {
  if (value.kind() != def.kind ||
      (def.kind == AttrKind::kFunction && value.function() == nullptr)) {
    return AsTypeError(InvalidArgument("attribute ", def.name, " cannot be ",
                                       value.ToString()));
  }
  if (def.kind == AttrKind::kType && !IsIn(value.type(), def.allowed_types)) {
    return AsTypeError(InvalidArgument(
        "dtype ", value.type(), " is not supported for ", def.name,
        "; it must be one of ", TypeNames(def.allowed_types)));
  }
  if (def.kind == AttrKind::kString && !def.allowed_strings.empty() &&
      std::ranges::count(def.allowed_strings, value.s()) == 0) {
    return InvalidArgument(def.name, " must be one of '",
                           absl::StrJoin(def.allowed_strings, "', '"),
                           "', not ", value.ToString());
  }
  if (def.kind == AttrKind::kShape &&
      (value.shape().rank() > kMaxRank ||
       std::ranges::any_of(value.shape().dims(),
                           [](int64_t size) { return size < kUnknownDim; }))) {
    return InvalidArgument(def.name, " is not a valid shape: ", value.shape());
  }
  return absl::OkStatus();
}

absl::Status CheckAttrs(const OpDef& op, const AttrMap& attrs) {
  for (const auto& [name, value] : attrs) {
    if (name.starts_with('_')) continue;
    const AttrDef* def = op.FindAttr(name);
    if (def == nullptr) return InvalidArgument("has no attribute ", name);
    if (!def->is_list) {
      HR_RETURN_IF_ERROR(CheckItem(*def, value));
    } else if (value.kind() != AttrKind::kList) {
      return AsTypeError(
          InvalidArgument("attribute ", name, " must be a list"));
    } else {
      for (const AttrValue& item : value.list()) {
        HR_RETURN_IF_ERROR(CheckItem(*def, item));
      }
    }
  }
  for (const auto* args : {&op.inputs, &op.outputs}) {
    for (const ArgDef& arg : *args) {
      const AttrValue* count = attrs.Find(arg.number_attr);
      if (count != nullptr && (count->i() < 0 || count->i() > kMaxArgSize)) {
        return InvalidArgument(arg.number_attr, " must be between 0 and ",
                               kMaxArgSize, ", not ", count->i());
      }
    }
  }
  return absl::OkStatus();
}

// Lists whose lengths nothing gives share the remaining inputs equally, which
// is sound if they also share the attribute that holds the length.
absl::StatusOr<std::vector<int>> InferArgSizes(const OpDef& op, int num_inputs,
                                               const AttrMap& attrs) {
  std::vector<int> sizes;
  std::string open_attr;
  int open = 0;
  for (const ArgDef& arg : op.inputs) {
    sizes.push_back(ArgSize(arg, attrs));
    if (sizes.back() >= 0) {
      num_inputs -= sizes.back();
      continue;
    }
    const std::string attr = arg.number_attr + arg.type_list_attr;
    if (open++ > 0 && attr != open_attr) {
      return InvalidArgument("needs attribute ", attr, " or ", open_attr);
    }
    open_attr = attr;
  }
  if (open > 0) std::ranges::replace(sizes, -1, std::max(0, num_inputs / open));
  return sizes;
}

// Sets an attribute that input `arg` implies, or checks that it agrees.
absl::Status Imply(const ArgDef& arg, const std::string& name, AttrValue value,
                   AttrMap& attrs) {
  const AttrValue* known = attrs.Find(name);
  if (known == nullptr) {
    attrs.Set(name, std::move(value));
  } else if (*known != value) {
    return AsTypeError(InvalidArgument("input '", arg.name, "' has ", name, " ",
                                       value.ToString(), ", but ",
                                       known->ToString(), " is expected"));
  }
  return absl::OkStatus();
}

absl::Status BindInput(const ArgDef& arg, absl::Span<const Output> inputs,
                       AttrMap& attrs) {
  if (!arg.type_list_attr.empty()) {
    std::vector<AttrValue> types;
    for (const Output& input : inputs) types.emplace_back(input.dtype());
    return Imply(arg, arg.type_list_attr, std::move(types), attrs);
  }
  if (!arg.number_attr.empty()) {
    HR_RETURN_IF_ERROR(
        Imply(arg, arg.number_attr, static_cast<int>(inputs.size()), attrs));
  } else if (inputs.size() != 1) {
    return InvalidArgument("input '", arg.name, "' must be one tensor");
  }
  for (const Output& input : inputs) {
    if (!arg.type_attr.empty()) {
      HR_RETURN_IF_ERROR(Imply(arg, arg.type_attr, input.dtype(), attrs));
    } else if (input.dtype() != arg.type) {
      return AsTypeError(InvalidArgument("input '", arg.name, "' must be ",
                                         arg.type, ", not ", input.dtype()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompleteAttrs(const OpDef& op, absl::Span<const Output> inputs,
                           absl::Span<const int> arg_sizes, AttrMap& attrs) {
  HR_RETURN_IF_ERROR(CheckAttrs(op, attrs));
  std::vector<int> inferred;
  if (arg_sizes.empty()) {
    HR_ASSIGN_OR_RETURN(inferred, InferArgSizes(op, inputs.size(), attrs));
    arg_sizes = inferred;
  }
  size_t expected = 0;
  for (int size : arg_sizes) {
    if (size < 0)
      return InvalidArgument("an argument cannot have ", size, " tensors");
    expected += size;
  }
  if (arg_sizes.size() != op.inputs.size() || expected != inputs.size()) {
    return InvalidArgument("takes ", expected, " inputs, not ", inputs.size());
  }
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    HR_RETURN_IF_ERROR(
        BindInput(op.inputs[i], inputs.first(arg_sizes[i]), attrs));
    inputs.remove_prefix(arg_sizes[i]);
  }
  for (const AttrDef& def : op.attrs) {
    if (def.optional || attrs.Find(def.name) != nullptr) continue;
    if (!def.default_value)
      return InvalidArgument("needs attribute ", def.name);
    attrs.Set(def.name, *def.default_value);
  }
  return CheckAttrs(op, attrs);
}

int ArgSize(const ArgDef& arg, const AttrMap& attrs) {
  if (!arg.is_list()) return 1;
  if (!arg.number_attr.empty()) {
    const AttrValue* count = attrs.Find(arg.number_attr);
    return count == nullptr ? -1 : static_cast<int>(count->i());
  }
  const AttrValue* types = attrs.Find(arg.type_list_attr);
  return types == nullptr ? -1 : static_cast<int>(types->list().size());
}

std::vector<DataType> ArgTypes(absl::Span<const ArgDef> args,
                               const AttrMap& attrs) {
  std::vector<DataType> types;
  for (const ArgDef& arg : args) {
    if (!arg.type_list_attr.empty()) {
      for (const AttrValue& type : attrs.Find(arg.type_list_attr)->list()) {
        types.push_back(type.type());
      }
    } else {
      types.insert(
          types.end(), ArgSize(arg, attrs),
          arg.type_attr.empty() ? arg.type : attrs.Find(arg.type_attr)->type());
    }
  }
  return types;
}

std::vector<FunctionPtr> FunctionsIn(const AttrMap& attrs) {
  std::vector<FunctionPtr> functions;
  for (const auto& [name, value] : attrs) {
    for (const AttrValue& item : value.kind() == AttrKind::kList
                                     ? value.list()
                                     : absl::MakeConstSpan(&value, 1)) {
      if (item.kind() != AttrKind::kFunction) break;
      functions.push_back(item.function());
    }
  }
  return functions;
}

}  // namespace headrace
