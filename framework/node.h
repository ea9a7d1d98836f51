// The graph: immutable nodes that point to their inputs.

#ifndef HEADRACE_FRAMEWORK_NODE_H_
#define HEADRACE_FRAMEWORK_NODE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/attr_value.h"
#include "headrace/framework/op_def.h"
#include "headrace/framework/tensor_spec.h"

namespace headrace {

class Node;
using NodePtr = std::shared_ptr<const Node>;

// One output of a node. It keeps the graph behind it alive.
struct Output {
  const ValueInfo& info() const;
  const TensorSpec& spec() const { return info().spec; }
  DataType dtype() const { return spec().dtype; }
  const TensorShape& shape() const { return spec().shape; }
  // Null unless the value is known statically.
  const Tensor* constant() const {
    return info().constant ? &*info().constant : nullptr;
  }

  friend bool operator==(const Output&, const Output&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Output& output) {
    return H::combine(std::move(hash), output.node.get(), output.index);
  }

  NodePtr node;
  int index = 0;
};

// The flat positions [begin, begin + size) of one named argument.
struct ArgRange {
  int end() const { return begin + size; }

  int begin = 0;
  int size = 0;
};

// An application of an op. A node is valid by construction: its attributes are
// complete and checked, and its outputs' types and shapes are inferred. It is
// made after its inputs, so a graph has no cycles. Thread-safe.
class Node : public std::enable_shared_from_this<Node> {
 public:
  // Everything that a node is made from.
  struct Args {
    const OpDef* op = nullptr;
    // Flat: a list argument contributes each of its tensors.
    std::vector<Output> inputs = {};
    // Those with a default, or that the inputs imply, may be left out.
    AttrMap attrs = {};
    // The length of each input argument. Needed only where the op has several
    // lists whose lengths the attributes do not give.
    std::vector<int> arg_sizes = {};
    // The user's line that made the node, such as "train.py:12", for messages.
    std::string location = {};
  };

  static absl::StatusOr<NodePtr> Create(Args args);
  static absl::StatusOr<NodePtr> Create(std::string_view op,
                                        std::vector<Output> inputs,
                                        AttrMap attrs = {});

  // A `Const` node. It shares the tensor's buffer.
  static Output Constant(Tensor value);
  // An `_Arg` node: a parameter of a function.
  static Output Parameter(ValueInfo info);

  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // What would make this node again; change it to make a different one.
  Args ToArgs() const;
  // A copy with `attrs`, on inputs that are known to have the values of the
  // present ones. Nothing is checked or inferred again.
  NodePtr CopyWith(std::vector<Output> inputs, AttrMap attrs) const;

  const OpDef& op() const { return *op_; }
  // The op's traits, and those of the functions that it calls.
  OpTraits traits() const { return traits_; }
  bool Is(OpTraits wanted) const { return (traits_ & wanted) != 0; }
  bool is_constant() const;
  bool is_parameter() const;
  // How deeply functions are nested within this node's attributes.
  int function_depth() const { return function_depth_; }

  // Grows with each node made, so it orders a graph as it was written.
  uint64_t sequence() const { return sequence_; }
  // The sequence number that the next node will have, or a lower one.
  static uint64_t NextSequence();

  absl::Span<const Output> inputs() const { return inputs_; }
  const Output& input(int index) const { return inputs_[index]; }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  const ValueInfo& output(int index) const { return outputs_[index]; }

  // Where the op's named argument lies among the flat inputs or outputs. The
  // range of a name that the op lacks is empty.
  ArgRange input_range(std::string_view name) const;
  ArgRange output_range(std::string_view name) const;

  const AttrMap& attrs() const { return attrs_; }
  // Requires that the op declares it, and not as optional.
  const AttrValue& attr(std::string_view name) const;

  const std::string& location() const { return location_; }
  // The op's name, with the location if there is one.
  std::string Describe() const;

 private:
  Node();

  const OpDef* op_ = nullptr;
  OpTraits traits_ = 0;
  int function_depth_ = 0;
  uint64_t sequence_;
  std::vector<Output> inputs_;
  AttrMap attrs_;
  std::vector<ValueInfo> outputs_;
  std::string location_;
};

inline const ValueInfo& Output::info() const { return node->output(index); }

std::vector<Output> OutputsOf(const NodePtr& node);

// The nodes that `roots` depend on, themselves included, each after its inputs
// and otherwise as they were written. Does not look inside functions, or at
// nodes whose sequence number is below `first_sequence`.
std::vector<NodePtr> SortedNodes(absl::Span<const NodePtr> roots,
                                 uint64_t first_sequence = 0);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_NODE_H_
