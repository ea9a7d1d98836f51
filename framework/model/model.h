#ifndef HEADRACE_FRAMEWORK_MODEL_MODEL_H_
#define HEADRACE_FRAMEWORK_MODEL_MODEL_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "headrace/framework/model/node.h"
#include "headrace/framework/model/snapshot.h"
#include "headrace/framework/mutex.h"

namespace headrace::model {

// The performance model of one pipeline: a tree of stages that measure
// themselves, and a tuner that sets their AUTOTUNE parameters. Thread-safe.
//
// The tuner has no thread. Queues call MaybeTune as they finish work, so a
// pipeline that is idle costs nothing and one that is destroyed leaves nothing.
class Model {
 public:
  struct Options {
    // If false, tunable parameters keep their first values.
    bool enabled = true;
    Budgets budgets;
    // The first value of a tunable parallelism; 0 for the CPU budget.
    int64_t initial_parallelism = 0;
    // The least value of one, as far as its stage allows.
    int64_t min_parallelism = 0;
  };

  explicit Model(Options options);

  const Budgets& budgets() const { return options_.budgets; }
  // The node that stands for the pipeline's consumer.
  Node& root() { return *root_; }

  Snapshot TakeSnapshot() ABSL_LOCKS_EXCLUDED(mu_);

  // Runs a round of tuning if one is due. The rounds start 5 ms apart, and
  // settle at one a second.
  void MaybeTune() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  friend class Node;

  // `parameters` gets the live form of each of the snapshot's.
  Snapshot TakeSnapshot(std::vector<Parameter*>& parameters)
      ABSL_LOCKS_EXCLUDED(mu_);

  const Options options_;
  std::atomic<int64_t> next_round_;
  std::atomic<int64_t> period_;

  Mutex mu_;
  std::deque<Node> nodes_ ABSL_GUARDED_BY(mu_);  // Consumers first.
  Node* root_;
};

// Half of the memory that is free, within the process's cgroup limit.
int64_t DefaultRamBudget();

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_MODEL_H_
