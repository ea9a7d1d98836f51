#ifndef HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_H_

#include <atomic>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/latency_stats.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/proto/model.pb.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/checkpoint/source_record.h"
#include "headrace/kernels/data/sharding/elastic.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {

// A whole running pipeline, which is what the front ends call an iterator. It
// rewrites the dataset's graph, and owns the iterators, their model and their
// cancellation. One caller at a time, except for Cancel.
class Pipeline {
 public:
  struct Options {
    ThreadPool* pool = nullptr;  // By default, the shared one.
    bool rewrite = true;
    // Where to start. It may come from a pipeline with other options.
    const PipelinePosition* position = nullptr;
  };

  // What the pipeline was made from, for checkpoints to be tied to.
  struct Provenance {
    DatasetPtr dataset;
    Output written;
    SourceRecord* sources = nullptr;
    LaneLedger* lanes = nullptr;
    // These are found out when first needed.
    std::shared_ptr<const proto::Description> description = nullptr;
    std::shared_ptr<const proto::Branches> branches = nullptr;
    std::vector<Source> absent_files = {};
    std::shared_ptr<const NamedFiles> named = nullptr;
    std::optional<absl::StatusOr<ElasticPipeline>> elastic = {};
  };

  static absl::StatusOr<std::unique_ptr<Pipeline>> Create(
      const DatasetPtr& dataset, const Options& options);

  // Stops the work in progress. If that is stuck in a user's callback or in a
  // read, it is left to be freed when that returns.
  ~Pipeline();

  // As IteratorBase::GetNext.
  absl::StatusOr<bool> Next(Element& element) try {
    if (ABSL_PREDICT_FALSE(inherited())) return InheritedError();
    if (ABSL_PREDICT_FALSE(--until_mark_ < 0)) {
      if (is_retired_) return false;
      Mark();
    }
    absl::StatusOr<bool> result = running_->iterator->GetNext(element);
    if (ABSL_PREDICT_TRUE(result.ok() && *result)) {
      CountResult();
    } else {
      OnErrorOrEnd(result.status());
    }
    return result;
  } catch (const std::bad_alloc&) {
    running_->cancellation.RanOutOfMemory();
    return running_->cancellation.Check();
  }

  // Whether it was made before a fork() whose child this is. Its threads are
  // then gone, so Next fails. So does Save, unless Next was never called.
  bool inherited() const { return forks_ != ForkCount(); }
  static absl::Status InheritedError();

  // Makes the current call of Next, and every later one, fail soon.
  void Cancel() { running_->cancellation.Cancel(); }
  // By Cancel, by an interruption, or because memory ran out.
  bool cancelled() const {
    return running_->cancellation.cancelled() && !is_retired_;
  }
  // Cancels it as if that had happened just before the element that the last
  // call of Next gave.
  void TakeBack() {
    Cancel();
    --delivered_;
  }

  // The position after the last result. Cancellation is no result, so this
  // works after Ctrl-C. `within_next` is for a signal handler that a waiting
  // call of Next has run. See resume.h for the stored form.
  absl::StatusOr<PipelinePosition> Save(bool within_next = false);
  // Whether it has fused stages. After a restore it may have to do without.
  bool is_fused() const { return is_fused_; }
  Provenance& provenance() { return provenance_; }

  // Where the time has gone so far. Any thread may call these three.
  proto::Report Report() const;

  // The value of each AUTOTUNE parameter, from the last stage back. A name is
  // "stage.parameter", with "#2" and so on after it where it repeats.
  std::vector<std::pair<std::string, int64_t>> TunedValues() const;

  // What the pipeline's LatencyStats stages have recorded, by tag.
  std::map<std::string, LatencyHistogram> Latencies() const {
    return running_->latencies.Read();
  }

 private:
  struct Running {
    Running(const model::Model::Options& tuning, const PipelinePosition& start)
        : model(tuning),
          lanes(start.lane_starts),
          outages(start.outages),
          mixtures(start.mixtures) {}

    Cancellation cancellation;
    // Holds the pipeline to a CPU budget below the pool's.
    std::optional<ThreadPool> share;
    model::Model model;
    LatencyStats latencies;
    SourceRecord sources{SourceRecord::kCheckpoint, nullptr};
    LaneLedger lanes;
    Outages outages;
    MixtureLedger mixtures;
    std::atomic<bool> any_failed = false;
    std::unique_ptr<IteratorBase> iterator;
  };

  Pipeline() = default;
  absl::Status Start(const DatasetPtr& dataset, const Options& options,
                     bool may_fuse);
  // Gives up the state in `mark_` if that is of format 1, and for other stages.
  void CheckLayout(const Output& rewritten);
  void Mark();
  // Stops and frees the iterators, and with them what they hold open.
  void Retire();
  // Counts the pending epochs once this is more than a look at one element.
  void CountEpochs(bool has_ended, bool is_saved = false);
  void OnErrorOrEnd(const absl::Status& status);
  void CountResult() {
    delivered_.store(delivered_.load(std::memory_order_relaxed) + 1,
                     std::memory_order_relaxed);
  }

  Provenance provenance_;
  bool is_fused_ = false;
  std::vector<PendingEpoch> epochs_;
  // Cancellation leaves the iterators' own state useless, so it is taken every
  // few results. This is the last one.
  PipelinePosition mark_;
  int64_t until_mark_ = 0;
  int64_t first_result_ = 0;  // How many came before it was restored.
  bool may_be_stuck_ = false;
  bool is_retired_ = false;
  const int forks_ = ForkCount();
  bool started_ = false;
  std::atomic<int64_t> delivered_{0};
  // Shared with a thread that frees iterators which are stuck.
  std::shared_ptr<Running> running_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_PIPELINE_H_
