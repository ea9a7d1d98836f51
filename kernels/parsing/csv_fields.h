// Splitting a CSV record into fields, and converting those to values.

#ifndef HEADRACE_KERNELS_PARSING_CSV_FIELDS_H_
#define HEADRACE_KERNELS_PARSING_CSV_FIELDS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/parsing/text.h"

namespace headrace {

struct CsvDialect {
  // Checks an op's arguments. `na_value` must outlast the result.
  static absl::StatusOr<CsvDialect> Create(std::string_view delimiter,
                                           bool use_quotes,
                                           std::string_view na_value);

  char delimiter = ',';
  // If false, a double quote is an ordinary character.
  bool use_quotes = true;
  // A field with this text counts as empty.
  std::string_view na_value = {};
};

struct CsvField {
  // Within the record, without the quotes around it.
  std::string_view text;
  // Whether `text` has doubled quotes, each pair of which stands for one.
  bool has_escapes = false;
};

// Checks that the column numbers in the argument `name` rise from 0 or more.
absl::Status CheckCsvColumns(std::string_view name,
                             absl::Span<const int64_t> columns);

// Checks the shape, static or not, of what an empty field gets.
absl::Status CheckCsvDefault(int64_t index, const TensorShape& shape);

// Replaces `fields` with those of one record, by RFC 4180. A leading UTF-8 byte
// order mark and a trailing CR are dropped; an empty record has no fields. What
// follows the first `max_fields` fields is not looked at.
absl::Status SplitCsvRecord(std::string_view record, const CsvDialect& dialect,
                            std::vector<CsvField>& fields,
                            size_t max_fields = SIZE_MAX);

// A usual separator that gives `record` the wanted number of fields, or at
// least more than `delimiter` does. 0 if there is none.
char LikelierCsvSeparator(std::string_view record, char delimiter,
                          int64_t wanted_fields);

// The error for a record with the wrong number of fields. It names the likely
// cause if the record has another separator or is UTF-16.
absl::Status CsvFieldCountError(std::string_view record,
                                const CsvDialect& dialect, int64_t found,
                                int64_t wanted);

namespace internal {
absl::Status ConvertAnyCsvField(const String& record, const CsvField& field,
                                const CsvDialect& dialect, int64_t column,
                                const Tensor& fallback, Tensor& out,
                                int64_t index);
}  // namespace internal

// Sets element `index` of `out` to the value of a field of `record`. An empty
// field gets the one element of `fallback`, which has the dtype of `out`, and
// is an error if that has none. Messages call the field number `column`.
inline absl::Status ConvertCsvField(const String& record, const CsvField& field,
                                    const CsvDialect& dialect, int64_t column,
                                    const Tensor& fallback, Tensor& out,
                                    int64_t index) {
  // For the commonest fields, a call would cost as much as the work.
  if (out.dtype() == DataType::kFloat32 && field.text != dialect.na_value &&
      ParseShortDecimal(field.text, out.mutable_flat<float>()[index])) {
    return absl::OkStatus();
  }
  return internal::ConvertAnyCsvField(record, field, dialect, column, fallback,
                                      out, index);
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_CSV_FIELDS_H_
