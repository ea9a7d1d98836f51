#include "headrace/framework/titles.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"

namespace headrace {
namespace {

std::string_view WithoutVersion(std::string_view op) {
  if (op.size() > 2 && op[op.size() - 2] == 'V' &&
      absl::ascii_isdigit(op.back())) {
    op.remove_suffix(2);
  }
  return op;
}

std::string_view PlainName(std::string_view op) {
  return WithoutVersion(absl::StripPrefix(op, "_"));
}

std::string_view WithoutFolder(std::string_view location) {
  return location.substr(location.rfind('/') + 1);
}

std::string MethodOf(const OpDef& op) {
  // Readers are classes.
  if (op.Is(kReader)) return std::string(PlainName(op.name));
  const std::string name = SnakeName(
      PlainName(op.sequential_op.empty() ? op.name : op.sequential_op));
  if (name == "tensor_slice") return "from_tensor_slices";
  return name == "tensor" ? "from_tensors" : name;
}

}  // namespace

std::string StageTitle(const Node& stage) {
  if (const AttrValue* title = stage.attrs().Find(kTitleAttr))
    return title->s();
  std::string title = MethodOf(stage.op());
  std::vector<std::string> functions;
  for (const FunctionPtr& function : FunctionsIn(stage.attrs())) {
    if (!function->name().empty()) functions.push_back(function->name());
  }
  if (!functions.empty())
    absl::StrAppend(&title, "(", absl::StrJoin(functions, ", "), ")");
  if (stage.location().empty()) return title;
  return absl::StrCat(title, " at ", WithoutFolder(stage.location()));
}

std::string OpsTitle(absl::Span<const Node* const> ops) {
  constexpr size_t kMaxNames = 5;
  std::vector<std::string_view> names;
  std::string_view file;
  std::vector<int> lines;
  for (const Node* op : ops) {
    const std::string_view name = PlainName(op->op().name);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    const std::string_view location = WithoutFolder(op->location());
    const size_t colon = location.rfind(':');
    int line = 0;
    if (colon == std::string_view::npos ||
        !absl::SimpleAtoi(location.substr(colon + 1), &line)) {
      continue;
    }
    if (file.empty()) file = location.substr(0, colon);
    if (file == location.substr(0, colon)) lines.push_back(line);
  }
  if (names.size() > kMaxNames) {
    names.resize(kMaxNames);
    names.back() = "...";
  }
  std::string title = absl::StrJoin(names, ", ");
  if (lines.empty()) return title;
  const auto [first, last] = std::ranges::minmax(lines);
  absl::StrAppend(&title, " at ", file, ":", first);
  return first == last ? title : absl::StrCat(title, "-", last);
}

std::string SnakeName(std::string_view op) {
  const std::string camel = absl::StrReplaceAll(
      WithoutVersion(op), {{"Dataset", ""}, {"TF", "Tf"}, {"CSV", "Csv"}});
  std::string snake;
  for (char c : camel) {
    if (absl::ascii_isupper(c) && !snake.empty() && snake != "_") snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

}  // namespace headrace
