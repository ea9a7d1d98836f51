// A state of format 1 is laid out as the rewritten graph was, in which a batch
// and the stages before it could be one op.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_LAYOUT_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_LAYOUT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// Finds the stages of a rewritten graph that `passes` fused with a batch then,
// and follows each such batch with a stage that translates its state.
absl::StatusOr<Output> WithLayoutOfFormat1(
    const Output& graph, absl::Span<const std::string> passes);

// What format 1 stored to tell whether a state fits a rewritten graph.
uint64_t StateLayout(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_LAYOUT_H_
