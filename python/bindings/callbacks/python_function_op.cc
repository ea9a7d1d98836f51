// The op behind py_function and numpy_function.

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/python/bindings/callbacks/callback.h"

namespace headrace::python {
namespace {

absl::Status CallPython(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Callback* callback,
                      Callback::FromTensor(ctx.input(0)));
  HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
  const WaitingFor waiting(ctx.call().cancellation);
  return RunInPython([&]() -> absl::Status {
    const nb::object results = callback->Invoke(ctx.inputs().subspan(1));
    HR_RETURN_IF_ERROR(CheckResultCount(results, ctx.num_outputs()));
    for (int i = 0; i < ctx.num_outputs(); ++i) {
      HR_ASSIGN_OR_RETURN(
          ctx.output(i),
          TakeResult(results, i, ctx.node().output(i).spec.dtype));
    }
    return absl::OkStatus();
  });
}

HR_REGISTER_OP(
    "_PyFunction(callback: resource, input: [Tin]) -> (output: [Tout])")
    .Traits(kBlocking | kSideEffect)
    .Compute(CallPython);

HR_REGISTER_OP(
    "_PyFunctionStateless(callback: resource, input: [Tin]) -> (output: "
    "[Tout])")
    .Traits(kBlocking)
    .Compute(CallPython);

}  // namespace
}  // namespace headrace::python
