#include "headrace/kernels/json/json_schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "headrace/framework/errors.h"

namespace headrace::json {
namespace {

constexpr TypeSet kColumnTypes =
    kRealTypes | TypesOf(DataType::kBool, DataType::kString);

std::vector<std::string> SplitName(std::string_view name) {
  std::vector<std::string> path(1);
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '.') {
      path.emplace_back();
      continue;
    }
    if (name[i] == '\\' && i + 1 < name.size()) ++i;
    path.back().push_back(name[i]);
  }
  return path;
}

// Returns the keys from the top to the end of `path`, and adds the new ones.
std::vector<int> AddPath(absl::Span<const std::string> path,
                         std::vector<Key>& keys) {
  std::vector<int> way = {0};
  for (const std::string& name : path) {
    Key& parent = keys[way.back()];
    const auto [child, is_new] = parent.children.emplace(name, keys.size());
    const bool is_top = way.size() == 1;
    way.push_back(child->second);
    if (!is_new) continue;
    parent.in_order.push_back(way.back());
    keys.push_back({is_top ? name : absl::StrCat(parent.name, ".", name)});
  }
  return way;
}

absl::Status Check(const Column& column) {
  if (!IsIn(column.dtype, kColumnTypes)) {
    return InvalidArgument("JSON has no values for the column '", column.name,
                           "' of ", column.dtype);
  }
  // A batch takes one more.
  if (!column.shape.has_rank() || column.shape.rank() >= kMaxRank) {
    return InvalidArgument("the column '", column.name,
                           "' needs a known rank below ", kMaxRank, ", not ",
                           column.shape);
  }
  return absl::OkStatus();
}

absl::Status AddDefaults(const Node& node, std::vector<Column>& columns) {
  const absl::Span<const AttrValue> values = node.attr("defaults").list();
  const std::vector<int64_t> owners = node.attr("default_columns").ints();
  if (values.size() != owners.size()) {
    return InvalidArgument("each default needs one of default_columns");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (owners[i] < 0 || owners[i] >= std::ssize(columns)) {
      return InvalidArgument("there is no column ", owners[i],
                             " for a default");
    }
    Column& column = columns[owners[i]];
    const Tensor& value = values[i].tensor();
    const int skipped = column.shape.rank() - value.rank();
    if (value.dtype() != column.dtype || skipped < 0 ||
        (value.shape() != TensorShape{0} &&
         !column.shape.Subshape(skipped).IsCompatibleWith(value.shape()))) {
      return InvalidArgument("a default of ", value.dtype(), value.shape(),
                             " does not fit the column '", column.name, "' of ",
                             column.dtype, column.shape);
    }
    column.defaults.push_back(value);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Schema> Schema::Of(const Node& node) {
  const absl::Span<const AttrValue> names = node.attr("columns").list();
  const absl::Span<const AttrValue> types = node.attr("types").list();
  const absl::Span<const AttrValue> shapes = node.attr("shapes").list();
  std::vector<int64_t> ragged = node.attr("ragged_ranks").ints();
  if (ragged.empty()) ragged.assign(names.size(), -1);
  if (names.empty()) return InvalidArgument("there must be a column");
  if (types.size() != names.size() || shapes.size() != names.size() ||
      ragged.size() != names.size()) {
    return InvalidArgument(
        "each column needs one type, one shape and one ragged rank");
  }
  Schema schema = {.keys = {Key()}};
  for (int i = 0; i < std::ssize(names); ++i) {
    const std::vector<int> way = AddPath(SplitName(names[i].s()), schema.keys);
    for (const int key : way) schema.keys[key].columns.push_back(i);
    Key& own = schema.keys[way.back()];
    own.is_column = true;
    Column column = {own.name, types[i].type(), shapes[i].shape()};
    HR_RETURN_IF_ERROR(Check(column));
    if (ragged[i] < -1 || ragged[i] > column.shape.rank()) {
      return InvalidArgument("the column '", column.name, "' of shape ",
                             column.shape, " has no ragged rank ", ragged[i]);
    }
    column.ragged_rank = static_cast<int>(ragged[i]);
    schema.columns.push_back(std::move(column));
  }
  for (const AttrValue& name : node.attr("closed").list()) {
    std::vector<std::string> path = SplitName(name.s());
    path.pop_back();
    const int key = AddPath(path, schema.keys).back();
    schema.keys[key].is_closed = true;
  }
  for (const Key& key : schema.keys) {
    if (key.is_column && (key.columns.size() > 1 || !key.children.empty())) {
      return InvalidArgument("the column '", key.name,
                             "' is named twice, or has others within it");
    }
  }
  HR_RETURN_IF_ERROR(AddDefaults(node, schema.columns));
  return schema;
}

void SchemaAttrs(OpBuilder& op) {
  op.Attr("columns: list(string)")
      .Attr("types: list(type)")
      .Attr("shapes: list(shape)")
      .Attr("ragged_ranks: list(int) = []")
      .Attr("defaults: list(tensor) = []")
      .Attr("default_columns: list(int) = []")
      .Attr("closed: list(string) = []");
}

}  // namespace headrace::json
