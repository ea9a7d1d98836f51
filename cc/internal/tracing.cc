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
    absl::FunctionRef<Values(absl::Span<const Value>)> body) {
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
  return Function::Close(std::move(args), first);
}

bool IsTracing() { return current != nullptr; }

void RecordEffect(const NodePtr& node) {
  if (current != nullptr) current->effects.push_back(node);
}

void RecordMistake(const absl::Status& status) {
  if (current != nullptr) current->mistake.Update(status);
}

}  // namespace headrace::data
