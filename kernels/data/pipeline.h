#ifndef HEADRACE_KERNELS_DATA_PIPELINE_H_
#define HEADRACE_KERNELS_DATA_PIPELINE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/latency_stats.h"
#include "headrace/framework/model/model.h"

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

  // Stops the work in progress. If that is stuck in a user's callback, it is
  // left to be freed when the callback returns.
  ~Pipeline();

  // As IteratorBase::GetNext.
  absl::StatusOr<bool> Next(Element& element) {
    return running_->iterator->GetNext(element);
  }

  // Makes the current call of Next, and every later one, fail soon.
  void Cancel() { running_->cancellation.Cancel(); }

  absl::StatusOr<Checkpoint> Save();

  // The stages as they run, with their measurements and parameters.
  model::Snapshot Snapshot() const { return running_->model.TakeSnapshot(); }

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
    model::Model model;
    LatencyStats latencies;
    std::unique_ptr<IteratorBase> iterator;
  };

  Pipeline() = default;

  PipelineKeys keys_;
  std::vector<std::string> state_passes_;
  bool may_be_stuck_ = false;
  int process_ = 0;
  std::unique_ptr<Running> running_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PIPELINE_H_
