#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_DRAWS_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_DRAWS_H_

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// The stage as the release that wrote format 1 would have built it, so with the
// same hash, and marked with kFormat1Attr wherever it draws. See format_1.h.
absl::StatusOr<NodePtr> WithDrawsOfFormat1(const NodePtr& stage);

// Whether it makes the choices of sample_from_datasets, as a map did then.
bool IsCategorical(const Node& stage);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_DRAWS_H_
