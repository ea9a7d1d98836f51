#ifndef HEADRACE_FRAMEWORK_MODEL_HISTORY_H_
#define HEADRACE_FRAMEWORK_MODEL_HISTORY_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "headrace/framework/mutex.h"

namespace headrace::model {

// What a pipeline has done over time, in bounded memory. Thread-safe.
class History {
 public:
  // One round of tuning.
  struct Moment {
    double nanos = 0;
    double elements = 0;          // Delivered so far.
    int64_t bytes = 0;            // In all buffers.
    std::vector<int64_t> values;  // By parameter.
  };
  // One thread's work on one run of a queue.
  struct Span {
    int stage = 0;
    bool reading = false;  // Its input, rather than transforming the run.
    int elements = 0;
    int64_t start = 0;
    int64_t nanos = 0;
    int thread = 0;
  };

  // Moments are thinned out evenly, so that they cover the whole run.
  void Add(Moment moment);
  // Only the latest spans are kept. It never waits: a span that would have to
  // is dropped. It fills in the thread.
  void Add(Span span);

  std::vector<Moment> moments() const;
  std::vector<Span> spans() const;

 private:
  mutable Mutex mu_;
  std::vector<Moment> moments_ ABSL_GUARDED_BY(mu_);
  int64_t rounds_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t stride_ ABSL_GUARDED_BY(mu_) = 1;
  std::deque<Span> spans_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_HISTORY_H_
