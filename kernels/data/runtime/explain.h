// What the optimizer makes of a pipeline, for people.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_EXPLAIN_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_EXPLAIN_H_

#include <string>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// The pipeline as written and as it will run, and for each pass what it changed
// or why it did not.
absl::StatusOr<std::string> Explain(const Output& dataset);

// The stages of both forms, side by side, in Graphviz's language.
absl::StatusOr<std::string> ExplainAsGraphviz(const Output& dataset);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_EXPLAIN_H_
