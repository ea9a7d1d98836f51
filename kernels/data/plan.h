// Decides how a pipeline will run: its options, and its rewritten graph.

#ifndef HEADRACE_KERNELS_DATA_PLAN_H_
#define HEADRACE_KERNELS_DATA_PLAN_H_

#include "absl/status/statusor.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/node.h"

namespace headrace {

struct Plan {
  Output graph;
  // A budget of 0 is left for the pipeline to choose.
  model::Model::Options tuning = {.budgets = {0, 0}};
};

// `graph` is from GraphForIterator. Without `rewrite`, no pass runs.
absl::StatusOr<Plan> PlanPipeline(const Output& graph, bool rewrite);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PLAN_H_
