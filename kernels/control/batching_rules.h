// The batching rules that are particular to the ops of this folder.

#ifndef HEADRACE_KERNELS_CONTROL_BATCHING_RULES_H_
#define HEADRACE_KERNELS_CONTROL_BATCHING_RULES_H_

#include "headrace/framework/batching/rules.h"

namespace headrace::batching {

RunOutputs Assert(const Node& node, RunInputs in, RunBuilder& builder);

}  // namespace headrace::batching

#endif  // HEADRACE_KERNELS_CONTROL_BATCHING_RULES_H_
