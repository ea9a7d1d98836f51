// The op registry. One statement describes an op in full:
//
//   HR_REGISTER_OP("Scale(x: T) -> (y: T)")
//       .Attr("T: {float32, float64}")
//       .Attr("factor: float = 1")
//       .Traits(kElementwise | kInfallible)
//       .Shape(UnchangedShape)
//       .Compute(Scale);
//
// Ops that TensorFlow has keep its name, argument names and attributes, so that
// its graphs load. The library that holds the statement needs `alwayslink`.

#ifndef HEADRACE_FRAMEWORK_OP_H_
#define HEADRACE_FRAMEWORK_OP_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/op_def.h"

namespace headrace {

// Registration happens before main(), or while a library is being loaded and
// no pipeline runs. A malformed or repeated one is a bug, and ends the process.
class OpBuilder {
 public:
  // See ParseSignature and ParseAttr in op_def.h for the syntax.
  explicit OpBuilder(std::string_view signature);
  OpBuilder& Attr(std::string_view declaration);

  OpBuilder& Traits(OpTraits traits);
  OpBuilder& Shape(ShapeFunction function);
  // How to compute the op for many elements at once. See batching/rules.h.
  OpBuilder& Batching(BatchingRule rule);
  // See the fields of OpDef. The second also declares the attribute.
  OpBuilder& Sequential(std::string_view op);
  OpBuilder& AnewIf(std::string_view attr, bool by_default);

  // An op has one of these two: a kernel that serves all of its nodes, or a
  // factory that prepares one for each.
  OpBuilder& Compute(absl::Status (*kernel)(KernelContext&));
  OpBuilder& Factory(KernelFactory factory);

  // Applies a function of `OpBuilder&`, for what several ops have in common.
  template <typename Common>
  OpBuilder& With(Common common) {
    common(*this);
    return *this;
  }

  const OpDef& def() const { return *op_; }

 private:
  OpDef* op_;
};

// The result lives as long as the process. NotFound names the op.
absl::StatusOr<const OpDef*> LookUpOp(std::string_view name);

// In the order of their names.
std::vector<const OpDef*> RegisteredOps();

#define HR_REGISTER_OP(signature)                                \
  [[maybe_unused]] static const ::headrace::OpBuilder HR_CONCAT( \
      hr_op_, __COUNTER__) = ::headrace::OpBuilder(signature)

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_OP_H_
