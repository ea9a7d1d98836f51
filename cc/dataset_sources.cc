// The sources that tf.data lacks, and the parser that one of them shares.

#include <utility>
#include <vector>

#include "headrace/cc/dataset.h"
#include "headrace/cc/ops.h"

namespace headrace::data {
namespace {

AttrMap JsonAttrs(const std::vector<JsonColumn>& columns) {
  std::vector<AttrValue> names, types, shapes, defaults, default_columns;
  for (const JsonColumn& column : columns) {
    if (column.fallback) {
      defaults.emplace_back(*column.fallback);
      default_columns.emplace_back(static_cast<int64_t>(names.size()));
    }
    names.emplace_back(column.name);
    types.emplace_back(column.dtype);
    shapes.emplace_back(column.shape);
  }
  return {{"columns", std::move(names)},
          {"types", std::move(types)},
          {"shapes", std::move(shapes)},
          {"defaults", std::move(defaults)},
          {"default_columns", std::move(default_columns)}};
}

}  // namespace

Values ParseJson(const Value& text, const std::vector<JsonColumn>& columns) {
  const Value parsed = Apply("_ParseJson", {text}, JsonAttrs(columns));
  Values values;
  for (int i = 0; i < std::ssize(columns); ++i) {
    values.push_back(parsed.output(i));
  }
  return values;
}

Dataset Dataset::JsonLines(const Value& files,
                           const std::vector<JsonColumn>& columns) {
  return Dataset(Apply("_JsonLinesDataset", {files}, JsonAttrs(columns)));
}

Dataset Dataset::Tokens(const Value& files, int64_t length, int64_t overlap,
                        std::optional<DataType> dtype) {
  AttrMap attrs = {{"length", length}, {"overlap", overlap}};
  if (dtype) attrs.Set("dtype", *dtype);
  return Dataset(Apply("_TokenDataset", {files}, std::move(attrs)));
}

}  // namespace headrace::data
