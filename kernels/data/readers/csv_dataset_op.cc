#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/framework/limits.h"
#include "headrace/kernels/data/readers/file_dataset.h"
#include "headrace/kernels/data/readers/text_format.h"
#include "headrace/kernels/parsing/csv_fields.h"
#include "headrace/kernels/parsing/text.h"

namespace headrace {
namespace {

struct CsvLayout {
  CsvDialect dialect;
  bool has_header = false;
  // For each component: its field's number, and what an empty field gets.
  std::vector<int64_t> columns;
  absl::Span<const Tensor> defaults;
  // Of a record's first `max_fields` fields, there must be `num_fields`.
  size_t num_fields = 0;
  size_t max_fields = SIZE_MAX;
};

class CsvIterator final : public FileIterator {
 public:
  explicit CsvIterator(const CsvLayout& layout) : layout_(layout) {}

 private:
  // So many bytes into a file, a title may still be the cause of an error.
  static constexpr uint64_t kTitleReach = 256;

  absl::Status Begin(BlockReader& reader) override {
    HR_RETURN_IF_ERROR(BeginText(reader));
    title_.clear();
    filled_at_ = 0;
    has_columns_ = layout_.num_fields > 1;
    if (layout_.has_header) {
      std::string_view header;
      HR_ASSIGN_OR_RETURN(const bool found, NextRecord(reader, header));
      if (!found) return InvalidArgument("the file has no header");
      if (IsTitle(header)) title_ = Quoted(header);
      has_columns_ |= fields_.size() > 1;
    }
    start_ = reader.offset();
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
    const uint64_t depth = reader.offset() - start_;
    std::string_view text;
    HR_ASSIGN_OR_RETURN(const bool found, NextRecord(reader, text));
    if (!found) return false;
    const String record = reader.Share(text);
    const absl::Status status = Parse(record, element);
    if (depth == 0 && status.ok() && !title_.empty() && HasOnlyStrings()) {
      // Nothing else would fail, and the real header would pass for data.
      return InvalidArgument(TitleHint());
    }
    HR_RETURN_IF_ERROR(Explain(status, record, depth));
    return true;
  }

  // Only in a file of one column is a blank line a record.
  absl::StatusOr<bool> NextRecord(BlockReader& reader, std::string_view& text) {
    const std::string_view blank = layout_.dialect.delimiter == ' ' ? "" : " ";
    while (true) {
      if (reader.Peek(1).starts_with(layout_.dialect.delimiter)) {
        SkipEmptyEnd(reader);
      }
      HR_ASSIGN_OR_RETURN(const bool found,
                          ReadCsvRecord(reader, layout_.dialect, text));
      if (!found || !has_columns_ ||
          text.find_first_not_of(blank) != text.npos) {
        return found;
      }
    }
  }

  // Consumes the rest of the file if it has only separators and line breaks, as
  // a spreadsheet writes for rows that were once formatted.
  void SkipEmptyEnd(BlockReader& reader) {
    if (reader.offset() < filled_at_) return;
    const char empty[] = {layout_.dialect.delimiter, ' ', '\r', '\n'};
    for (size_t seen = 0; !Exceeds(Limit::kLineBytes, seen);) {
      const std::string_view rest = reader.Peek(2 * seen + 1);
      const size_t filled = rest.find_first_not_of(empty, seen, sizeof(empty));
      filled_at_ = reader.offset() + std::min(filled, rest.size());
      if (filled != rest.npos) return;
      if (rest.size() == seen) return reader.Consume(seen);
      seen = rest.size();
    }
  }

  absl::Status Parse(const String& record, Element& element) {
    const CsvDialect& dialect = layout_.dialect;
    HR_RETURN_IF_ERROR(
        SplitCsvRecord(record, dialect, fields_, layout_.max_fields));
    if (fields_.empty()) fields_.emplace_back();
    if (fields_.size() != layout_.num_fields) {
      return CsvFieldCountError(record, dialect, fields_.size(),
                                layout_.num_fields);
    }
    element.components.resize(layout_.columns.size());
    for (size_t i = 0; i < layout_.columns.size(); ++i) {
      const int64_t column = layout_.columns[i];
      const Tensor& fallback = layout_.defaults[i];
      Tensor& out = element.components[i];
      // A scalar is inline, so one that is there already can be overwritten.
      if (out.dtype() != fallback.dtype() || out.rank() != 0 ||
          out.buffer() != nullptr) {
        HR_RETURN_IF_ERROR(out.Reallocate(fallback.dtype(), TensorShape()));
      }
      HR_RETURN_IF_ERROR(ConvertCsvField(record, fields_[column], dialect,
                                         column, fallback, out, 0));
    }
    return absl::OkStatus();
  }

  bool HasOnlyStrings() const {
    return std::ranges::all_of(layout_.defaults, [](const Tensor& fallback) {
      return fallback.dtype() == DataType::kString;
    });
  }

  // Whether a line has text in its first field alone, though several are read.
  // A spreadsheet pads a title with separators. Leaves the line in `fields_`.
  bool IsTitle(std::string_view line) {
    if (!SplitCsvRecord(line, layout_.dialect, fields_).ok()) return false;
    if (layout_.num_fields == 1 || fields_.empty()) return false;
    const auto is_empty = [](const CsvField& field) {
      return field.text.empty();
    };
    return std::all_of(fields_.begin() + 1, fields_.end(), is_empty) &&
           LikelierCsvSeparator(line, layout_.dialect.delimiter,
                                layout_.num_fields) == 0;
  }

