// Records the ops that a C++ callable applies.

#ifndef HEADRACE_CC_INTERNAL_TRACING_H_
#define HEADRACE_CC_INTERNAL_TRACING_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/cc/fn.h"
#include "headrace/cc/value.h"
#include "headrace/framework/function.h"

namespace headrace::data {

// Calls `body` once, on parameters of these specs, and returns the function
// that it wrote. `captures` are as for Function::Close.
absl::StatusOr<Function::Closure> Trace(
    const ElementSpec& parameters,
    absl::FunctionRef<Values(absl::Span<const Value>)> body,
    std::vector<Output> captures = {});

// The same for a function whose first parameters and first results are a state.
// It is traced until the shapes in `state` cover those that it returns.
absl::StatusOr<Function::Closure> TraceStep(ElementSpec& state,
                                            const ElementSpec& element,
                                            const Fn& step);

Values CapturesOf(const Function::Closure& closure);
absl::StatusOr<ElementSpec> SpecsOf(const Values& values);
std::vector<DataType> TypesIn(const ElementSpec& specs);

// Whether this thread is within Trace. If not, the next two do nothing.
bool IsTracing();

// Makes `node` run even if no result needs it.
void RecordEffect(const NodePtr& node);

// Makes the trace fail with the first status that is not OK.
void RecordMistake(const absl::Status& status);

}  // namespace headrace::data

#endif  // HEADRACE_CC_INTERNAL_TRACING_H_
