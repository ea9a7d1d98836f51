#include "headrace/kernels/parsing/csv_fields.h"

#include <algorithm>
#include <bit>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/highway.h"

namespace headrace {
namespace {

// Adds to an error what the record suggests has gone wrong.
absl::Status WithEncodingHint(const absl::Status& status,
                              std::string_view record) {
  if (!LooksLikeUtf16(record)) return status;
  return Annotate(status, "",
                  "; the text looks like UTF-16, so convert it to UTF-8");
}

absl::Status WithHint(const absl::Status& status, std::string_view record,
                      char delimiter, int64_t wanted_fields) {
  const char separator = LikelierCsvSeparator(record, delimiter, wanted_fields);
  if (separator == 0 || LooksLikeUtf16(record)) {
    return WithEncodingHint(status, record);
  }
  return Annotate(
      status, "",
      absl::StrCat("; the separator seems to be '",
                   absl::CEscape({&separator, 1}), "', but field_delim is '",
                   absl::CEscape({&delimiter, 1}), "'"));
}

// Returns false if the record has a quote or a line break, or is too short for
// a vector. It finds many delimiters at once, so no search waits for another.
bool SplitPlain(std::string_view record, char delimiter,
                std::vector<CsvField>& fields) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr size_t kLanes = 16, kStretch = 64;
  if (record.size() < kLanes) return false;
  const hn::FixedTag<uint8_t, kLanes> bytes;
  const auto* const text = reinterpret_cast<const uint8_t*>(record.data());
  size_t begin = 0;
  for (size_t base = 0; base < record.size(); base += kStretch) {
    uint64_t ends = 0;
    for (size_t i = base; i < std::min(base + kStretch, record.size());
         i += kLanes) {
      // The last vector overlaps the one before it.
      const size_t first = std::min(i, record.size() - kLanes);
      const auto some = hn::LoadU(bytes, text + first);
      const auto are = [&](char c) {
        return hn::Eq(some, hn::Set(bytes, static_cast<uint8_t>(c)));
      };
      if (!hn::AllFalse(bytes,
                        hn::Or(are('"'), hn::Or(are('\n'), are('\r'))))) {
        return false;
      }
      ends |= hn::BitsFromMask(bytes, are(delimiter)) >> (i - first)
                                                             << (i - base);
    }
    for (; ends != 0; ends &= ends - 1) {
      const size_t end = base + std::countr_zero(ends);
      fields.emplace_back().text = {record.data() + begin, end - begin};
      begin = end + 1;
    }
  }
  fields.emplace_back().text = record.substr(begin);
  return true;
}

// These two take one field from the start of `rest`, up to its delimiter.
absl::Status TakeQuoted(std::string_view& rest, char delimiter,
                        CsvField& field) {
  size_t quote = rest.find('"', 1);
  while (quote != rest.npos && rest.substr(quote + 1).starts_with('"')) {
    field.has_escapes = true;
    quote = rest.find('"', quote + 2);
  }
  if (quote == rest.npos) return InvalidArgument("has no closing quote");
  field.text = rest.substr(1, quote - 1);
  rest.remove_prefix(quote + 1);
  if (rest.empty() || rest.front() == delimiter) return absl::OkStatus();
  return InvalidArgument("goes on after its closing quote");
}

absl::Status TakeUnquoted(std::string_view& rest, const CsvDialect& dialect,
                          CsvField& field) {
  const size_t size = FindAnyOf(rest, 0, dialect.delimiter, '\n', '\r',
                                dialect.use_quotes ? '"' : '\n');
  if (size < rest.size() && rest[size] != dialect.delimiter) {
    return InvalidArgument("has a ", rest[size] == '"' ? "quote" : "line break",
                           " in it, but is not itself in quotes");
  }
  field.text = rest.substr(0, size);
  rest.remove_prefix(size);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CsvDialect> CsvDialect::Create(std::string_view delimiter,
                                              bool use_quotes,
                                              std::string_view na_value) {
  if (delimiter.size() != 1) {
    return InvalidArgument("field_delim must be one byte, not ",
                           Quoted(delimiter));
  }
  return CsvDialect{delimiter[0], use_quotes, na_value};
}

absl::Status CheckCsvColumns(std::string_view name,
                             absl::Span<const int64_t> columns) {
  int64_t previous = -1;
  for (const int64_t column : columns) {
    if (column <= previous) {
      return InvalidArgument(name, " must rise and not be negative, but is [",
                             absl::StrJoin(columns, ","), "]");
    }
    previous = column;
  }
  return absl::OkStatus();
}

absl::Status CheckCsvDefault(int64_t index, const TensorShape& shape) {
  if (shape.rank() <= 1 && shape.num_elements() <= 1) return absl::OkStatus();
  return InvalidArgument("record_defaults[", index,
                         "] must have one value or none, but has shape ",
                         shape);
}

absl::Status SplitCsvRecord(std::string_view record, const CsvDialect& dialect,
                            std::vector<CsvField>& fields, size_t max_fields) {
  fields.clear();
  std::string_view rest =
      absl::StripSuffix(absl::StripPrefix(record, kUtf8ByteOrderMark), "\r");
  if (rest.empty() ||
      (max_fields == SIZE_MAX && SplitPlain(rest, dialect.delimiter, fields))) {
    return absl::OkStatus();
  }
  fields.clear();
  while (fields.size() < max_fields) {
    CsvField& field = fields.emplace_back();
    const absl::Status status = dialect.use_quotes && rest.starts_with('"')
                                    ? TakeQuoted(rest, dialect.delimiter, field)
                                    : TakeUnquoted(rest, dialect, field);
    if (!status.ok()) {
      return WithHint(
          Annotate(status, absl::StrCat("field ", fields.size() - 1, " ")),
          record, dialect.delimiter, /*wanted_fields=*/0);
    }
    if (rest.empty()) break;
    rest.remove_prefix(1);
  }
  return absl::OkStatus();
}

char LikelierCsvSeparator(std::string_view record, char delimiter,
                          int64_t wanted_fields) {
  char best = 0;
  int64_t best_count = std::ranges::count(record, delimiter);
  for (const char separator : {',', ';', '\t', '|'}) {
    const int64_t count = std::ranges::count(record, separator);
    if (separator == delimiter || count == 0) continue;
    if (count + 1 == wanted_fields) return separator;
    if (count > best_count) {
      best = separator;
      best_count = count;
    }
  }
  return best;
}

absl::Status CsvFieldCountError(std::string_view record,
                                const CsvDialect& dialect, int64_t found,
                                int64_t wanted) {
  return WithHint(InvalidArgument("expected ", wanted, " fields, but found ",
                                  found, " in ", Quoted(record)),
                  record, dialect.delimiter, wanted);
}

absl::Status internal::ConvertAnyCsvField(
    const String& record, const CsvField& field, const CsvDialect& dialect,
    int64_t column, const Tensor& fallback, Tensor& out, int64_t index) {
  std::string unescaped;
  std::string_view text = field.text;
  if (field.has_escapes) {
    unescaped = absl::StrReplaceAll(text, {{"\"\"", "\""}});
    text = unescaped;
  }
  if (text.empty() || text == dialect.na_value) {
    if (fallback.size() == 0) {
      return InvalidArgument("field ", column,
                             " is empty, and has no default value");
    }
    CopyElements(fallback, 0, out, index, 1);
    return absl::OkStatus();
  }
  if (out.dtype() == DataType::kString) {
    out.mutable_flat<String>()[index] =
        field.has_escapes ? String(text) : record.Share(text);
    return absl::OkStatus();
  }
  constexpr TypeSet kTypes =
      kIndexTypes | TypesOf(DataType::kFloat32, DataType::kFloat64);
  return Dispatch<kTypes>(out.dtype(), [&]<typename T>() {
    if (ParseNumber(text, out.mutable_flat<T>()[index])) {
      return absl::OkStatus();
    }
    return WithEncodingHint(
        InvalidArgument("field ", column, " is not a valid ", out.dtype(), ": ",
                        Quoted(text)),
        record);
  });
}

}  // namespace headrace
