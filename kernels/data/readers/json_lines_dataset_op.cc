// JSON Lines: an object on each line that is not blank. A file's records are
// its lines, blank ones included, so the reader's state has the line number.

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/readers/file_dataset.h"
#include "headrace/kernels/data/readers/record_access.h"
#include "headrace/kernels/data/readers/text_format.h"
#include "headrace/kernels/json/json_parser.h"
#include "headrace/kernels/ragged/packed_tensors.h"

namespace headrace {
namespace {

absl::Status FinishColumn(json::ColumnBuilder& builder, Tensor& component) {
  const int ragged_rank = builder.column().ragged_rank;
  if (ragged_rank < 0) return builder.Finish(std::nullopt, {}, component);
  PackedTensors::Tensors parts(ragged_rank + 1);
  HR_RETURN_IF_ERROR(builder.Finish(
      std::nullopt, absl::MakeSpan(parts).first(ragged_rank), parts.back()));
  component.SetScalar<Variant>(
      std::make_shared<PackedRagged>(std::move(parts)));
  return absl::OkStatus();
}

// For the files that are taken for JSON Lines by mistake.
std::string_view HintFromFirstLine(std::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  if (line.starts_with('[') || line == "{") {
    return ". JSON Lines has one whole object on each line, with no list "
           "around them";
  }
  return absl::StrContains(line, "}\r{")
             ? ". The lines end with CR alone; convert them to LF or CRLF"
             : "";
}

// `record` counts the lines from 0.
absl::Status ParseLine(json::Parser& parser, std::string_view line,
                       int64_t record, Element& element) {
  parser.Start();
  absl::Status status = parser.Add(line);
  element.components.resize(parser.columns().size());
  for (size_t i = 0; status.ok() && i < element.components.size(); ++i) {
    status = FinishColumn(parser.columns()[i], element.components[i]);
  }
  if (ABSL_PREDICT_TRUE(status.ok())) return status;
  return Annotate(status, absl::StrCat("line ", record + 1, ": "),
                  record == 0 ? HintFromFirstLine(line) : "");
}

class JsonLinesDataset final : public FileDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(FileDataset::Initialize());
    FindCompressionByContent();
    HR_ASSIGN_OR_RETURN(schema_, json::Schema::Of(node()));
    return absl::OkStatus();
  }

  class Iterator final : public FileIterator {
   public:
    explicit Iterator(const json::Schema& schema) : parser_(schema) {}

   private:
    absl::Status Begin(BlockReader& reader) override {
      return BeginText(reader);
    }

    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      for (std::string_view line;; PassRecord()) {
        HR_ASSIGN_OR_RETURN(const bool found, ReadLine(reader, line));
        if (!found) return false;
        if (IsBlank(line)) continue;
        if (!is_skipping_) {
          HR_RETURN_IF_ERROR(ParseLine(parser_, line, record(), element));
        }
        return true;
      }
    }

    // A line is one result whether it is good or bad, so none need be parsed.
    absl::StatusOr<int64_t> Skip(int64_t count) override {
      is_skipping_ = true;
      absl::StatusOr<int64_t> skipped = FileIterator::Skip(count);
      is_skipping_ = false;
      return skipped;
    }

    json::Parser parser_;
    bool is_skipping_ = false;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>(schema_);
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    HR_ASSIGN_OR_RETURN(RandomAccessPtr lines,
                        AccessFiles(options, [&](std::string_view path) {
                          return LineAccess(path, options);
                        }));
    const int64_t size = lines->size();
    return MakeAccess(
        size,
        [this, lines = std::move(lines)](
            const IteratorContext& context) -> ReadFunction {
          return [reader = lines->NewReader(context),
                  parser = std::make_unique<json::Parser>(schema_)](
                     int64_t index, Element& element) {
            HR_RETURN_IF_ERROR(reader->Read(index, element));
            const String line = element.components[0].scalar<String>();
            return element.origin.Blame(
                ParseLine(*parser, line, element.origin.record, element));
          };
        });
  }

  json::Schema schema_;
};

absl::StatusOr<ElementSpec> ColumnElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const json::Schema schema, json::Schema::Of(c.node()));
  ElementSpec element;
  for (const json::Column& column : schema.columns) {
    if (column.ragged_rank >= column.shape.rank()) {
      return InvalidArgument("the ragged rank of '", column.name,
                             "' must be less than its rank");
    }
    element.push_back(column.ragged_rank < 0
                          ? TensorSpec{column.dtype, column.shape}
                          : TensorSpec{DataType::kVariant, TensorShape()});
  }
  return element;
}

HR_REGISTER_OP("_JsonLinesDataset(filenames: string) -> (handle: variant)")
    .With(json::SchemaAttrs)
    .Traits(kReader | kExternal)
    .With(DatasetOp<JsonLinesDataset>(ColumnElement));

}  // namespace
}  // namespace headrace
