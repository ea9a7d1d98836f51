#include "headrace/kernels/data/plan.h"

namespace headrace {

absl::StatusOr<Plan> PlanPipeline(const Output& graph, bool rewrite) {
  return Plan{graph};
}

}  // namespace headrace
