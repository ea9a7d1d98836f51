// _ParseJson reads one object, or a vector of them along a new first dimension,
// which `ragged_ranks` then counts. The outputs are each column's flat values,
// and then the row splits of one column after another, outermost first.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/json/json_parser.h"

namespace headrace::json {
namespace {

int CountSplits(const Column& column) {
  return std::max(column.ragged_rank, 0);
}

absl::Status ParseJsonShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const Schema schema, Schema::Of(c.node()));
  HR_ASSIGN_OR_RETURN(const TensorShape rows, c.WithRankAtMost(0, 1));
  if (!rows.has_rank()) return InvalidArgument("json needs a known rank");
  int next = static_cast<int>(schema.columns.size());
  for (int i = 0; i < std::ssize(schema.columns); ++i) {
    const Column& column = schema.columns[i];
    TensorShape shape = rows.Concatenate(column.shape);
    for (int level = 0; level < CountSplits(column); ++level) {
      if (shape.rank() < 2 || next == c.num_outputs()) {
        return InvalidArgument("the ragged rank of '", column.name,
                               "' is too high for its shape or for num_splits");
      }
      c.set_output(next++, {AddDims(shape.dim(0), 1)});
      shape.set_dim(1, MultiplyDims(shape.dim(0), shape.dim(1)));
      shape.RemoveDim(0);
    }
    c.set_output(i, std::move(shape));
  }
  if (next == c.num_outputs()) return absl::OkStatus();
  return InvalidArgument("num_splits must be the sum of the ragged ranks");
}

struct ParserScratch final : KernelScratch {
  explicit ParserScratch(std::shared_ptr<const Schema> shared)
      : schema(std::move(shared)), parser(*schema) {}

  const std::shared_ptr<const Schema> schema;
  Parser parser;
};

absl::Status ParseJson(KernelContext& ctx, Parser& parser) {
  const Tensor& texts = ctx.input(0);
  if (texts.rank() != ctx.node().input(0).shape().rank()) {
    return InvalidArgument("json has the unexpected shape ", texts.shape());
  }
  std::optional<int64_t> rows;
  if (texts.rank() == 1) rows = texts.size();
  parser.Start();
  for (int64_t i = 0; i < texts.size(); ++i) {
    const absl::Status status = parser.Add(texts.flat<String>()[i]);
    if (status.ok()) continue;
    if (!rows) return status;
    return AtRow(Annotate(status, absl::StrCat("row ", i, ": ")), i, *rows);
  }
  int next_values = 0;
  int next_splits = static_cast<int>(parser.columns().size());
  for (ColumnBuilder& builder : parser.columns()) {
    absl::InlinedVector<Tensor, 2> splits(CountSplits(builder.column()));
    HR_RETURN_IF_ERROR(builder.Finish(rows, absl::MakeSpan(splits),
                                      ctx.output(next_values++)));
    for (Tensor& each : splits) ctx.set_output(next_splits++, std::move(each));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeParseJson(const Node& node) {
  HR_ASSIGN_OR_RETURN(Schema schema, Schema::Of(node));
  return [shared = std::make_shared<const Schema>(std::move(schema))](
             KernelContext& ctx) {
    return ParseJson(ctx, ctx.scratch<ParserScratch>(shared).parser);
  };
}

// A run is a vector, in which the columns whose first size varies are ragged.
batching::RunOutputs ParseRun(const Node& node, batching::RunInputs in,
                              batching::RunBuilder& builder) {
  if (!node.input(0).shape().is_scalar() || node.attr("num_splits").i() > 0) {
    return {};
  }
  std::vector<int64_t> ranks;
  for (const AttrValue& each : node.attr("shapes").list()) {
    const TensorShape& shape = each.shape();
    ranks.push_back(!shape.is_fully_defined());
    if (ranks.back() == 1 && !shape.Subshape(1).is_fully_defined()) return {};
  }
  const NodePtr run =
      builder.KeepLike(node, {in[0].values},
                       {{"ragged_ranks", AttrValue::ListOf(ranks)},
                        {"num_splits", int64_t{std::ranges::count(ranks, 1)}}});
  batching::RunOutputs outputs;
  int next = static_cast<int>(ranks.size());
  for (int i = 0; i < std::ssize(ranks); ++i) {
    outputs.push_back(
        ranks[i] == 0 ? batching::RunValue::Stacked({run, i})
                      : batching::RunValue::Ragged({run, i}, {run, next++}));
  }
  return outputs;
}

HR_REGISTER_OP(
    "_ParseJson(json: string) -> (values: [types], splits: num_splits*int64)")
    .With(SchemaAttrs)
    .Attr("num_splits: int = 0")
    .Shape(ParseJsonShape)
    .Batching(ParseRun)
    .Factory(MakeParseJson);

}  // namespace
}  // namespace headrace::json
