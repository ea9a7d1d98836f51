// Inspecting, composing and replacing the functions of a graph.

#ifndef HEADRACE_GRAPPLER_FUNCTION_UTILS_H_
#define HEADRACE_GRAPPLER_FUNCTION_UTILS_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/function.h"

namespace headrace::grappler {

// Whether result i is parameter i, and the function does nothing else.
bool IsIdentity(const Function& function);

// Whether its results may depend on the random keys and position of its stage.
bool MayDraw(const Function& function);

// Whether `wanted` holds for a node, or for one in its functions at any depth.
bool AnyNodeWithin(const Node& node,
                   absl::FunctionRef<bool(const Node&)> wanted);

// Those of `nodes`, which are sorted, that `global_shuffle` or `at` may read by
// index. Fusing them could take away their random access.
absl::flat_hash_set<const Node*> NodesReadByIndex(
    absl::Span<const NodePtr> nodes);

// The nodes that run: the effects, and what they and the results need besides
// values that are known statically.
absl::flat_hash_set<const Node*> LiveNodes(absl::Span<const Output> results,
                                           absl::Span<const NodePtr> effects);

// Writes a function in terms of others.
class FunctionBuilder {
 public:
  // With the parameters of `model`.
  explicit FunctionBuilder(const Function& model);

  const std::vector<Output>& parameters() const { return args_.parameters; }

  // Copies the body of `function` in, and returns its results. `arguments` must
  // be values that it could have been called with.
  std::vector<Output> Inline(const Function& function,
                             absl::Span<const Output> arguments);

  // Whatever could fail in an inlined function still runs, even if `results`
  // do not need it.
  absl::StatusOr<FunctionPtr> Finish(std::vector<Output> results);

 private:
  Function::Args args_;
  std::vector<NodePtr> fallible_;
};

// `node` with each of its functions passed through `rewrite`, which must keep
// their signatures; an empty Output if none changed.
absl::StatusOr<Output> RewriteFunctions(
    const Node& node,
    absl::FunctionRef<absl::StatusOr<FunctionPtr>(const FunctionPtr&)> rewrite);

// Sweeps `graph` and all of its functions, at any depth, with `visit`. See
// MutableGraphView::Sweep.
absl::StatusOr<Output> SweepRecursively(
    const Output& graph,
    absl::FunctionRef<absl::StatusOr<Output>(const NodePtr&)> visit);

// The same for one node and its functions, but not for its inputs.
absl::StatusOr<NodePtr> SweepWithin(
    const NodePtr& node,
    absl::FunctionRef<absl::StatusOr<Output>(const NodePtr&)> visit);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_FUNCTION_UTILS_H_
