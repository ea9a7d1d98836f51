#include "headrace/kernels/data/rewrite_utils.h"

#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/kernels/data/hash_utils.h"

namespace headrace {
namespace {

// After the work of any pipeline.
constexpr int kRecordingOrder = 100;

struct Records {
  static Records& Get() {
    return OnFirstUse([] { return Records(); });
  }

  Mutex mu;
  std::map<std::string, int64_t> counts ABSL_GUARDED_BY(mu);
};

void Record(const Output& graph) {
  const absl::StatusOr<uint64_t> hash = HashNode(graph);
  if (!hash.ok()) {
    ABSL_LOG(WARNING) << hash.status().message();
    return;
  }
  Records& records = Records::Get();
  MutexLock lock(records.mu);
  ++records.counts[HashToText(*hash)];
}

}  // namespace

absl::StatusOr<grappler::Optimized> RewriteGraph(
    const Output& graph, const grappler::OptimizerConfig& config,
    bool record_fingerprint) {
  absl::StatusOr<grappler::Optimized> result =
      grappler::Optimize(graph, config);
  if (absl::IsDeadlineExceeded(result.status())) {
    ABSL_LOG(WARNING) << result.status().message()
                      << "; the pipeline runs as it was written";
    result = grappler::Optimized{graph};
  }
  if (result.ok() && record_fingerprint) {
    ThreadPool::Shared().Schedule(kRecordingOrder, &Records::Get(),
                                  [graph = result->graph] { Record(graph); });
  }
  return result;
}

absl::StatusOr<DatasetPtr> RewriteDataset(
    const DatasetPtr& dataset, const grappler::OptimizerConfig& config,
    bool record_fingerprint) {
  const Output graph = ValueToGraph(DatasetBase::ToTensor(dataset));
  HR_ASSIGN_OR_RETURN(const grappler::Optimized result,
                      RewriteGraph(graph, config, record_fingerprint));
  if (result.graph == graph) return dataset;
  return InstantiateDataset(result.graph);
}

std::map<std::string, int64_t> RecordedFingerprints() {
  Records& records = Records::Get();
  MutexLock lock(records.mu);
  return records.counts;
}

}  // namespace headrace
