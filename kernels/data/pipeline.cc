#include "headrace/kernels/data/pipeline.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/log/absl_log.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/report/analysis.h"
#include "headrace/kernels/data/plan.h"

namespace headrace {
namespace {

// How long dropping a pipeline waits for callbacks and reads that are running.
constexpr std::chrono::milliseconds kCallbackGrace(250);

constexpr int kResultsPerMark = 128;

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(
    const DatasetPtr& dataset, const Options& options) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline);
  const PipelinePosition* const from = options.position;
  PipelinePosition& mark = pipeline->mark_;
  if (from != nullptr) mark = *from;
  HR_ASSIGN_OR_RETURN(const Output written,
                      GraphForIterator(dataset, mark.keys));
  PlanRequest request = {.rewrite = options.rewrite,
                         .global_start = mark.global_start};
  // A state that is still at the start has no layout to keep.
  if (mark.state.fields != nullptr) request.state_passes = &mark.passes;
  HR_ASSIGN_OR_RETURN(Plan plan, PlanPipeline(written, request));
  mark.passes = std::move(plan.state_passes);
  pipeline->rewritten_ = plan.graph;
  HR_ASSIGN_OR_RETURN(DatasetPtr rewritten, InstantiateDataset(plan.graph));

  ThreadPool& pool =
      options.pool != nullptr ? *options.pool : ThreadPool::Shared();
  model::Budgets& budgets = plan.tuning.budgets;
  if (budgets.cpus <= 0 || budgets.cpus > pool.permits()) {
    budgets.cpus = pool.permits();
  }

  pipeline->running_ = std::make_unique<Running>(plan.tuning);
  Running& running = *pipeline->running_;
  if (budgets.cpus < pool.permits()) running.share.emplace(budgets.cpus, &pool);
  const IteratorContext context = {
      .pool = running.share ? &*running.share : &pool,
      .cancellation = &running.cancellation,
      .consumer = &running.model.root(),
      .latencies = &running.latencies,
      .sources = &running.files};
  pipeline->provenance_ = {dataset, written, &running.files};
  pipeline->may_be_stuck_ = rewritten->Involves(kBlocking | kExternal);
  HR_ASSIGN_OR_RETURN(running.iterator,
                      IteratorBase::Create(std::move(rewritten), context));
  if (from != nullptr) {
    HR_RETURN_IF_ERROR(pipeline->Restore(*from, options.replay_if_need_be));
  }
  return pipeline;
}

absl::Status Pipeline::Restore(const PipelinePosition& from, bool may_replay) {
  if (from.state.fields != nullptr && from.layout != StateLayout(rewritten_)) {
    if (!may_replay) {
      return FailedPrecondition(
          "the checkpoint is of a pipeline with other stages");
    }
    ABSL_LOG(WARNING)
        << "The checkpoint's stages were fused differently, so its "
        << from.results << " results are computed again and dropped.";
    mark_.state = {nullptr, from.results};
  }
  const RestoreScope restoring;
  HR_RETURN_IF_ERROR(running_->iterator->Restore(mark_.state));
  first_result_ = from.results;
  return absl::OkStatus();
}

Pipeline::~Pipeline() {
  if (running_ == nullptr) return;
  if (inherited()) {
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

absl::Status Pipeline::InheritedError() {
  return FailedPrecondition(
      "this iterator's threads stayed in the parent process at a fork. Make a "
      "new iterator in the child; to go on from the same place, restore what "
      "the parent saved before the fork");
}

void Pipeline::Mark() {
  if (!std::exchange(started_, true)) running_->model.Start();
  // The first ones come sooner, and show whether the stages can be saved at
  // all.
  until_mark_ =
      static_cast<int>(std::min<int64_t>(delivered_, kResultsPerMark - 1));
  if (running_->cancellation.cancelled()) return;
  mark_.state = running_->iterator->Save();
  mark_.results = first_result_ + delivered_;
}

void Pipeline::OnErrorOrEnd(const absl::Status& status) {
  if (status.ok()) {
    running_->model.Stop();
  } else if (!running_->cancellation.cancelled()) {
    mark_.had_errors = true;
    CountResult();
  }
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

absl::StatusOr<PipelinePosition> Pipeline::Save(bool within_next) {
  if (inherited()) {
    if (started_) return InheritedError();
    within_next = true;  // Nothing has happened since the mark.
  }
  PipelinePosition position = mark_;
  position.layout = StateLayout(rewritten_);
  position.results = first_result_ + delivered_;
  const IteratorState state =
      within_next ? mark_.state : running_->iterator->Save();
  HR_RETURN_IF_ERROR(state.refusal());
  if (within_next || running_->cancellation.cancelled()) {
    position.state.skip += position.results - mark_.results;
  } else {
    position.state = state;
  }
  return position;
}

}  // namespace headrace
