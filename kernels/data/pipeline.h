#ifndef HEADRACE_KERNELS_DATA_PIPELINE_H_
#define HEADRACE_KERNELS_DATA_PIPELINE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/model/model.h"

namespace headrace {

// A whole running pipeline, which is what the front ends call an iterator. It
// rewrites the dataset's graph, and owns the iterators, their model and their
// cancellation. One caller at a time, except for Cancel.
class Pipeline {
 public:
  struct Checkpoint {
    PipelineKeys keys;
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

 private:
  struct Running {
    explicit Running(const model::Model::Options& tuning) : model(tuning) {}

    Cancellation cancellation;
    model::Model model;
    std::unique_ptr<IteratorBase> iterator;
  };

  Pipeline() = default;

  PipelineKeys keys_;
  bool may_be_stuck_ = false;
  int process_ = 0;
  std::unique_ptr<Running> running_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PIPELINE_H_
