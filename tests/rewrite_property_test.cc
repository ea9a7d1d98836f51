// Random pipelines give the same results however they are rewritten or stored.

#include <string>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/random.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/tests/random_pipelines.h"

namespace headrace {
namespace {

constexpr int64_t kResultsCompared = 60;

// Elements, and errors by their codes.
std::vector<std::string> Results(const Output& graph,
                                 Pipeline::Options options) {
  static ThreadPool* const pool = new ThreadPool(3);
  options.pool = pool;
  const absl::StatusOr<DatasetPtr> dataset = InstantiateDataset(graph);
  EXPECT_THAT(dataset, IsOk());
  if (!dataset.ok()) return {};
  const auto pipeline = Pipeline::Create(*dataset, options);
  EXPECT_THAT(pipeline, IsOk());
  return pipeline.ok() ? ReadResults(**pipeline, kResultsCompared)
                       : std::vector<std::string>();
}

TEST(RandomPipelines, GiveTheSameResultsUnderAnyPassesThatKeepTheOutput) {
  ForEachPipeline(/*all_seeded=*/false, [](const Output& graph, uint64_t seed) {
    HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr dataset,
                            InstantiateDataset(graph));
    HR_ASSERT_OK_AND_ASSIGN(const auto plain,
                            Pipeline::Create(dataset, {.rewrite = false}));
    // Starting from this gives unseeded ops the same draws in every run.
    HR_ASSERT_OK_AND_ASSIGN(const PipelinePosition start, plain->Save());
    const std::vector<std::string> expected =
        ReadResults(*plain, kResultsCompared);
    EXPECT_EQ(Results(graph, {.position = &start}), expected);
    RandomStream draws(seed);
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(Results(WithPassSubset(graph, draws), {.position = &start}),
                expected)
          << "subset " << i;
    }
  });
}

TEST(RandomPipelines, GiveTheSameResultsAfterStoringOrPrinting) {
  ForEachPipeline(/*all_seeded=*/true, [](const Output& graph, uint64_t seed) {
    const std::vector<std::string> expected =
        Results(graph, {.rewrite = false});
    grappler::OptimizerConfig config;
    for (const grappler::Pass* pass : grappler::OrderedPasses()) {
      if (pass->Is(grappler::kOnByDefault)) {
        config.optimizers.push_back(pass->name);
      }
    }
    HR_ASSERT_OK_AND_ASSIGN(const grappler::Optimized optimized,
                            grappler::Optimize(graph, config));
    for (const Output& form : {graph, optimized.graph}) {
      const auto encoding =
          seed % 8 == 0 ? GraphEncoding::kProtoText : GraphEncoding::kBinary;
      HR_ASSERT_OK_AND_ASSIGN(const std::string bytes,
                              ExportGraph(form, encoding));
      HR_ASSERT_OK_AND_ASSIGN(const Output loaded,
                              ImportGraph(bytes, encoding));
      EXPECT_EQ(Results(loaded, {}), expected);
      EXPECT_EQ(HashNode(loaded).value(), HashNode(form).value());

      const std::string text = PrintGraph(form, {.multiline = seed % 2 == 0});
      SCOPED_TRACE(text);
      HR_ASSERT_OK_AND_ASSIGN(const Output parsed, ParseGraph(text));
      EXPECT_EQ(Results(parsed, {}), expected);
      EXPECT_EQ(OutputKey(parsed).value(), OutputKey(form).value());
    }
  });
}

}  // namespace
}  // namespace headrace
