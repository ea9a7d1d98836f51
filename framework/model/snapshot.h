// The performance model as plain data: what the cost model and solvers work on.

#ifndef HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_H_
#define HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_H_

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::model {

enum class Kind {
  // Works when it is called, on its caller's thread.
  kSync,
  // A queue. One thread reads its input, and `parallelism` do its own work.
  kAsync,
  // The queues of an interleave, `parallelism` of which read their inputs.
  kAsyncInterleave,
};

struct ParameterSnapshot {
  std::string name;
  int64_t value = 1;
  int64_t min = 1;
  int64_t max = 1;  // Equal to `min` for a constant.
  bool tunable = false;
  int stage = 0;  // The stage that declared it.
};

// Times and sizes are per element that the stage yields.
struct StageSnapshot {
  std::string name;
  Kind kind = Kind::kSync;
  int consumer = -1;
  int64_t elements = 0;
  // How many of its elements go into one of its consumer's.
  double ratio = 1;
  // Its own time, without its inputs'.
  double cpu_nanos = 0;
  double blocked_nanos = 0;

  // For queues. The parameters are indices into Snapshot::parameters, or -1.
  int parallelism = -1;
  int buffer_size = -1;
  double run_size = 1;
  double bytes = 0;
};

struct Snapshot {
  // Stage 0 is the last of the pipeline, and each comes after its consumer.
  std::vector<StageSnapshot> stages;
  std::vector<ParameterSnapshot> parameters;
};

// A stage's name. That of a queue within an op, which starts with "/", comes
// after the op's.
inline std::string StageTitle(const Snapshot& snapshot, int index) {
  const StageSnapshot& stage = snapshot.stages[index];
  return stage.name.starts_with('/') && stage.consumer >= 0
             ? snapshot.stages[stage.consumer].name + stage.name
             : stage.name;
}

struct Budgets {
  int cpus = 1;
  int64_t ram_bytes = 0;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_H_
