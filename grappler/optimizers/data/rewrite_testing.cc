#include "headrace/grappler/optimizers/data/rewrite_testing.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/text/graph_text.h"

namespace headrace::grappler {
namespace {

absl::Status Forward(KernelContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  return absl::OkStatus();
}

HR_REGISTER_OP("Touch(x: T) -> (y: T)")
    .Traits(kSideEffect)
    .Shape(UnchangedShape)
    .Compute(Forward);

HR_REGISTER_OP("Callback(x: T) -> (y: T)")
    .Traits(kBlocking)
    .Shape(UnchangedShape)
    .Compute(Forward);

bool KeepsOutput(const PassReport& report) {
  return RegisteredPasses().at(report.name).Is(kKeepsOutput);
}

}  // namespace

OptimizerConfig ConfigOf(std::string_view passes) {
  OptimizerConfig config = {.take_notes = true};
  for (std::string_view word : absl::StrSplit(passes, ' ', absl::SkipEmpty())) {
    (absl::StrContains(word, ':') ? config.optimizer_configs
                                  : config.optimizers)
        .emplace_back(word);
  }
  return config;
}

absl::StatusOr<Optimized> OptimizeText(std::string_view passes,
                                       std::string_view graph) {
  HR_ASSIGN_OR_RETURN(const Output parsed, ParseGraph(graph));
  return Optimize(parsed, ConfigOf(passes));
}

std::string RunAsIs(const Output& graph) {
  const absl::StatusOr<DatasetPtr> dataset = InstantiateDataset(graph);
  if (!dataset.ok()) return dataset.status().ToString();
  const auto pipeline = Pipeline::Create(*dataset, {.rewrite = false});
  if (!pipeline.ok()) return pipeline.status().ToString();
  return absl::StrJoin(ReadResults(**pipeline), " ");
}

void ExpectRewrite(std::string_view passes, std::string_view before,
                   std::string_view after) {
  SCOPED_TRACE(absl::StrCat(passes, " on ", before));
  HR_ASSERT_OK_AND_ASSIGN(const Output original, ParseGraph(before));
  HR_ASSERT_OK_AND_ASSIGN(const Output expected, ParseGraph(after));
  HR_ASSERT_OK_AND_ASSIGN(const Optimized result,
                          Optimize(original, ConfigOf(passes)));
  EXPECT_EQ(PrintGraph(result.graph), PrintGraph(expected));
  if (std::ranges::all_of(result.reports, KeepsOutput)) {
    ASSERT_THAT(InstantiateDataset(original), IsOk());
    EXPECT_EQ(RunAsIs(result.graph), RunAsIs(original));
  }
}

void ExpectUnchanged(std::string_view passes, std::string_view graph) {
  SCOPED_TRACE(absl::StrCat(passes, " on ", graph));
  HR_ASSERT_OK_AND_ASSIGN(const Output original, ParseGraph(graph));
  HR_ASSERT_OK_AND_ASSIGN(const Optimized result,
                          Optimize(original, ConfigOf(passes)));
  EXPECT_EQ(PrintGraph(result.graph), PrintGraph(original));
  for (const PassReport& report : result.reports) EXPECT_EQ(report.changes, 0);
}

}  // namespace headrace::grappler
