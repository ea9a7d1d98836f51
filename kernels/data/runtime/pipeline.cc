#include "headrace/kernels/data/runtime/pipeline.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/platform/fork_delay.h"
#include "headrace/framework/platform/resource_limits.h"
#include "headrace/framework/report/analysis.h"
#include "headrace/kernels/data/checkpoint/format_1_layout.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/runtime/plan.h"
#include "headrace/kernels/data/runtime/shelf.h"
#include "headrace/kernels/data/sharding/stage_facts.h"

namespace headrace {
namespace {

// How long dropping a pipeline waits for callbacks and reads that are running.
constexpr std::chrono::milliseconds kCallbackGrace(250);

constexpr int kResultsPerMark = 128;

bool HasGenerator(const DatasetPtr& dataset) {
  return std::ranges::any_of(
      DatasetsWithin({dataset}),
      [](const DatasetPtr& stage) { return Generates(stage->node()); });
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(
    const DatasetPtr& dataset, const Options& options) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline);
  absl::Status status = pipeline->Start(dataset, options, /*may_fuse=*/true);
  // Stages that were apart may have saved a state which no fused one can have.
  if (absl::IsFailedPrecondition(status) && pipeline->is_fused_ &&
      options.position != nullptr && !options.position->layout_1) {
    pipeline.reset(new Pipeline);
    status = pipeline->Start(dataset, options, /*may_fuse=*/false);
  }
  HR_RETURN_IF_ERROR(status);
  return pipeline;
}

absl::Status Pipeline::Start(const DatasetPtr& dataset, const Options& options,
                             bool may_fuse) {
  std::optional<ForkDelay> planning(std::in_place);
  const PipelinePosition* const from = options.position;
  if (from != nullptr) mark_ = *from;
  HR_ASSIGN_OR_RETURN(KeyedGraph keyed, from != nullptr
                                            ? GraphWithKeys(dataset, from->keys)
                                            : GraphForIterator(dataset));
  mark_.keys = std::move(keyed.keys);
  epochs_ = std::move(keyed.epochs);
  PlanRequest request = {.rewrite = options.rewrite,
                         .global_start = mark_.global_start};
  request.shelf_of = [&keyed](const Node& node) {
    const auto found = keyed.datasets.find(&node);
    return found == keyed.datasets.end()
               ? nullptr
               : found->second->Shelf(ResultShelf::New);
  };
  const std::vector<std::string> none;
  if (!may_fuse) request.state_passes = &none;
  if (mark_.layout_1) request.state_passes = &mark_.layout_1->passes;
  HR_ASSIGN_OR_RETURN(Plan plan, PlanPipeline(keyed.graph, request));
  is_fused_ = plan.is_fused;
  if (mark_.layout_1) {
    HR_ASSIGN_OR_RETURN(
        plan.graph, WithLayoutOfFormat1(plan.graph, mark_.layout_1->passes));
    CheckLayout(plan.graph);
  }
  HR_ASSIGN_OR_RETURN(DatasetPtr rewritten, InstantiateDataset(plan.graph));

  ThreadPool& pool =
      options.pool != nullptr ? *options.pool : ThreadPool::Shared();
  model::Budgets& budgets = plan.tuning.budgets;
  if (budgets.cpus <= 0 && RanksOnThisHost() > 1) budgets.cpus = OwnCpus();
  if (budgets.cpus <= 0 || budgets.cpus > pool.permits()) {
    budgets.cpus = pool.permits();
  }

  running_ = std::make_shared<Running>(plan.tuning, mark_);
  Running& running = *running_;
  running.any_failed = mark_.any_failed;
  if (budgets.cpus < pool.permits()) running.share.emplace(budgets.cpus, &pool);
  const IteratorContext context = {
      .pool = running.share ? &*running.share : &pool,
      .cancellation = &running.cancellation,
      .consumer = &running.model.root(),
      .latencies = &running.latencies,
      .sources = &running.sources,
      .lanes = &running.lanes,
      .outages = &running.outages,
      .mixtures = &running.mixtures,
      .any_failed = &running.any_failed,
      .has_layout_1 = mark_.layout_1.has_value()};
  provenance_ = {dataset, keyed.graph, &running.sources, &running.lanes};
  may_be_stuck_ = rewritten->Involves(kBlocking | kExternal);
  HR_ASSIGN_OR_RETURN(running.iterator,
                      IteratorBase::Create(std::move(rewritten), context));
  if (from == nullptr) return absl::OkStatus();
  planning.reset();
  first_result_ = mark_.results;
  // New weights begin where the restore stops reading.
  const bool is_exact = !mark_.mixtures.changes.empty();
  const RestoreScope restoring(is_exact);
  absl::Status status = running.iterator->Restore(mark_.state);
  // A stage that is new restores no input, though lanes may have a start. No
  // queue is at work on them yet.
  if (status.ok() && (is_exact || mark_.results == 0)) {
    status = running.lanes.RestoreStarts();
  }
  HR_RETURN_IF_ERROR(running.cancellation.Check());
  HR_RETURN_IF_ERROR(running.mixtures.EndRestore());
  if (const absl::Status upset = running.outages.upset(); !upset.ok()) {
    return Annotate(upset, "restoring needs results that cannot be had now: ");
  }
  return status;
}

void Pipeline::CheckLayout(const Output& rewritten) {
  if (mark_.layout_1->hash == StateLayout(rewritten)) return;
  ABSL_LOG(WARNING) << "The checkpoint has format 1 and its stages were fused "
                       "differently, so its "
                    << mark_.results
                    << " results are computed again and dropped.";
  mark_.state = {nullptr, mark_.results};
  mark_.layout_1.reset();
}

Pipeline::~Pipeline() {
  if (running_ == nullptr) return;
  if (inherited()) {
    // In a forked child the workers are gone, and may have taken locks along.
    const absl::NoDestructor<std::shared_ptr<Running>> kept(
        std::move(running_));
    return;
  }
  CountEpochs(/*has_ended=*/false);
  Retire();
}

void Pipeline::Retire() {
  if (std::exchange(is_retired_, true)) return;
  Cancel();
  until_mark_ = 0;
  if (!may_be_stuck_) {
    running_->iterator.reset();
    return;
  }
  try {
    std::promise<void> freed;
    const std::future<void> done = freed.get_future();
    std::thread([running = running_, freed = std::move(freed)]() mutable {
      running->iterator.reset();
      running.reset();
      freed.set_value();
    }).detach();
    const BlockingScope blocking;
    done.wait_for(kCallbackGrace);
  } catch (const std::exception&) {
    running_->iterator.reset();  // Without a thread to spare, this one waits.
  }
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
  until_mark_ = std::min<int64_t>(delivered_, kResultsPerMark - 1);
  if (running_->cancellation.cancelled()) return;
  mark_.state = running_->iterator->Save();
  mark_.results = first_result_ + delivered_;
}

void Pipeline::OnErrorOrEnd(const absl::Status& status) {
  if (status.ok()) {
    running_->model.Stop();
    CountEpochs(/*has_ended=*/true);
    // A generator that `take` has cut short is closed now. Other pipelines keep
    // their stages, for a checkpoint to describe.
    if (may_be_stuck_ && HasGenerator(provenance_.dataset)) Retire();
  } else if (!running_->cancellation.cancelled()) {
    mark_.had_errors = true;
    running_->outages.Settle(status);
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
  position.results = first_result_ + delivered_;
  position.any_failed = running_->any_failed;
  position.outages = running_->outages.Save();
  position.mixtures = running_->mixtures.Save();
  const IteratorState state =
      within_next || is_retired_ ? mark_.state : running_->iterator->Save();
  HR_RETURN_IF_ERROR(state.refusal());
  if (within_next || running_->cancellation.cancelled()) {
    position.state.skip += position.results - mark_.results;
  } else {
    position.state = state;
  }
  return position;
}

}  // namespace headrace
