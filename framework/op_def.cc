#include "headrace/framework/op_def.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

constexpr std::pair<std::string_view, TypeSet> kTypeSets[] = {
    {"index", kIndexTypes},       {"signed", kSignedTypes},
    {"unsigned", kUnsignedTypes}, {"integer", kIntegerTypes},
    {"floating", kFloatTypes},    {"complex", kComplexTypes},
    {"real", kRealTypes},         {"number", kNumberTypes},
    {"plain", kPlainTypes},       {"type", kAllTypes},
};

constexpr std::pair<std::string_view, AttrKind> kKinds[] = {
    {"int", AttrKind::kInt},       {"float", AttrKind::kFloat},
    {"bool", AttrKind::kBool},     {"string", AttrKind::kString},
    {"shape", AttrKind::kShape},   {"tensor", AttrKind::kTensor},
    {"func", AttrKind::kFunction},
};

std::string_view Strip(std::string_view text) {
  return absl::StripAsciiWhitespace(text);
}

// The stripped text on either side of the first `separator`.
std::pair<std::string_view, std::string_view> Cut(std::string_view text,
                                                  std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {Strip(text), ""};
  return {Strip(text.substr(0, at)), Strip(text.substr(at + separator.size()))};
}

std::vector<std::string_view> Items(std::string_view text) {
  std::vector<std::string_view> items =
      absl::StrSplit(text, ',', absl::SkipWhitespace());
  for (std::string_view& item : items) item = Strip(item);
  return items;
}

// Removes `open` and `close` from around `text` if both are there.
bool Unwrap(std::string_view& text, std::string_view open,
            std::string_view close) {
  std::string_view inner = text;
  if (!absl::ConsumePrefix(&inner, open) ||
      !absl::ConsumeSuffix(&inner, close)) {
    return false;
  }
  text = inner;
  return true;
}

AttrDef& Declare(OpDef& op, std::string_view name) {
  for (AttrDef& attr : op.attrs) {
    if (attr.name == name) return attr;
  }
  op.attrs.emplace_back().name = name;
  return op.attrs.back();
}

absl::Status ParseArgs(std::string_view text, OpDef& op,
                       std::vector<ArgDef>& args) {
  if (!Unwrap(text, "(", ")")) return InvalidArgument("expected (...): ", text);
  for (std::string_view item : Items(text)) {
    auto [name, type] = Cut(item, ":");
    if (type.empty()) return InvalidArgument("argument without a type: ", item);
    ArgDef& arg = args.emplace_back();
    arg.name = name;
    if (const auto [count, rest] = Cut(type, "*"); !rest.empty()) {
      arg.number_attr = Declare(op, count).name;
      type = rest;
    }
    if (const std::optional<DataType> fixed = DataTypeFromName(type)) {
      arg.type = *fixed;
      continue;
    }
    const bool is_list = Unwrap(type, "[", "]");
    AttrDef& attr = Declare(op, type);
    attr.kind = AttrKind::kType;
    attr.is_list = is_list;
    (is_list ? arg.type_list_attr : arg.type_attr) = type;
  }
  return absl::OkStatus();
}

absl::StatusOr<TypeSet> ParseTypeSet(std::string_view name) {
  if (const std::optional<DataType> type = DataTypeFromName(name)) {
    return TypesOf(*type);
  }
  for (const auto& [candidate, set] : kTypeSets) {
    if (candidate == name) return set;
  }
  return InvalidArgument("unknown type ", name);
}

absl::Status ParseKind(std::string_view text, AttrDef& attr) {
  attr.optional = absl::ConsumeSuffix(&text, "?");
  attr.is_list = Unwrap(text, "list(", ")");
  for (const auto& [name, kind] : kKinds) {
    if (name != text) continue;
    attr.kind = kind;
    return absl::OkStatus();
  }
  Unwrap(text, "{", "}");
  if (Items(text).empty()) return InvalidArgument(attr.name, " has no kind");
  attr.allowed_types = 0;
  for (std::string_view item : Items(text)) {
    if (Unwrap(item, "'", "'")) {
      attr.kind = AttrKind::kString;
      attr.allowed_strings.emplace_back(item);
    } else {
      attr.kind = AttrKind::kType;
      HR_ASSIGN_OR_RETURN(const TypeSet set, ParseTypeSet(item));
      attr.allowed_types |= set;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<AttrValue> ParseValue(std::string_view text, AttrKind kind) {
  int64_t whole;
  float real;
  if (kind == AttrKind::kInt && absl::SimpleAtoi(text, &whole)) return whole;
  if (kind == AttrKind::kFloat && absl::SimpleAtof(text, &real)) return real;
  if (kind == AttrKind::kBool && (text == "true" || text == "false")) {
    return text == "true";
  }
  if (kind == AttrKind::kString && Unwrap(text, "'", "'")) {
    return std::string(text);
  }
  if (kind == AttrKind::kType && DataTypeFromName(text)) {
    return *DataTypeFromName(text);
  }
  if (kind == AttrKind::kShape && text == "unknown") {
    return TensorShape::Unknown();
  }
  return InvalidArgument("bad default ", text);
}

}  // namespace

const AttrDef* OpDef::FindAttr(std::string_view attr_name) const {
  for (const AttrDef& attr : attrs) {
    if (attr.name == attr_name) return &attr;
  }
  return nullptr;
}

absl::Status ParseSignature(std::string_view signature, OpDef& op) {
  const auto [call, outputs] = Cut(signature, "->");
  op.name = Cut(call, "(").first;
  HR_RETURN_IF_ERROR(ParseArgs(call.substr(op.name.size()), op, op.inputs));
  return ParseArgs(outputs, op, op.outputs);
}

absl::Status ParseAttr(std::string_view declaration, OpDef& op) {
  const auto [name, rest] = Cut(declaration, ":");
  auto [kind, value] = Cut(rest, "=");
  AttrDef& attr = Declare(op, name);
  HR_RETURN_IF_ERROR(ParseKind(kind, attr));
  if (value.empty()) return absl::OkStatus();
  if (!attr.is_list) {
    HR_ASSIGN_OR_RETURN(attr.default_value, ParseValue(value, attr.kind));
    return absl::OkStatus();
  }
  if (!Unwrap(value, "[", "]")) return InvalidArgument("bad default ", value);
  std::vector<AttrValue> items;
  for (std::string_view item : Items(value)) {
    HR_ASSIGN_OR_RETURN(AttrValue parsed, ParseValue(item, attr.kind));
    items.push_back(std::move(parsed));
  }
  attr.default_value = std::move(items);
  return absl::OkStatus();
}

}  // namespace headrace
