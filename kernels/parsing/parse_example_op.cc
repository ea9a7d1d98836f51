#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "headrace/framework/op.h"
#include "headrace/kernels/parsing/batching_rules.h"
#include "headrace/kernels/parsing/example_parser.h"

namespace headrace {
namespace {

struct Scratch : KernelScratch {
  std::optional<ExampleParser> parser;
};

absl::StatusOr<Kernel> MakeParseExample(const Node& node) {
  return [layout = FeatureLayout(node, ""),
          reusable = HasFixedConfiguration(node)](KernelContext& ctx) {
    std::optional<ExampleParser>& parser = ctx.scratch<Scratch>().parser;
    if (!parser || !reusable) {
      HR_RETURN_IF_ERROR(ctx.InferShapes().status());
      parser.emplace(ctx, layout);
    }
    return parser->Parse(ctx, "Example");
  };
}

constexpr std::string_view kSignature =
    "(serialized: string, names: string, sparse_keys: string, "
    "dense_keys: string, ragged_keys: string, dense_defaults: [Tdense]) -> ("
    "sparse_indices: num_sparse*int64, sparse_values: [sparse_types], "
    "sparse_shapes: num_sparse*int64, dense_values: [Tdense], "
    "ragged_values: [ragged_value_types], "
    "ragged_row_splits: [ragged_split_types])";

void ParsesExamples(OpBuilder& op) {
  op.Attr("Tdense: list({float32, int64, string})")
      .Attr("sparse_types: list({float32, int64, string})")
      .Attr("ragged_value_types: list({float32, int64, string})")
      .Attr("ragged_split_types: list(index)")
      .Attr("dense_shapes: list(shape)")
      .Shape([](InferenceContext& c) {
        return InferFeatureShapes(c, FeatureLayout(c.node(), ""));
      })
      .Batching(batching::ParseExample)
      .Factory(MakeParseExample);
}

HR_REGISTER_OP(absl::StrCat("ParseExampleV2", kSignature)).With(ParsesExamples);

// See FeatureLayout::IsUnused.
HR_REGISTER_OP(absl::StrCat("_ParseUsedFeatures", kSignature))
    .Attr("unused_keys: list(string)")
    .With(ParsesExamples);

}  // namespace
}  // namespace headrace
