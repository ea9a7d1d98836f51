#include "headrace/cc/internal/tracing.h"

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "headrace/framework/errors.h"

namespace headrace::data {
namespace {

struct Recording {
  std::vector<NodePtr> effects;
  absl::Status mistake;
};

// That of the innermost function that this thread is tracing.
thread_local Recording* current = nullptr;

}  // namespace

absl::StatusOr<Function::Closure> Trace(
    const ElementSpec& parameters,
    absl::FunctionRef<Values(absl::Span<const Value>)> body,
    std::vector<Output> captures) {
  const uint64_t first = Node::NextSequence();
  Function::Args args = {.name = "function"};
  for (const TensorSpec& spec : parameters) {
    args.parameters.push_back(Node::Parameter({spec}));
  }
  Recording recording;
  const absl::Cleanup restore = [outer = std::exchange(current, &recording)] {
    current = outer;
  };
  const Values results =
      body(Values(args.parameters.begin(), args.parameters.end()));
  HR_RETURN_IF_ERROR(recording.mistake);
  for (const Value& result : results) {
    HR_ASSIGN_OR_RETURN(args.results.emplace_back(), result.graph());
  }
  args.effects = std::move(recording.effects);
  return Function::Close(std::move(args), first, std::move(captures));
}

absl::StatusOr<Function::Closure> TraceStep(ElementSpec& state,
                                            const ElementSpec& element,
                                            const Fn& step) {
  while (true) {
    ElementSpec parameters = state;
    parameters.insert(parameters.end(), element.begin(), element.end());
    HR_ASSIGN_OR_RETURN(Function::Closure closure, step.Trace(parameters));
    const ElementSpec results = closure.function->result_specs();
    ElementSpec relaxed = state;
    for (size_t i = 0; i < state.size(); ++i) {
      if (i >= results.size() || results[i].dtype != state[i].dtype) {
        return InvalidArgument("the results ", ToString(results),
                               " must start with a state like ",
                               ToString(state));
      }
      relaxed[i] = state[i].Relax(results[i]);
    }
    if (std::exchange(state, relaxed) == relaxed) return closure;
  }
}

Values CapturesOf(const Function::Closure& closure) {
  return {closure.captures.begin(), closure.captures.end()};
}

absl::StatusOr<ElementSpec> SpecsOf(const Values& values) {
  ElementSpec specs;
  for (const Value& value : values) {
    HR_ASSIGN_OR_RETURN(const Output graph, value.graph());
    specs.push_back(graph.spec());
  }
  return specs;
}

std::vector<DataType> TypesIn(const ElementSpec& specs) {
  std::vector<DataType> types;
  for (const TensorSpec& spec : specs) types.push_back(spec.dtype);
  return types;
}

bool IsTracing() { return current != nullptr; }

void RecordEffect(const NodePtr& node) {
  if (current != nullptr) current->effects.push_back(node);
}

void RecordMistake(const absl::Status& status) {
  if (current != nullptr) current->mistake.Update(status);
}

}  // namespace headrace::data
