// Runs the passes that a config names, in their fixed order.

#ifndef HEADRACE_GRAPPLER_OPTIMIZERS_DATA_META_OPTIMIZER_H_
#define HEADRACE_GRAPPLER_OPTIMIZERS_DATA_META_OPTIMIZER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {

struct OptimizerConfig {
  // The passes to run. Their order here does not matter.
  std::vector<std::string> optimizers = {};
  // "pass:key:value". The last value for a key wins, and the settings of passes
  // that do not run are ignored.
  std::vector<std::string> optimizer_configs = {};
  Deadline deadline = Deadline::max();
  bool rewrite_functions = true;
  bool take_notes = false;
  ShelfFinder shelf_of = nullptr;
};

struct Optimized {
  Output graph;
  std::vector<PassReport> reports;  // In the order in which the passes ran.
};

// Every registered pass, in the order in which they run.
std::vector<const Pass*> OrderedPasses();

// Runs each pass once on the main graph, and then likewise on each function. An
// unknown pass or a malformed setting is an Internal error, and a bad key or
// value InvalidArgument.
absl::StatusOr<Optimized> Optimize(const Output& graph,
                                   const OptimizerConfig& config);

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_OPTIMIZERS_DATA_META_OPTIMIZER_H_
