#include "headrace/kernels/data/dataset_testing.h"

#include <fstream>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/text/graph_text.h"

namespace headrace {
namespace {

std::string TensorText(const Tensor& tensor) {
  const absl::StatusOr<DatasetPtr> nested = DatasetBase::FromTensor(tensor);
  if (!nested.ok()) {
    return SummarizeValues(tensor, std::numeric_limits<int64_t>::max());
  }
  const auto pipeline = Pipeline::Create(*nested, {.rewrite = false});
  if (!pipeline.ok()) return pipeline.status().ToString();
  return absl::StrCat("{", absl::StrJoin(ReadResults(**pipeline), ","), "}");
}

// Every pairing of a pool with rewrites off and on.
constexpr int kNumSettings = 6;

std::unique_ptr<Pipeline> Start(const DatasetPtr& dataset, int setting,
                                const PipelinePosition* checkpoint) {
  static ThreadPool* const kPools[] = {new ThreadPool(1), new ThreadPool(2),
                                       new ThreadPool(5)};
  absl::StatusOr<std::unique_ptr<Pipeline>> pipeline =
      Pipeline::Create(dataset, {.pool = kPools[setting / 2 % 3],
                                 .rewrite = setting % 2 == 1,
                                 .position = checkpoint});
  EXPECT_THAT(pipeline, IsOk());
  return pipeline.ok() ? *std::move(pipeline) : nullptr;
}

void CheckSpec(Pipeline& pipeline, const DatasetBase& dataset) {
  const ElementSpec& spec = *dataset.element_spec();
  Element element;
  int64_t count = 0;
  bool failed = false;
  for (; count < kMaxTestResults; ++count) {
    const absl::StatusOr<bool> found = pipeline.Next(element);
    failed |= !found.ok();
    if (!found.ok()) continue;
    if (!*found) break;
    ASSERT_EQ(element.components.size(), spec.size());
    for (size_t i = 0; i < spec.size(); ++i) {
      const Tensor& component = element.components[i];
      ASSERT_TRUE(component.dtype() == spec[i].dtype &&
                  spec[i].shape.IsCompatibleWith(component.shape()))
          << DebugString(component) << " is no " << spec[i].ToString();
    }
  }
  const int64_t cardinality = dataset.cardinality();
  if (failed || cardinality == kUnknownCardinality) return;
  // An endless repeat of a dataset that turns out to be empty ends.
  if (cardinality == kInfiniteCardinality && count == 0) return;
  EXPECT_EQ(count, cardinality == kInfiniteCardinality
                       ? kMaxTestResults
                       : std::min(cardinality, kMaxTestResults))
      << "the cardinality is wrong";
}

}  // namespace

absl::StatusOr<DatasetPtr> MakeDataset(std::string_view text) {
  HR_ASSIGN_OR_RETURN(const Output graph, ParseGraph(text));
  return InstantiateDataset(graph);
}

std::vector<std::string> ReadResults(Pipeline& pipeline, int64_t limit) {
  std::vector<std::string> results;
  Element element;
  while (results.size() < limit) {
    const absl::StatusOr<bool> found = pipeline.Next(element);
    if (!found.ok()) {
      results.push_back("!" + absl::StatusCodeToString(found.status().code()));
      continue;
    }
    if (!*found) break;
    std::vector<std::string> parts;
    for (const Tensor& part : element.components) {
      parts.push_back(TensorText(part));
    }
    results.push_back(parts.size() == 1
                          ? parts[0]
                          : absl::StrCat("(", absl::StrJoin(parts, ","), ")"));
  }
  return results;
}

std::vector<std::string> CheckedResults(const DatasetPtr& dataset) {
  std::unique_ptr<Pipeline> first = Start(dataset, 0, nullptr);
  if (first == nullptr) return {};
  // Starting from this gives every run the same random draws.
  const PipelinePosition start = first->Save().value();
  const std::vector<std::string> results = ReadResults(*first);
  first = Start(dataset, 0, &start);
  if (first != nullptr) CheckSpec(*first, *dataset);

  const size_t count = results.size();
  for (int setting = 0; setting < kNumSettings; ++setting) {
    SCOPED_TRACE(absl::StrCat("setting ", setting));
    const std::unique_ptr<Pipeline> saver = Start(dataset, setting, &start);
    for (size_t at = 0; saver != nullptr && at <= count; ++at) {
      // A long dataset's positions are shared out among the settings.
      if (count <= 24 || at % (kNumSettings + 1) == setting) {
        SCOPED_TRACE(absl::StrCat("resumed after ", at, " results"));
        const absl::StatusOr<PipelinePosition> saved = saver->Save();
        EXPECT_THAT(saved, IsOk());
        if (!saved.ok()) return results;
        const auto resumed = Start(dataset, setting + at, &*saved);
        if (resumed == nullptr) return results;
        // A fused stage can go on from every state that it saves.
        if (setting % 2 == 1 && at % 2 == 0) {
          EXPECT_EQ(resumed->is_fused(), saver->is_fused());
        }
        EXPECT_EQ(ReadResults(*resumed, kMaxTestResults - at),
                  std::vector(results.begin() + at, results.end()));
      }
      if (at == kMaxTestResults) break;
      EXPECT_EQ(ReadResults(*saver, 1),
                std::vector(results.begin() + at,
                            results.begin() + std::min(at + 1, count)))
          << "at result " << at;
      if (testing::Test::HasFailure()) return results;
    }
  }
  return results;
}

std::vector<std::string> CheckedResults(std::string_view text) {
  SCOPED_TRACE(text);
  const absl::StatusOr<DatasetPtr> dataset = MakeDataset(text);
  EXPECT_THAT(dataset, IsOk());
  return dataset.ok() ? CheckedResults(*dataset) : std::vector<std::string>();
}

void ExpectDataset(std::string_view text, std::string_view results) {
  EXPECT_EQ(absl::StrJoin(CheckedResults(text), " "), results) << text;
}

absl::Status FirstError(std::string_view text) {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, MakeDataset(text));
  HR_ASSIGN_OR_RETURN(const auto pipeline, Pipeline::Create(dataset, {}));
  Element element;
  for (int64_t i = 0; i < kMaxTestResults; ++i) {
    HR_ASSIGN_OR_RETURN(const bool found, pipeline->Next(element));
    if (!found) break;
  }
  return absl::OkStatus();
}

std::string QuotedTempFile(std::string_view name, std::string_view contents) {
  const std::string path = absl::StrCat(testing::TempDir(), "/", name);
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << contents) << path;
  return absl::StrCat("\"", absl::CHexEscape(path), "\"");
}

}  // namespace headrace
