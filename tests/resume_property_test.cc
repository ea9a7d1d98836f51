// Random pipelines that are saved at random points, and resumed with other
// threads and passes, give what they would have given uninterrupted.

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/kernels/data/checkpoint/resume.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/tests/random_pipelines.h"

namespace headrace {
namespace {

constexpr int64_t kResultsCompared = 80;

Pipeline::Options AnySettings(RandomStream& draws) {
  static ThreadPool* const pools[] = {new ThreadPool(1), new ThreadPool(2),
                                      new ThreadPool(5)};
  return {.pool = pools[draws.NextBelow(std::size(pools))],
          .rewrite = draws.NextBelow(4) != 0};
}

// Each resumption has a dataset of its own, as it would in another process.
absl::StatusOr<std::unique_ptr<Pipeline>> ResumeAnew(const Output& graph,
                                                     std::string_view saved,
                                                     RandomStream& draws) {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset,
                      InstantiateDataset(draws.NextBelow(2) == 0
                                             ? graph
                                             : WithPassSubset(graph, draws)));
  return Resume(dataset, {saved}, {}, AnySettings(draws));
}

TEST(RandomPipelines, ResumeExactlyFromAnyPoint) {
  ForEachPipeline(/*all_seeded=*/false, [](const Output& graph, uint64_t seed) {
    RandomStream draws(seed);
    HR_ASSERT_OK_AND_ASSIGN(const DatasetPtr dataset,
                            InstantiateDataset(graph));
    HR_ASSERT_OK_AND_ASSIGN(auto pipeline,
                            Pipeline::Create(dataset, {.rewrite = false}));
    HR_ASSERT_OK_AND_ASSIGN(std::string saved, SaveCheckpoint(*pipeline));
    const std::vector<std::string> expected =
        ReadResults(*pipeline, kResultsCompared);

    std::vector<std::string> results;
    for (int64_t asked = 0; asked < kResultsCompared;) {
      HR_ASSERT_OK_AND_ASSIGN(pipeline, ResumeAnew(graph, saved, draws));
      const int64_t count =
          std::min<int64_t>(draws.NextBelow(25), kResultsCompared - asked);
      std::ranges::move(ReadResults(*pipeline, count),
                        std::back_inserter(results));
      asked += count;
      if (draws.NextBelow(4) == 0) pipeline->Cancel();
      HR_ASSERT_OK_AND_ASSIGN(saved, SaveCheckpoint(*pipeline));
    }
    EXPECT_EQ(results, expected);
  });
}

}  // namespace
}  // namespace headrace
