#include <cstdint>
#include <numeric>
#include <vector>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/parsing/csv_fields.h"

namespace headrace {
namespace {

absl::Status DecodeCsvShape(InferenceContext& c) {
  if (c.num_outputs() == 0) return InvalidArgument("record_defaults is empty");
  for (int i = 0; i < c.num_outputs(); ++i) {
    HR_RETURN_IF_ERROR(CheckCsvDefault(i, c.input(1 + i)));
  }
  return UnchangedShape(c);
}

class DecodeCsv {
 public:
  static absl::StatusOr<Kernel> Make(const Node& node) {
    DecodeCsv kernel;
    HR_ASSIGN_OR_RETURN(kernel.dialect_,
                        CsvDialect::Create(node.attr("field_delim").s(),
                                           node.attr("use_quote_delim").b(),
                                           node.attr("na_value").s()));
    std::vector<int64_t>& columns = kernel.columns_;
    columns = node.attr("select_cols").ints();
    HR_RETURN_IF_ERROR(CheckCsvColumns("select_cols", columns));
    if (columns.empty()) {
      columns.resize(node.num_outputs());
      std::iota(columns.begin(), columns.end(), 0);
    } else if (std::ssize(columns) == node.num_outputs()) {
      kernel.max_fields_ = size_t{1} + columns.back();
    } else {
      return InvalidArgument("there are ", node.num_outputs(),
                             " record_defaults, but ", columns.size(),
                             " select_cols");
    }
    return kernel;
  }

  absl::Status operator()(KernelContext& ctx) const {
    const Tensor& records = ctx.input(0);
    for (int i = 0; i < ctx.num_outputs(); ++i) {
      HR_RETURN_IF_ERROR(CheckCsvDefault(i, ctx.input(1 + i).shape()));
      HR_RETURN_IF_ERROR(ctx.Allocate(i, records.shape()).status());
    }
    std::vector<CsvField>& fields = ctx.scratch<Scratch>().fields;
    for (int64_t row = 0; row < records.size(); ++row) {
      const absl::Status status = DecodeRow(ctx, row, fields);
      if (status.ok()) continue;
      if (records.rank() == 0) return status;
      return AtRow(Annotate(status, absl::StrCat("in row ", row, ", ")), row,
                   records.size());
    }
    return absl::OkStatus();
  }

 private:
  struct Scratch : KernelScratch {
    std::vector<CsvField> fields;
  };

  absl::Status DecodeRow(KernelContext& ctx, int64_t row,
                         std::vector<CsvField>& fields) const {
    const String& record = ctx.input(0).flat<String>()[row];
    HR_RETURN_IF_ERROR(SplitCsvRecord(record, dialect_, fields, max_fields_));
    if (const size_t wanted = size_t{1} + columns_.back();
        fields.size() != wanted) {
      return CsvFieldCountError(record, dialect_, fields.size(), wanted);
    }
    for (int i = 0; i < ctx.num_outputs(); ++i) {
      HR_RETURN_IF_ERROR(ConvertCsvField(record, fields[columns_[i]], dialect_,
                                         columns_[i], ctx.input(1 + i),
                                         ctx.output(i), row));
    }
    return absl::OkStatus();
  }

  CsvDialect dialect_;  // Refers to the node, which outlives its kernel.
  std::vector<int64_t> columns_;
  size_t max_fields_ = SIZE_MAX;
};

HR_REGISTER_OP(
    "DecodeCSV(records: string, record_defaults: [OUT_TYPE]) -> "
    "(output: [OUT_TYPE])")
    .Attr("OUT_TYPE: list({float32, float64, index, string})")
    .Attr("field_delim: string = ','")
    .Attr("use_quote_delim: bool = true")
    .Attr("na_value: string = ''")
    .Attr("select_cols: list(int) = []")
    .Shape(DecodeCsvShape)
    .Batching(batching::EachEntry<0>)
    .Factory(DecodeCsv::Make);

}  // namespace
}  // namespace headrace
