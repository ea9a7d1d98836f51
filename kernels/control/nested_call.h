// Calls from a kernel to a function in one of its node's attributes.

#ifndef HEADRACE_KERNELS_CONTROL_NESTED_CALL_H_
#define HEADRACE_KERNELS_CONTROL_NESTED_CALL_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/function.h"
#include "headrace/framework/op_kernel.h"

namespace headrace {

// Kernels rely on static shapes, but a loaded graph may claim more of a value
// than follows from where it comes from. This checks such claims, and no
// others.
class ShapeClaims {
 public:
  // Value `index` is known to have shape `known`, and said to have `claimed`.
  void Add(int index, const TensorShape& known, const TensorShape& claimed);

  // `value_at` maps an index to a tensor. `kind` is for the message.
  template <typename ValueAt>
  absl::Status Check(const char* kind, ValueAt value_at) const {
    for (const Claim& claim : claims_) {
      const TensorShape& shape = value_at(claim.index).shape();
      if (!shape.IsCompatibleWith(claim.shape)) {
        return InvalidArgument(kind, " ", claim.index, " has shape ", shape,
                               ", not ", claim.shape);
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Claim {
    int index;
    TensorShape shape;
  };
  std::vector<Claim> claims_;
};

// A compiled function at one call site. Immutable.
class Callee {
 public:
  // `arguments` is what is known of the values that the site passes.
  static absl::StatusOr<Callee> Create(FunctionPtr function,
                                       absl::Span<const TensorSpec> arguments);

  const Function& function() const { return *function_; }
  const Program& program() const { return *program_; }

  // `frame` is for program(), and holds the arguments.
  absl::Status Run(Frame& frame, const CallContext& call,
                   absl::Span<Tensor> results) const {
    HR_RETURN_IF_ERROR(parameters_.Check(
        "argument", [&](int i) -> const Tensor& { return frame.argument(i); }));
    return frame.Run(call, results);
  }

 private:
  Callee() = default;

  FunctionPtr function_;
  const Program* program_ = nullptr;
  ShapeClaims parameters_;
};

// The specs of a node's inputs from `first` on.
ElementSpec InputSpecs(const Node& node, int first = 0);

// The context for the functions that a kernel calls. It gives their unseeded
// random ops other draws than those at any other call site.
CallContext NestedContext(const KernelContext& ctx);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_CONTROL_NESTED_CALL_H_
