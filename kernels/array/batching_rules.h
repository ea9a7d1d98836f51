// The batching rules that are particular to the ops of this folder.

#ifndef HEADRACE_KERNELS_ARRAY_BATCHING_RULES_H_
#define HEADRACE_KERNELS_ARRAY_BATCHING_RULES_H_

#include "headrace/framework/batching/rules.h"

namespace headrace::batching {

RunOutputs Concat(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Gather(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Measure(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs OneHot(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Slice(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs StridedSlice(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Transpose(const Node& node, RunInputs in, RunBuilder& builder);

}  // namespace headrace::batching

#endif  // HEADRACE_KERNELS_ARRAY_BATCHING_RULES_H_
