// Decides which of a function's nodes run together as fused loops.

#ifndef HEADRACE_FRAMEWORK_COMPILER_LOOP_FUSION_H_
#define HEADRACE_FRAMEWORK_COMPILER_LOOP_FUSION_H_

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "headrace/framework/compiler/fused_loop.h"
#include "headrace/framework/node.h"

namespace headrace {

// A loop runs in the place of its last node. Its other nodes cannot fail, and
// nothing outside it reads them, so no one can tell that they were put off.
struct LoopFusion {
  absl::flat_hash_map<const Node*, FusedLoop> loops;  // By their last nodes.
  absl::flat_hash_set<const Node*> put_off;
};

// `nodes` are those that run, in order. `producer` gives the one of them, or
// the parameter, that stands for the node of a value.
LoopFusion FuseLoops(absl::Span<const Node* const> nodes,
                     absl::Span<const Output> results,
                     absl::FunctionRef<const Node*(const Output&)> producer,
                     absl::FunctionRef<bool(const Node&)> may_fuse);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_LOOP_FUSION_H_
