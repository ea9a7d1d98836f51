#include "headrace/grappler/optimizers/data/meta_optimizer.h"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"

namespace headrace::grappler {
namespace {

constexpr std::string_view kOrder[] = {
    "auto_shard",
    // While the stages are as they were written, and so have their shelves.
    "auto_cache",
    "noop_elimination",
    "disable_intra_op_parallelism",
    "use_private_thread_pool",
    "shuffle_and_repeat_fusion",
    "selection_hoisting",
    "unchecked_selection_hoisting",
    "window_and_batch_fusion",
    "batch_vectorization",
    "map_vectorization",
    "map_fusion",
    "filter_fusion",
    "map_and_filter_fusion",
    "map_parallelization",
    "map_and_batch_fusion",
    "batch_parallelization",
    "filter_parallelization",
    "make_sloppy",
    "parallel_batch",
    "slack",
    "autotune_buffer_sizes",
    "seq_interleave_prefetch",
    "inject_prefetch",
    "inject_io_prefetch",
    "disable_prefetch_legacy_autotune",
    "enable_gradient_descent",
    "make_deterministic",
    "unused_feature_elimination",
    "narrow_copies",
    "decode_and_crop_fusion",
    "reduced_jpeg_decoding",
    // Last, since the nodes that it adds would block every fusion.
    "latency_all_edges",
};

// Stored options and checkpoints may name this one, whose work the iterators
// now do in any case.
constexpr std::string_view kRetiredPass = "unbatch_and_batch_fusion";

class MetaOptimizer {
 public:
  explicit MetaOptimizer(const OptimizerConfig& config) : config_(config) {}

