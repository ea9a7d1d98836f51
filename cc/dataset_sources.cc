// The sources, and the parser that one of them shares.

#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "headrace/cc/dataset.h"
#include "headrace/cc/internal/composing.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/raw_ops.h"
#include "headrace/framework/dataset_graph.h"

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

Dataset Dataset::Range(const Value& start, const Value& stop,
                       const Value& step) {
  return Dataset(Apply("RangeDataset", {start, stop, step}));
}

Dataset Dataset::FromTensors(const Values& components) {
  return Dataset(Apply("TensorDataset", components));
}

Dataset Dataset::FromTensorSlices(const Values& components) {
  return Dataset(Apply("TensorSliceDataset", components));
}

Dataset Dataset::ListFiles(const std::string& pattern) {
  const auto match = [&]() -> Value {
    HR_ASSIGN_OR_RETURN(const Output graph,
                        Apply("MatchingFiles", {pattern}).graph());
    HR_ASSIGN_OR_RETURN(Tensor files, EvaluateGraph(graph));
    if (files.size() == 0) return InvalidArgument("no files match ", pattern);
    return files;
  };
  return Dataset(Apply("TensorSliceDataset", {match()}, {{"is_files", true}}));
}

Dataset Dataset::TFRecords(const Value& files, const std::string& compression) {
  return Dataset(Apply("TFRecordDataset", {files, compression, kAutoTune}));
}

Dataset Dataset::TextLines(const Value& files, const std::string& compression) {
  return Dataset(Apply("TextLineDataset", {files, compression, kAutoTune}));
}

Dataset Dataset::Counter(int64_t start, int64_t step) {
  using Limits = std::numeric_limits<int64_t>;
  return Range(start, step < 0 ? Limits::min() : Limits::max(), step);
}

Dataset Dataset::FixedLengthRecords(const Value& files, int64_t record_bytes,
                                    int64_t header_bytes, int64_t footer_bytes,
                                    const std::string& compression) {
  return Dataset(raw::FixedLengthRecordDatasetV2(
      files, header_bytes, record_bytes, footer_bytes, kAutoTune, compression));
}

Dataset Dataset::Csv(const Value& files, const std::vector<CsvColumn>& columns,
                     const CsvOptions& options) {
  Values defaults;
  for (const CsvColumn& column : columns) {
    defaults.push_back(
        column.fallback ? raw::Reshape(Value(*column.fallback).As(column.dtype),
                                       Value::Ints({1}))
                        : raw::Fill(Value::Ints({0}), Zero(column.dtype)));
  }
  return Dataset(raw::CSVDataset(files, options.compression, kAutoTune,
                                 options.header, options.delimiter,
                                 options.use_quotes, options.na_value,
                                 Value::Ints(options.select), defaults));
}

Dataset Dataset::WebDataset(
    const Value& files, const std::vector<std::string>& fields,
    const std::map<std::string, std::string>& defaults) {
  std::vector<AttrValue> optional, values;
  for (const auto& [field, value] : defaults) {
    if (!absl::c_linear_search(fields, field)) {
      return Dataset(InvalidArgument("there is a default for ", field,
                                     ", which is no field"));
    }
    optional.emplace_back(field);
    values.emplace_back(value);
  }
  return Dataset(Apply("_WebDataset", {files},
                       {{"fields", AttrValue::ListOf(fields)},
                        {"optional_fields", optional},
                        {"defaults", values}}));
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
