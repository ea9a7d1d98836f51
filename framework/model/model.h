#ifndef HEADRACE_FRAMEWORK_MODEL_MODEL_H_
#define HEADRACE_FRAMEWORK_MODEL_MODEL_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/framework/model/history.h"
#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/model/node.h"
#include "headrace/framework/model/reading.h"
#include "headrace/framework/model/tuner.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/platform/block_pool.h"

namespace headrace::model {

// All that a report is made from.
struct Inspection {
  struct Buffers {
    int64_t held_bytes = 0;
    double mean_elements = 0;
    bool is_inline = false;
    int64_t legacy_limit = 0;
  };

  struct NamedFigure {
    int stage = 0;
    std::string source;
    std::string name;
    double value = 0;
  };

  Reading reading;
  std::optional<Algorithm> algorithm;   // None if tuning is off.
  std::vector<Buffers> buffers;         // By stage.
  std::vector<int64_t> skipped_errors;  // By stage.
  std::vector<std::string> titles;  // By stage. That of an op's part may be "".
  std::vector<std::map<std::string, int64_t>> op_nanos;  // By stage and title.
  std::vector<NamedFigure> figures;
  Budgets budgets;
  int64_t peak_bytes = 0;  // In the buffers that the engine sizes.
  BlockPoolBytes blocks;   // Of the whole process.
  std::vector<History::Moment> moments;
  std::vector<History::Span> spans;
};

// The performance model of one pipeline: a tree of stages that measure
// themselves, and a tuner that sets their AUTOTUNE parameters. Thread-safe.
//
// The tuner has no thread. Stages call MaybeTune as they work, so a pipeline
// that is idle costs nothing and one that is destroyed leaves nothing.
class Model {
 public:
  struct Options {
    // If false, tunable parameters keep their first values.
    bool enabled = true;
    Algorithm algorithm = Algorithm::kDefault;
    // A RAM budget of 0 leaves only that of the process.
    Budgets budgets;
    // The first value of a tunable parallelism; 0 for the CPU budget.
    int64_t initial_parallelism = 0;
    // The least value of one, as far as its stage allows.
    int64_t min_parallelism = 0;
  };

  explicit Model(Options options);

  const Budgets& budgets() const { return options_.budgets; }
  MemoryAccount& memory() { return memory_; }
  History& history() { return history_; }
  // The node that stands for the pipeline's consumer.
  Node& root() { return root_; }

  // Call this before the first request; time counts from then.
  void Start();
  // Call this at the end of the sequence; time stops there.
  void Stop();
  // The consumer calls these around a wait at a queue.
  void BeginConsumerWait(int64_t now) ABSL_LOCKS_EXCLUDED(mu_);
  void EndConsumerWait(int64_t now) ABSL_LOCKS_EXCLUDED(mu_);

  // Runs a round of tuning if one is due. Hold no lock.
  void MaybeTune(int64_t now) {
    if (now >= next_round_.load(std::memory_order_relaxed)) Tune(now);
  }

  Inspection Inspect() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  friend class Node;

  void Tune(int64_t now) ABSL_LOCKS_EXCLUDED(mu_);
  Reading Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Options options_;
  MemoryAccount memory_;
  History history_;
  Node root_;
  // The end of time, except between rounds. So it is also the lock of `tuner_`.
  std::atomic<int64_t> next_round_;
  Tuner tuner_;

  Mutex mu_;
  int64_t start_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t stop_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t other_cpu_at_start_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t other_cpu_at_stop_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t waited_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t waiting_since_ ABSL_GUARDED_BY(mu_) = 0;
  std::deque<Node> nodes_ ABSL_GUARDED_BY(mu_);  // Consumers first.
  std::vector<Parameter*> parameters_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_MODEL_H_