  absl::Status Configure() {
    for (const std::string& name : config_.optimizers) {
      if (!RegisteredPasses().contains(name) && name != kRetiredPass) {
        return Internal("there is no pass named '", name, "'");
      }
    }
    for (const Pass* pass : OrderedPasses()) {
      if (std::ranges::count(config_.optimizers, pass->name) > 0) {
        steps_.push_back({pass, {}, {pass->name}});
      }
    }
    for (const std::string& setting : config_.optimizer_configs) {
      HR_RETURN_IF_ERROR(AddSetting(setting));
    }
    for (Step& step : steps_) {
      const auto autotune = step.settings.find("autotune");
      if (autotune == step.settings.end() || autotune->second == "true")
        continue;
      if (autotune->second != "false") {
        return InvalidArgument(step.pass->name,
                               ": autotune must be true or false, not '",
                               autotune->second, "'");
      }
      step.skipped = step.pass->Is(kNeedsAutotune);
      if (step.skipped && config_.take_notes) {
        step.report.notes.emplace_back("does nothing while autotuning is off");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Run(MutableGraphView& graph) {
    const bool reads_by_index = !NodesReadByIndex(graph.nodes()).empty();
    for (Step& step : steps_) {
      if (step.skipped ||
          (graph.is_function() && step.pass->Is(kMainGraphOnly))) {
        continue;
      }
      if (absl::Status status = RunStep(step, graph, reads_by_index);
          !status.ok()) {
        return Annotate(status, step.pass->name + ": ");
      }
    }
    if (!config_.rewrite_functions) return absl::OkStatus();
    absl::flat_hash_set<const Node*> indexed;
    if (reads_by_index) indexed = NodesReadByIndex(graph.nodes());
    return graph.Sweep([&](const NodePtr& node) {
      const bool is_indexed = indexed.contains(&graph.visited_original());
      return RewriteFunctions(
          *node, [&](const FunctionPtr& inner) -> absl::StatusOr<FunctionPtr> {
            // The datasets that it returns are read by index too.
            if (is_indexed &&
                std::ranges::count(inner->results(), DataType::kVariant,
                                   &Output::dtype) > 0)
              return inner;
            return Rewrite(inner);
          });
    });
  }

  std::vector<PassReport> TakeReports() {
    std::vector<PassReport> reports;
    for (Step& step : steps_) reports.push_back(std::move(step.report));
    return reports;
  }

 private:
  struct Step {
    const Pass* pass;
    PassSettings settings;
    PassReport report;
    bool skipped = false;
  };

  absl::Status AddSetting(std::string_view setting) {
    const std::vector<std::string> parts =
        absl::StrSplit(setting, absl::MaxSplits(':', 2));
    if (parts.size() != 3) {
      return Internal("the setting '", setting, "' is not pass:key:value");
    }
    const auto step = std::ranges::find(
        steps_, parts[0], [](const Step& step) { return step.pass->name; });
    if (step == steps_.end()) return absl::OkStatus();
    if (parts[1] != "autotune" &&
        std::ranges::count(step->pass->settings, parts[1]) == 0) {
      return InvalidArgument(parts[0], " has no setting '", parts[1], "'");
    }
    step->settings[parts[1]] = parts[2];
    return absl::OkStatus();
  }

  absl::Status RunStep(Step& step, MutableGraphView& graph,
                       bool reads_by_index) const {
    const auto start = std::chrono::steady_clock::now();
    const MutableGraphView::Version before = graph.version();
    const int64_t changes = step.report.changes;
    const size_t notes = step.report.notes.size();
    const bool parallelizes_maps =
        !graph.is_function() && std::ranges::any_of(steps_, [](const Step& s) {
          return s.pass->name == "map_parallelization" && !s.skipped;
        });
    Rewriter rewriter(
        graph,
        {&step.settings, config_.deadline, config_.take_notes, &step.report,
         parallelizes_maps, reads_by_index, &config_.shelf_of});
    HR_RETURN_IF_ERROR(rewriter.CheckDeadline());
    absl::Status status = step.pass->run(rewriter);
    if (absl::IsAborted(status)) {
      graph.Revert(before);
      step.report.changes = changes;
      step.report.notes.resize(notes);
      status = absl::OkStatus();
    }
    step.report.nanos +=
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - start)
            .count();
    return status;
  }

  absl::StatusOr<FunctionPtr> Rewrite(const FunctionPtr& function) {
    if (rewritten_.contains(function)) return rewritten_[function];
    MutableGraphView body(function);
    HR_RETURN_IF_ERROR(Run(body));
    HR_ASSIGN_OR_RETURN(FunctionPtr result, body.ToFunction());
    return rewritten_[function] = std::move(result);
  }

  const OptimizerConfig& config_;
  std::vector<Step> steps_;
  absl::flat_hash_map<FunctionPtr, FunctionPtr> rewritten_;
};

}  // namespace

std::vector<const Pass*> OrderedPasses() {
  std::vector<const Pass*> order;
  std::vector<const Pass*> others;
  for (std::string_view name : kOrder) {
    const auto pass = RegisteredPasses().find(name);
    if (pass != RegisteredPasses().end()) order.push_back(&pass->second);
  }
  for (const auto& [name, pass] : RegisteredPasses()) {
    if (std::ranges::count(kOrder, name) == 0) others.push_back(&pass);
  }
  const auto place_of = [&](std::string_view name) {
    return std::ranges::find(order, name, &Pass::name);
  };
  // One pass may follow another that has yet to be placed.
  while (!others.empty()) {
    auto next = std::ranges::find_if(others, [&](const Pass* pass) {
      return std::ranges::count(others, pass->after, &Pass::name) == 0;
    });
    if (next == others.end()) next = others.begin();
    const auto after = place_of((*next)->after);
    order.insert(
        after != order.end() ? after + 1 : place_of("latency_all_edges"),
        *next);
    others.erase(next);
  }
  return order;
}

absl::StatusOr<Optimized> Optimize(const Output& graph,
                                   const OptimizerConfig& config) {
  MetaOptimizer optimizer(config);
  HR_RETURN_IF_ERROR(optimizer.Configure());
  if (config.optimizers.empty()) return Optimized{graph};
  MutableGraphView view(graph);
  HR_RETURN_IF_ERROR(optimizer.Run(view));
  return Optimized{view.results()[0], optimizer.TakeReports()};
}

}  // namespace headrace::grappler
