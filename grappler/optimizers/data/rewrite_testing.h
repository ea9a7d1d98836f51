// The harness for tests of passes:
//
//   ExpectRewrite("noop_elimination", "range(9) | repeat(1)", "range(9)");
//   ExpectUnchanged("noop_elimination", "range(9) | repeat(2)");
//
// `passes` are names and "pass:key:value" settings, between spaces. Graphs are
// in the text form of framework/text/graph_text.h, and may use `Touch(x)`, an
// identity that counts as a side effect, and `Callback(x)`, one that counts as
// a stateless callback. Random ops need seeds.

#ifndef HEADRACE_GRAPPLER_OPTIMIZERS_DATA_REWRITE_TESTING_H_
#define HEADRACE_GRAPPLER_OPTIMIZERS_DATA_REWRITE_TESTING_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace::grappler {

OptimizerConfig ConfigOf(std::string_view passes);

absl::StatusOr<Optimized> OptimizeText(std::string_view passes,
                                       std::string_view graph);

// The results of one run with no further rewriting, joined by spaces, or the
// error that kept it from starting.
std::string RunAsIs(const Output& graph);

// Compares the printed graphs. If the passes all have kKeepsOutput, also runs
// `before` and what they made of it, and compares the results.
void ExpectRewrite(std::string_view passes, std::string_view before,
                   std::string_view after);

void ExpectUnchanged(std::string_view passes, std::string_view graph);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIMIZERS_DATA_REWRITE_TESTING_H_
