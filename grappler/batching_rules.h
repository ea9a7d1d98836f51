// Batching rules: how to compute, for a run of elements at once, what an op
// computes for one.

#ifndef HEADRACE_GRAPPLER_BATCHING_RULES_H_
#define HEADRACE_GRAPPLER_BATCHING_RULES_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace::grappler {

// `node` works on one element. It has at most one output, all its shapes are
// fully defined and not empty, and not all its inputs are constants.
//
// `runs` has an entry for each input: the constant, or else the values of all
// the elements along a new first dimension. The rule returns the node that
// gives the outputs likewise. Each row must get the bits that `node` gives it,
// and the run must fail if `node` fails on any row. An error says why the node
// cannot be batched.
using BatchingRule = absl::StatusOr<NodePtr> (*)(const Node& node,
                                                 absl::Span<const Output> runs);

// Null if the op has none.
BatchingRule FindBatchingRule(const OpDef& op);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_BATCHING_RULES_H_
