#include <optional>

#include "headrace/framework/op.h"
#include "headrace/kernels/parsing/example_parser.h"
#include "headrace/kernels/parsing/feature_list_parser.h"

namespace headrace {
namespace {

struct Scratch : KernelScratch {
  std::optional<ExampleParser> context;
  std::optional<FeatureListParser> lists;
};

absl::StatusOr<Kernel> MakeParseSequenceExample(const Node& node) {
  return [context = FeatureLayout(node, "context_"),
          lists = FeatureListLayout(node),
          reusable = HasFixedConfiguration(node)](KernelContext& ctx) {
    Scratch& parsers = ctx.scratch<Scratch>();
    if (!parsers.lists || !reusable) {
      HR_RETURN_IF_ERROR(ctx.InferShapes().status());
      parsers.context.emplace(ctx, context);
      parsers.lists.emplace(ctx, lists);
    }
    HR_RETURN_IF_ERROR(parsers.context->Parse(ctx, "SequenceExample"));
    return parsers.lists->Parse(ctx);
  };
}

HR_REGISTER_OP(
    "ParseSequenceExampleV2(serialized: string, debug_name: string, "
    "context_sparse_keys: string, context_dense_keys: string, "
    "context_ragged_keys: string, feature_list_sparse_keys: string, "
    "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
    "feature_list_dense_missing_assumed_empty: bool, "
    "context_dense_defaults: [Tcontext_dense]) -> ("
    "context_sparse_indices: Ncontext_sparse*int64, "
    "context_sparse_values: [context_sparse_types], "
    "context_sparse_shapes: Ncontext_sparse*int64, "
    "context_dense_values: [Tcontext_dense], "
    "context_ragged_values: [context_ragged_value_types], "
    "context_ragged_row_splits: [context_ragged_split_types], "
    "feature_list_sparse_indices: Nfeature_list_sparse*int64, "
    "feature_list_sparse_values: [feature_list_sparse_types], "
    "feature_list_sparse_shapes: Nfeature_list_sparse*int64, "
    "feature_list_dense_values: [feature_list_dense_types], "
    "feature_list_dense_lengths: Nfeature_list_dense*int64, "
    "feature_list_ragged_values: [feature_list_ragged_value_types], "
    "feature_list_ragged_outer_splits: [feature_list_ragged_split_types], "
    "feature_list_ragged_inner_splits: [feature_list_ragged_split_types])")
    .Attr("Ncontext_sparse: int = 0")
    .Attr("Tcontext_dense: list({float32, int64, string}) = []")
    .Attr("context_sparse_types: list({float32, int64, string}) = []")
    .Attr("context_ragged_value_types: list({float32, int64, string}) = []")
    .Attr("context_ragged_split_types: list(index) = []")
    .Attr("context_dense_shapes: list(shape) = []")
    .Attr("Nfeature_list_sparse: int = 0")
    .Attr("Nfeature_list_dense: int = 0")
    .Attr("feature_list_dense_types: list({float32, int64, string}) = []")
    .Attr("feature_list_sparse_types: list({float32, int64, string}) = []")
    .Attr(
        "feature_list_ragged_value_types: list({float32, int64, string}) = []")
    .Attr("feature_list_ragged_split_types: list(index) = []")
    .Attr("feature_list_dense_shapes: list(shape) = []")
    .Shape([](InferenceContext& c) {
      HR_RETURN_IF_ERROR(
          InferFeatureShapes(c, FeatureLayout(c.node(), "context_")));
      return InferFeatureListShapes(c, FeatureListLayout(c.node()));
    })
    .Factory(MakeParseSequenceExample);

}  // namespace
}  // namespace headrace
