#ifndef HEADRACE_GRAPPLER_MUTABLE_GRAPH_VIEW_H_
#define HEADRACE_GRAPPLER_MUTABLE_GRAPH_VIEW_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node.h"

namespace headrace::grappler {

// A main graph or a function's body that can be edited. Nodes are immutable, so
// an edit makes new ones for all that comes after it; the original graph stays
// as it was, and shares its tensors with the result.
class MutableGraphView {
 public:
  explicit MutableGraphView(Output result);
  explicit MutableGraphView(FunctionPtr function);

  bool is_function() const { return function_ != nullptr; }
  absl::Span<const Output> results() const { return args_.results; }
  absl::Span<const NodePtr> effects() const { return args_.effects; }
  // Each after its inputs. During a sweep, as they were when it began.
  absl::Span<const NodePtr> nodes() const { return nodes_; }

  // Calls `visit` on each node, inputs first, in time linear in the graph's
  // size. The node that it gets has the replacements made so far as its inputs,
  // so one sweep collapses a whole chain. It returns the value that takes the
  // node's place, or an empty Output to keep it. A node with several outputs is
  // replaced by one with as many. After an error the graph is as before.
  using Visitor = absl::FunctionRef<absl::StatusOr<Output>(const NodePtr&)>;
  absl::Status Sweep(Visitor visit);

  // During a sweep, the one of nodes() that is being visited. It is the key to
  // whatever a pass worked out beforehand.
  const Node& visited_original() const { return *visited_; }

  // Not during a sweep.
  void SetResult(int index, Output result);

  // For going back to an earlier form of the graph.
  struct Version {
    Function::Args args;
    bool changed;
  };
  Version version() const { return {args_, changed_}; }
  void Revert(const Version& version);

  // These take a node of the graph, or of the sweep in progress.
  //
  // How many inputs, results and effects refer to the node.
  int NumUses(const Node& node) const;
  // The nodes that read it, or what it replaced, when the sweep began.
  absl::Span<const Node* const> Consumers(const Node& node) const;

  // The edited function; the very same one if nothing changed.
  absl::StatusOr<FunctionPtr> ToFunction() const;

 private:
  struct Uses {
    int count = 0;
    absl::InlinedVector<const Node*, 2> consumers;
  };

  void Index();

  FunctionPtr function_;
  Function::Args args_;
  bool changed_ = false;
  std::vector<NodePtr> nodes_;
  const Node* visited_ = nullptr;
  absl::flat_hash_map<const Node*, Uses> uses_;
};

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_MUTABLE_GRAPH_VIEW_H_
