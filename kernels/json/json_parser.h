#ifndef HEADRACE_KERNELS_JSON_JSON_PARSER_H_
#define HEADRACE_KERNELS_JSON_JSON_PARSER_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/kernels/json/column_builder.h"
#include "headrace/kernels/json/json_schema.h"

namespace headrace::json {

// Reads JSON objects into columns. One caller at a time.
//
// Beside JSON it takes the rest of what Python writes: NaN, Infinity and
// -Infinity, and half of a surrogate pair, which becomes U+FFFD. What is not
// wanted is checked too, so whether a text is JSON depends on no schema.
class Parser {
 public:
  // `schema` must outlive this.
  explicit Parser(const Schema& schema);
  ~Parser();

  // Empties the columns.
  void Start();
  // Adds one object to them. After an error, which is InvalidArgument unless
  // memory has run out, they are of no use until Start.
  absl::Status Add(std::string_view text);
  // In the order of the schema's.
  absl::Span<ColumnBuilder> columns();

 private:
  class Walker;  // It keeps simdjson, whose header is large, from others.

  const std::unique_ptr<Walker> walker_;
};

}  // namespace headrace::json

#endif  // HEADRACE_KERNELS_JSON_JSON_PARSER_H_
