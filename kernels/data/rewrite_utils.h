// Runs the optimizer on a dataset.

#ifndef HEADRACE_KERNELS_DATA_REWRITE_UTILS_H_
#define HEADRACE_KERNELS_DATA_REWRITE_UTILS_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"

namespace headrace {

// The dataset after the passes of `config`, which also says whether functions
// are rewritten. It shares the original's tensors and has its explicit seeds;
// an unseeded stage draws anew. If the deadline passes, this logs a warning and
// returns the original.
//
// With `record_fingerprint`, another thread adds the result's fingerprint to
// RecordedFingerprints, or logs why it has none.
absl::StatusOr<DatasetPtr> RewriteDataset(
    const DatasetPtr& dataset, const grappler::OptimizerConfig& config,
    bool record_fingerprint = false);

// The same for a graph.
absl::StatusOr<grappler::Optimized> RewriteGraph(
    const Output& graph, const grappler::OptimizerConfig& config,
    bool record_fingerprint = false);

// How often each fingerprint has been recorded in this process.
std::map<std::string, int64_t> RecordedFingerprints();

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_REWRITE_UTILS_H_
