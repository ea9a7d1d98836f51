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
#include "headrace/framework/resource_limits.h"
#include "headrace/kernels/data/plan.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"

namespace headrace {
namespace {

// How long dropping a pipeline waits for callbacks and reads that are running.
constexpr std::chrono::milliseconds kCallbackGrace(250);

constexpr int kResultsPerMark = 128;

// A position that is still at the start has no layout to keep.
bool HasLayout(const PipelinePosition& position) {
  return position.state.fields != nullptr || !position.lane_starts.empty();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(
    const DatasetPtr& dataset, const Options& options) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline);
  const PipelinePosition* const from = options.position;
  PipelinePosition& mark = pipeline->mark_;
  if (from != nullptr) mark = *from;
  HR_ASSIGN_OR_RETURN(KeyedGraph keyed, from != nullptr
                                            ? GraphWithKeys(dataset, from->keys)
                                            : GraphForIterator(dataset));
  const Output& written = keyed.graph;
  mark.keys = std::move(keyed.keys);
  pipeline->epochs_ = std::move(keyed.epochs);
  PlanRequest request = {.rewrite = options.rewrite,
                         .global_start = mark.global_start};
  if (HasLayout(mark)) request.state_passes = &mark.passes;
  HR_ASSIGN_OR_RETURN(Plan plan, PlanPipeline(written, request));
  mark.passes = std::move(plan.state_passes);
  pipeline->rewritten_ = plan.graph;
  HR_RETURN_IF_ERROR(pipeline->CheckLayout(options.replay_if_need_be));
  HR_ASSIGN_OR_RETURN(DatasetPtr rewritten, InstantiateDataset(plan.graph));

  ThreadPool& pool =
      options.pool != nullptr ? *options.pool : ThreadPool::Shared();
  model::Budgets& budgets = plan.tuning.budgets;
  if (budgets.cpus <= 0 && RanksOnThisHost() > 1) budgets.cpus = OwnCpus();
  if (budgets.cpus <= 0 || budgets.cpus > pool.permits()) {
    budgets.cpus = pool.permits();
  }

  pipeline->running_ = std::make_unique<Running>(plan.tuning, mark.lane_starts);
  Running& running = *pipeline->running_;
  if (budgets.cpus < pool.permits()) running.share.emplace(budgets.cpus, &pool);
  const IteratorContext context = {
      .pool = running.share ? &*running.share : &pool,
      .cancellation = &running.cancellation,
      .consumer = &running.model.root(),
      .latencies = &running.latencies,
      .sources = &running.files,
      .lanes = &running.lanes};
  pipeline->provenance_ = {dataset, written, &running.files, &running.lanes};
  pipeline->may_be_stuck_ = rewritten->Involves(kBlocking | kExternal);
  HR_ASSIGN_OR_RETURN(running.iterator,
                      IteratorBase::Create(std::move(rewritten), context));
  if (from != nullptr) {
    const RestoreScope restoring;
    HR_RETURN_IF_ERROR(running.iterator->Restore(mark.state));
    pipeline->first_result_ = mark.results;
  }
  return pipeline;
}

absl::Status Pipeline::CheckLayout(bool may_replay) {
  if (!HasLayout(mark_) || mark_.layout == StateLayout(rewritten_)) {
    return absl::OkStatus();
  }
  if (!may_replay) {
    return FailedPrecondition(
        "the checkpoint is of a pipeline with other stages");
  }
  ABSL_LOG(WARNING) << "The checkpoint's stages were fused differently, so its "
                       "results so far are computed again and dropped.";
  mark_.state = {nullptr, mark_.results};
  for (auto& [number, lane] : mark_.lane_starts) {
    lane.state = {nullptr, lane.taken};
  }
  return absl::OkStatus();
}

Pipeline::~Pipeline() {
  if (running_ == nullptr) return;
  if (inherited()) {
    // In a forked child the workers are gone, and may have taken locks along.
    std::ignore = running_.release();
    return;
  }
  CountEpochs(/*has_ended=*/false);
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

void Pipeline::CountEpochs(bool has_ended, bool is_saved) {
  std::erase_if(epochs_, [&](const PendingEpoch& epoch) {
    const bool counts =
        delivered_ > 1 || is_saved || (has_ended && epoch.is_whole);
    if (counts) epoch.lineage->Reach(epoch.number);
    return counts;
  });
}

void Pipeline::Mark() {
  CountEpochs(/*has_ended=*/false);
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
    CountEpochs(/*has_ended=*/true);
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
  CountEpochs(/*has_ended=*/false, /*is_saved=*/true);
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
