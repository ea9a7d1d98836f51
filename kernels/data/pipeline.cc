#include "headrace/kernels/data/pipeline.h"

#include <unistd.h>

#include <chrono>
#include <future>
#include <thread>
#include <tuple>
#include <utility>

#include "headrace/framework/thread_pool.h"
#include "headrace/kernels/data/plan.h"

namespace headrace {
namespace {

// How long dropping a pipeline waits for callbacks that are running.
constexpr std::chrono::milliseconds kCallbackGrace(250);

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Create(
    const DatasetPtr& dataset, const Options& options) {
  std::unique_ptr<Pipeline> pipeline(new Pipeline);
  if (options.checkpoint != nullptr) pipeline->keys_ = options.checkpoint->keys;
  HR_ASSIGN_OR_RETURN(const Output written,
                      GraphForIterator(dataset, pipeline->keys_));
  HR_ASSIGN_OR_RETURN(Plan plan, PlanPipeline(written, options.rewrite));
  HR_ASSIGN_OR_RETURN(DatasetPtr rewritten, InstantiateDataset(plan.graph));

  ThreadPool& pool =
      options.pool != nullptr ? *options.pool : ThreadPool::Shared();
  model::Budgets& budgets = plan.tuning.budgets;
  if (budgets.cpus <= 0 || budgets.cpus > pool.permits()) {
    budgets.cpus = pool.permits();
  }
  if (budgets.ram_bytes <= 0) budgets.ram_bytes = model::DefaultRamBudget();

  pipeline->process_ = getpid();
  pipeline->running_ = std::make_unique<Running>(plan.tuning);
  Running& running = *pipeline->running_;
  const IteratorContext context = {.pool = &pool,
                                   .cancellation = &running.cancellation,
                                   .consumer = &running.model.root()};
  pipeline->may_be_stuck_ = rewritten->Involves(kBlocking);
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

absl::StatusOr<Pipeline::Checkpoint> Pipeline::Save() {
  HR_RETURN_IF_ERROR(running_->cancellation.Check());
  Checkpoint checkpoint = {keys_, running_->iterator->Save()};
  HR_RETURN_IF_ERROR(checkpoint.state.refusal());
  return checkpoint;
}

}  // namespace headrace
