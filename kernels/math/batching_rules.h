// The batching rules that are particular to the ops of this folder.

#ifndef HEADRACE_KERNELS_MATH_BATCHING_RULES_H_
#define HEADRACE_KERNELS_MATH_BATCHING_RULES_H_

#include "headrace/framework/batching/rules.h"

namespace headrace::batching {

RunOutputs Clip(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Reduce(const Node& node, RunInputs in, RunBuilder& builder);
RunOutputs Search(const Node& node, RunInputs in, RunBuilder& builder);

}  // namespace headrace::batching

#endif  // HEADRACE_KERNELS_MATH_BATCHING_RULES_H_