  std::string TitleHint() const {
    return absl::StrCat("the first line, ", title_,
                        ", looks like a title above the header; remove it");
  }

  // Adds the likely cause to an error in a record that starts `depth` bytes
  // after the first.
  absl::Status Explain(const absl::Status& status, std::string_view record,
                       uint64_t depth) {
    if (status.ok() || depth > kTitleReach) return status;
    if (!title_.empty()) return Annotate(status, "", "; " + TitleHint());
    if (depth > 0 || layout_.has_header) return status;
    const bool has_all_fields = fields_.size() == layout_.num_fields;
    if (IsTitle(record)) {
      return Annotate(status, "", "; if this line is a title, remove it");
    }
    if (!has_all_fields) return status;
    return Annotate(status, "", "; if this line is a header, pass header=True");
  }

  const CsvLayout& layout_;
  std::vector<CsvField> fields_;
  // Of the current file:
  uint64_t start_ = 0;
  uint64_t filled_at_ = 0;  // The empty rows before this are not its end.
  bool has_columns_ = false;
  std::string title_;  // Quoted. Empty unless the header looks like a title.
};

class CsvDataset final : public FileDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(FileDataset::Initialize());
    HR_ASSIGN_OR_RETURN(layout_.has_header, Scalar<bool>("header"));
    HR_ASSIGN_OR_RETURN(const String delimiter, Scalar<String>("field_delim"));
    HR_ASSIGN_OR_RETURN(const bool use_quotes, Scalar<bool>("use_quote_delim"));
    HR_ASSIGN_OR_RETURN(na_value_, Scalar<String>("na_value"));
    HR_ASSIGN_OR_RETURN(layout_.dialect,
                        CsvDialect::Create(delimiter, use_quotes, na_value_));
    layout_.defaults = arguments("record_defaults");
    for (size_t i = 0; i < layout_.defaults.size(); ++i) {
      HR_RETURN_IF_ERROR(CheckCsvDefault(i, layout_.defaults[i].shape()));
    }
    return ChooseColumns();
  }

  absl::StatusOr<absl::Span<const int64_t>> Columns(
      std::string_view name) const {
    if (!HasArgument(name)) return absl::Span<const int64_t>();
    const absl::Span<const int64_t> columns =
        arguments(name)[0].flat<int64_t>();
    HR_RETURN_IF_ERROR(CheckCsvColumns(name, columns));
    return columns;
  }

  absl::Status ChooseColumns() {
    HR_ASSIGN_OR_RETURN(const auto selected, Columns("select_cols"));
    HR_ASSIGN_OR_RETURN(const auto excluded, Columns("exclude_cols"));
    const size_t count = layout_.defaults.size();
    if (!selected.empty()) {
      if (!excluded.empty()) {
        return InvalidArgument("give select_cols or exclude_cols, not both");
      }
      if (selected.size() != count) {
        return InvalidArgument("there are ", count, " record_defaults, but ",
                               selected.size(), " select_cols");
      }
      layout_.columns.assign(selected.begin(), selected.end());
      layout_.num_fields = layout_.max_fields = size_t{1} + selected.back();
      return absl::OkStatus();
    }
    // An excluded column after the last wanted one is expected to be there.
    for (int64_t column = 0;; ++column) {
      if (std::ranges::binary_search(excluded, column)) continue;
      if (layout_.columns.size() == count) {
        layout_.num_fields = column;
        return absl::OkStatus();
      }
      layout_.columns.push_back(column);
    }
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<CsvIterator>(layout_);
  }

  String na_value_;
  CsvLayout layout_;
};

absl::StatusOr<ElementSpec> ScalarForEachDefault(InferenceContext& c) {
  const ArgRange defaults = c.node().input_range("record_defaults");
  if (defaults.size == 0) return InvalidArgument("record_defaults is empty");
  ElementSpec element;
  for (int i = defaults.begin; i < defaults.end(); ++i) {
    element.push_back({c.input_dtype(i), TensorShape()});
  }
  return element;
}

void ReadsCsv(OpBuilder& op) {
  op.Attr("output_types: list({float32, float64, index, string})")
      .Traits(kReader | kExternal)
      .With(DatasetOp<CsvDataset>(ScalarForEachDefault));
}

HR_REGISTER_OP(
    "CSVDataset(filenames: string, compression_type: string, "
    "buffer_size: int64, header: bool, field_delim: string, "
    "use_quote_delim: bool, na_value: string, select_cols: int64, "
    "record_defaults: [output_types]) -> (handle: variant)")
    .With(ReadsCsv);

HR_REGISTER_OP(
    "CSVDatasetV2(filenames: string, compression_type: string, "
    "buffer_size: int64, header: bool, field_delim: string, "
    "use_quote_delim: bool, na_value: string, select_cols: int64, "
    "record_defaults: [output_types], exclude_cols: int64) -> "
    "(handle: variant)")
    .With(ReadsCsv);

}  // namespace
}  // namespace headrace
