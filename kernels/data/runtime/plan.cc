#include "headrace/kernels/data/runtime/plan.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "headrace/grappler/options.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/rewrite_utils.h"
#include "headrace/kernels/data/sharding/global_order.h"

namespace headrace {
namespace {

namespace ops = grappler::ops;

bool ShapesState(std::string_view name) {
  const auto pass = grappler::RegisteredPasses().find(name);
  return pass != grappler::RegisteredPasses().end() &&
         pass->second.Is(grappler::kShapesState);
}

absl::Status AppendLimit(Output& graph, std::string_view op, int64_t limit) {
  if (limit == 0) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(
      NodePtr node,
      Node::Create(op, {graph, Node::Constant(Tensor::Scalar(limit))}));
  graph = {std::move(node)};
  return absl::OkStatus();
}

// 0 stands for no limit.
template <typename T>
void Lower(T& budget, int64_t limit) {
  limit = std::min<int64_t>(limit, std::numeric_limits<T>::max());
  if (limit > 0 && (budget == 0 || limit < budget))
    budget = static_cast<T>(limit);
}

absl::StatusOr<model::Model::Options> ReadTuning(
    const proto::AutotuneOptions& options, const Output& graph) {
  if (std::min<int64_t>({options.cpu_budget(), options.ram_budget(),
                         options.initial_parallelism(),
                         options.min_parallelism()}) < 0) {
    return InvalidArgument("an autotune option is negative");
  }
  if (!proto::AutotuneAlgorithm_IsValid(options.autotune_algorithm())) {
    return InvalidArgument("there is no autotune algorithm ",
                           options.autotune_algorithm());
  }
  model::Model::Options tuning = {
      .enabled = !options.has_enabled() || options.enabled(),
      .algorithm = static_cast<model::Algorithm>(options.autotune_algorithm()),
      .budgets = {options.cpu_budget(), options.ram_budget()},
      .initial_parallelism = options.initial_parallelism(),
      .min_parallelism = options.min_parallelism()};
  // Only the limits at the end hold for the whole pipeline.
  for (const Node* node = graph.node.get(); node->op().Is(kPassThrough);
       node = node->input(0).node.get()) {
    if (grappler::IsOp(*node, ops::kModel)) {
      const int64_t algorithm = node->attr("algorithm").i();
      if (algorithm != 0 && algorithm != 1)
        return InvalidArgument(node->Describe(),
                               ": algorithm must be 0 or 1, not ", algorithm);
      if (!options.has_autotune_algorithm())
        tuning.algorithm = algorithm == 0 ? model::Algorithm::kHillClimb
                                          : model::Algorithm::kGradientDescent;
      Lower(tuning.budgets.cpus, node->attr("cpu_budget").i());
      Lower(tuning.budgets.ram_bytes, node->attr("ram_budget").i());
    } else if (grappler::IsOp(*node, ops::kPrivatePool)) {
      Lower(tuning.budgets.cpus,
            grappler::ConstantArgument(*node, "num_threads").value_or(0));
    }
  }
  return tuning;
}

}  // namespace

absl::StatusOr<Plan> PlanPipeline(const Output& graph,
                                  const PlanRequest& request) {
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  grappler::OptimizerConfig config = ConfigFromOptions(options);
  config.take_notes = request.take_notes;
  config.shelf_of = request.shelf_of;
  if (!request.rewrite) config.optimizers.clear();
  // Other pipelines share what it keeps, so that must be what was written.
  if (!ChoicesThatChangeOutput(options).empty())
    std::erase(config.optimizers, "auto_cache");
  if (request.state_passes != nullptr) {
    std::erase_if(config.optimizers, ShapesState);
    std::ranges::copy(*request.state_passes,
                      std::back_inserter(config.optimizers));
    // They do no more than they did when format 1 was written.
    config.optimizer_configs.emplace_back("batch_vectorization:reach:0");
  }
  HR_ASSIGN_OR_RETURN(const Output bound,
                      BindGlobalShards(graph, request.global_start));
  HR_ASSIGN_OR_RETURN(grappler::Optimized optimized,
                      RewriteGraph(bound, config));

  Plan plan = {.graph = std::move(optimized.graph),
               .reports = std::move(optimized.reports)};
  plan.is_fused = std::ranges::any_of(plan.reports, [](const auto& report) {
    return report.changes > 0 && ShapesState(report.name);
  });
  const proto::ThreadingOptions& threads = options.threading_options();
  HR_RETURN_IF_ERROR(AppendLimit(plan.graph, ops::kIntraOpLimit,
                                 threads.max_intra_op_parallelism()));
  HR_RETURN_IF_ERROR(AppendLimit(plan.graph, ops::kPrivatePool,
                                 threads.private_threadpool_size()));
  HR_ASSIGN_OR_RETURN(plan.tuning,
                      ReadTuning(options.autotune_options(), plan.graph));
  return plan;
}

}  // namespace headrace
