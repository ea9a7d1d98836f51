// Finding the maps and filters that gain from being called on runs of elements.
// That pays where a call costs more than the arithmetic in it; larger elements
// would only be copied more often.

#ifndef HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_
#define HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_

#include <vector>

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

// Builds `fused` with the input, functions, parallelism and random keys of the
// stages, of which there is at least one.
absl::StatusOr<Output> FuseStages(absl::Span<const VectorizableStage> stages,
                                  const Rewriter& rewriter, NodeBuilder fused);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIMIZERS_DATA_VECTORIZABLE_STAGES_H_
