#ifndef HEADRACE_FRAMEWORK_FUNCTION_H_
#define HEADRACE_FRAMEWORK_FUNCTION_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

class Program;

// How deeply functions may be nested. It bounds the engine's recursion.
inline constexpr int kMaxFunctionDepth = 64;

// A graph with parameters. It refers to nothing outside itself. Immutable.
class Function {
 public:
  struct Args {
    std::string name;                     // For people; it identifies nothing.
    std::vector<Output> parameters = {};  // From Node::Parameter.
    std::vector<Output> results = {};
    // Nodes that run even if no result needs them.
    std::vector<NodePtr> effects = {};
  };

  // A function, and the values to pass for the parameters that it has after
  // those it was given.
  struct Closure {
    FunctionPtr function;
    std::vector<Output> captures;
  };

  // Copies the nodes that the results and effects need. They may depend on no
  // parameters but the function's own.
  static absl::StatusOr<FunctionPtr> Create(Args args);

  // The same for a function that was written inside another, from when
  // Node::NextSequence() was `first_sequence`. Older values that it uses are
  // copied in if they are constants, and otherwise captured. `captures` are
  // captured first, used or not, so that branches can share one list.
  static absl::StatusOr<Closure> Close(Args args, uint64_t first_sequence,
                                       std::vector<Output> captures = {});

  ~Function();

  // What would make this function again.
  Args ToArgs() const { return args_; }

  const std::string& name() const { return args_.name; }
  absl::Span<const Output> parameters() const { return args_.parameters; }
  absl::Span<const Output> results() const { return args_.results; }
  absl::Span<const NodePtr> effects() const { return args_.effects; }
  // Every node but the parameters, in the order in which they run.
  absl::Span<const NodePtr> body() const { return body_; }
  ElementSpec result_specs() const;

  // Whichever of kInheritedTraits any node has.
  OpTraits traits() const { return traits_; }
  bool Is(OpTraits wanted) const { return (traits_ & wanted) != 0; }
  // 1 for a function that calls no other.
  int depth() const { return depth_; }
  // The constants that hold datasets, here or in any function that this calls.
  absl::Span<const Node* const> held_datasets() const { return held_; }

  // Checks that the function can be called with arguments of these dtypes, and
  // of shapes that do not contradict its parameters'.
  absl::Status CheckArguments(absl::Span<const TensorSpec> arguments) const;

  // The compiled form, made on first use. It lives as long as this function.
  absl::StatusOr<const Program*> Compiled() const;

 private:
  Function();

  Args args_;
  std::vector<NodePtr> body_;
  std::vector<const Node*> held_;
  OpTraits traits_ = 0;
  int depth_ = 1;

  mutable std::once_flag compile_once_;
  mutable absl::StatusOr<std::unique_ptr<Program>> program_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_FUNCTION_H_
