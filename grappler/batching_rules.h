// Batching rules: how to compute, for a run of elements at once, what an op
// computes for one.

#ifndef HEADRACE_GRAPPLER_BATCHING_RULES_H_
#define HEADRACE_GRAPPLER_BATCHING_RULES_H_

#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/node.h"
#include "headrace/grappler/run_builder.h"

namespace headrace::grappler {

using RunInputs = absl::Span<const RunValue>;
using RunOutputs = std::vector<RunValue>;

// `node` works on one element, and `in` has its inputs for a run, of which not
// all are uniform. The rule returns the outputs likewise: stacked if their
// shape in `node` is fixed, and otherwise ragged. Each element must get the
// bits that `node` gives it, and the run must fail if `node` fails on any.
//
// A rule that does not apply returns nothing, or declines through the builder.
using BatchingRule = RunOutputs (*)(const Node& node, RunInputs in,
                                    RunBuilder& builder);

// Null if the op has none.
BatchingRule FindBatchingRule(const OpDef& op);

// The part of that for ops that make or measure values of varying length.
BatchingRule FindRaggedRule(const OpDef& op);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_BATCHING_RULES_H_
