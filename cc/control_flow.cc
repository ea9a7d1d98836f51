#include "headrace/cc/control_flow.h"

#include <utility>

#include "headrace/cc/internal/composing.h"
#include "headrace/cc/internal/tracing.h"
#include "headrace/cc/raw_ops.h"

namespace headrace::data {

namespace {

// The arguments of `first`, with parameters for all that `second` captures. Its
// own captures are the start of those.
Function::Args WithCapturesOf(const Function::Closure& first,
                              const Function::Closure& second) {
  Function::Args args = first.function->ToArgs();
  for (size_t i = first.captures.size(); i < second.captures.size(); ++i) {
    args.parameters.push_back(Node::Parameter({second.captures[i].spec()}));
  }
  return args;
}

// The ops take any array for true unless it is empty, which would hide a
// forgotten reduction.
Value OneTruth(const Value& condition) {
  return raw::EnsureShape(condition, TensorShape());
}

absl::StatusOr<Values> Branch(const Value& condition, const Fn& if_true,
                              const Fn& if_false) {
  HR_ASSIGN_OR_RETURN(const Function::Closure yes, if_true.Trace({}));
  HR_ASSIGN_OR_RETURN(const Function::Closure no,
                      if_false.Trace({}, yes.captures));
  HR_ASSIGN_OR_RETURN(const FunctionPtr widened,
                      Function::Create(WithCapturesOf(yes, no)));
  return raw::If(OneTruth(condition), CapturesOf(no),
                 TypesIn(widened->result_specs()), widened, no.function);
}

absl::StatusOr<Values> Loop(const Values& initial_state, const Fn& condition,
                            const Fn& body) {
  HR_ASSIGN_OR_RETURN(ElementSpec state, SpecsOf(initial_state));
  HR_ASSIGN_OR_RETURN(const Function::Closure step, TraceStep(state, {}, body));
  const Fn checked = [&](const Values& values) {
    Values truths = condition(values);
    for (Value& truth : truths) truth = OneTruth(truth);
    return truths;
  };
  HR_ASSIGN_OR_RETURN(const Function::Closure test,
                      checked.Trace(state, step.captures));
  // The op has no captures, so they go round with the state.
  Function::Args args = WithCapturesOf(step, test);
  args.results.insert(args.results.end(),
                      args.parameters.begin() + std::ssize(state),
                      args.parameters.end());
  HR_ASSIGN_OR_RETURN(const FunctionPtr round,
                      Function::Create(std::move(args)));
  Values results =
      raw::While(Join(initial_state, CapturesOf(test)), test.function, round);
  if (results.size() > state.size())
    results.erase(results.begin() + std::ssize(state), results.end());
  return results;
}

}  // namespace

Values Cond(const Value& condition, const Fn& if_true, const Fn& if_false) {
  return OrMistake(1, Branch(condition, if_true, if_false));
}

Values While(const Values& initial_state, const Fn& condition, const Fn& body) {
  return OrMistake(initial_state.size(), Loop(initial_state, condition, body));
}

}  // namespace headrace::data
