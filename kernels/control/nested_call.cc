#include "headrace/kernels/control/nested_call.h"

#include <utility>

namespace headrace {

void ShapeClaims::Add(int index, const TensorShape& known,
                      const TensorShape& claimed) {
  if (claimed.Relax(known) != claimed) claims_.push_back({index, claimed});
}

absl::StatusOr<Callee> Callee::Create(FunctionPtr function,
                                      absl::Span<const TensorSpec> arguments) {
  HR_RETURN_IF_ERROR(function->CheckArguments(arguments));
  Callee callee;
  HR_ASSIGN_OR_RETURN(callee.program_, function->Compiled());
  for (int i = 0; i < arguments.size(); ++i) {
    callee.parameters_.Add(i, arguments[i].shape,
                           function->parameters()[i].shape());
  }
  callee.function_ = std::move(function);
  return callee;
}

ElementSpec InputSpecs(const Node& node, int first) {
  ElementSpec specs;
  for (const Output& input : node.inputs().subspan(first)) {
    specs.push_back(input.spec());
  }
  return specs;
}

CallContext NestedContext(const KernelContext& ctx) {
  CallContext call = ctx.call();
  if (ctx.node().Is(kRandom)) {
    call.random = call.random.Within(SiteOf(ctx.node()));
  }
  return call;
}

}  // namespace headrace
