// Decides how a pipeline will run: its options, and its rewritten graph.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_PLAN_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_PLAN_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/node.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace {

struct PlanRequest {
  // If false, no pass runs, whatever the options say.
  bool rewrite = true;
  // If set, the passes with the trait kShapesState that run. No others of them
  // do.
  const std::vector<std::string>* state_passes = nullptr;
  bool take_notes = false;
  int64_t global_start = 0;  // See sharding/global_order.h.
  grappler::ShelfFinder shelf_of = nullptr;
};

struct Plan {
  Output graph;
  // A budget of 0 is left for the pipeline to choose.
  model::Model::Options tuning = {.budgets = {0, 0}};
  bool is_fused = false;  // Whether such a pass changed the graph.
  std::vector<grappler::PassReport> reports;
};

absl::StatusOr<Plan> PlanPipeline(const Output& graph,
                                  const PlanRequest& request);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_PLAN_H_
