// Finding the maps and filters that gain from being called on runs of elements.
// That pays where a call costs more than the arithmetic in it; larger elements
// would only be copied more often.

#ifndef HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_
#define HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/grappler/optimizers/data/pass.h"
#include "headrace/grappler/vectorization.h"

namespace headrace::grappler {

bool IsMapOrFilter(const Node& node);

struct VectorizableStage {
  const Node* node;
  RowCost cost;
};

// The longest chain that ends with `last` and can be one op, first to last.
// It notes why the chain goes no further.
std::vector<VectorizableStage> VectorizableStages(const Node& last,
                                                  Rewriter& rewriter);

// The one stage that does the work of these, of which there is at least one, on
// `input`. A batch of `batch_size` takes its runs, unless that is 0.
absl::StatusOr<Output> FuseStages(absl::Span<const VectorizableStage> stages,
                                  const Rewriter& rewriter, const Output& input,
                                  int64_t batch_size);

// The nodes that may wait or have effects, and all that depend on them.
absl::flat_hash_set<const Node*> NodesThatWait(const MutableGraphView& graph);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_
