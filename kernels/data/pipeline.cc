#include "headrace/kernels/data/pipeline.h"

#include <unistd.h>

#include <chrono>
#include <future>
#include <thread>
#include <tuple>
#include <utility>

#include "headrace/framework/report/analysis.h"
#include "headrace/kernels/data/plan.h"

namespace headrace {
namespace {

// How long dropping a pipeline waits for callbacks and reads that are running.
constexpr std::chrono::milliseconds kCallbackGrace(250);

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(
    const DatasetPtr& dataset, const Options& options) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline);
  if (options.checkpoint != nullptr) pipeline->keys_ = options.checkpoint->keys;
  HR_ASSIGN_OR_RETURN(const Output written,
                      GraphForIterator(dataset, pipeline->keys_));
  PlanRequest request = {.rewrite = options.rewrite};
  // A state that is still at the start has no layout to keep.
  if (options.checkpoint != nullptr &&
      options.checkpoint->state.fields != nullptr)
    request.state_passes = &options.checkpoint->passes;
  HR_ASSIGN_OR_RETURN(Plan plan, PlanPipeline(written, request));
  pipeline->state_passes_ = std::move(plan.state_passes);
  HR_ASSIGN_OR_RETURN(DatasetPtr rewritten, InstantiateDataset(plan.graph));

  ThreadPool& pool =
      options.pool != nullptr ? *options.pool : ThreadPool::Shared();
  model::Budgets& budgets = plan.tuning.budgets;
  if (budgets.cpus <= 0 || budgets.cpus > pool.permits()) {
    budgets.cpus = pool.permits();
  }

  pipeline->process_ = getpid();
  pipeline->running_ = std::make_unique<Running>(plan.tuning);
  Running& running = *pipeline->running_;
  if (budgets.cpus < pool.permits()) running.share.emplace(budgets.cpus, &pool);
  const IteratorContext context = {
      .pool = running.share ? &*running.share : &pool,
      .cancellation = &running.cancellation,
      .consumer = &running.model.root(),
      .latencies = &running.latencies};
  pipeline->may_be_stuck_ = rewritten->Involves(kBlocking | kExternal);
  HR_ASSIGN_OR_RETURN(running.iterator,
                      IteratorBase::Create(std::move(rewritten), context));
  if (options.checkpoint != nullptr) {
    HR_RETURN_IF_ERROR(running.iterator->Restore(options.checkpoint->state));
  }
  return pipeline;
}

Pipeline::~Pipeline() {
  if (running_ == nullptr) return;
  if (process_ != getpid()) {
    // In a forked child the workers are gone, and may have taken locks along.
    std::ignore = running_.release();
    return;
  }
  Cancel();
  if (!may_be_stuck_) {
    running_.reset();
    return;
  }
  std::promise<void> freed;
  const std::future<void> done = freed.get_future();
  std::thread([running = std::move(running_),
               freed = std::move(freed)]() mutable {
    running.reset();
    freed.set_value();
  }).detach();
  const BlockingScope blocking;
  done.wait_for(kCallbackGrace);
}

void Pipeline::Start() {
  started_ = true;
  running_->model.Start();
}

proto::Report Pipeline::Report() const {
  model::Inspection inspection = running_->model.Inspect();
  // The stages publish their counts only now and then.
  inspection.reading.delivered = delivered_.load(std::memory_order_relaxed);
  return Analyze(inspection);
}

std::vector<std::pair<std::string, int64_t>> Pipeline::TunedValues() const {
  const proto::Report report = Report();
  std::vector<std::pair<std::string, int64_t>> values;
  std::map<std::string, int> repeats;
  for (const proto::Report::Stage& stage : report.stages()) {
    for (const proto::Report::Parameter& parameter : stage.parameters()) {
      if (!parameter.tuned()) continue;
      std::string name = absl::StrCat(stage.name(), ".", parameter.name());
      if (const int count = ++repeats[name]; count > 1)
        absl::StrAppend(&name, "#", count);
      values.emplace_back(std::move(name), parameter.value());
    }
  }
  return values;
}

absl::StatusOr<Pipeline::Checkpoint> Pipeline::Save() {
  HR_RETURN_IF_ERROR(running_->cancellation.Check());
  Checkpoint checkpoint = {keys_, state_passes_, running_->iterator->Save()};
  HR_RETURN_IF_ERROR(checkpoint.state.refusal());
  return checkpoint;
}

}  // namespace headrace
