#ifndef HEADRACE_KERNELS_DATA_PIPELINE_H_
#define HEADRACE_KERNELS_DATA_PIPELINE_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/latency_stats.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/proto/model.pb.h"
#include "headrace/framework/thread_pool.h"

namespace headrace {

// A whole running pipeline, which is what the front ends call an iterator. It
// rewrites the dataset's graph, and owns the iterators, their model and their
// cancellation. One caller at a time, except for Cancel.
class Pipeline {
 public:
  struct Checkpoint {
    PipelineKeys keys;
    std::vector<std::string> passes;  // See Plan::state_passes.
    IteratorState state;
  };

  struct Options {
    ThreadPool* pool = nullptr;  // By default, the shared one.
    bool rewrite = true;
    // Where to start. It may come from a pipeline with other options.
    const Checkpoint* checkpoint = nullptr;
  };

  static absl::StatusOr<std::unique_ptr<Pipeline>> Create(
      const DatasetPtr& dataset, const Options& options);

  // Stops the work in progress. If that is stuck in a user's callback or in a
  // read, it is left to be freed when that returns.
  ~Pipeline();

  // As IteratorBase::GetNext.
  absl::StatusOr<bool> Next(Element& element) {
    if (ABSL_PREDICT_FALSE(!started_)) Start();
    absl::StatusOr<bool> result = running_->iterator->GetNext(element);
    if (!result.ok() || *result) {
      delivered_.store(delivered_.load(std::memory_order_relaxed) + 1,
                       std::memory_order_relaxed);
    } else {
      running_->model.Stop();
    }
    return result;
  }

  // Makes the current call of Next, and every later one, fail soon.
  void Cancel() { running_->cancellation.Cancel(); }

  absl::StatusOr<Checkpoint> Save();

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
    explicit Running(const model::Model::Options& tuning) : model(tuning) {}

    Cancellation cancellation;
    // Holds the pipeline to a CPU budget below the pool's.
    std::optional<ThreadPool> share;
    model::Model model;
    LatencyStats latencies;
    std::unique_ptr<IteratorBase> iterator;
  };

  Pipeline() = default;
  void Start();

  PipelineKeys keys_;
  std::vector<std::string> state_passes_;
  bool may_be_stuck_ = false;
  int process_ = 0;
  bool started_ = false;
  std::atomic<int64_t> delivered_{0};
  std::unique_ptr<Running> running_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PIPELINE_H_
