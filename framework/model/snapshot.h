// The performance model as plain data: what the cost model and solvers work on.

#ifndef HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_H_
#define HEADRACE_FRAMEWORK_MODEL_SNAPSHOT_H_

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::model {

// A ratio is how many of an input's elements go into one of the stage's own. An
// op declares it, or else it is measured. A synchronous stage works when it is
// called, on its caller's thread; an asynchronous one is a queue.
enum class Kind {
  kKnownRatio,
  kUnknownRatio,
  // Reads several inner datasets in turn.
  kInterleave,
  // One thread reads the input, and `parallelism` do the stage's own work.
  kAsyncKnownRatio,
  kAsyncUnknownRatio,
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
  bool is_async() const { return kind >= Kind::kAsyncKnownRatio; }
  // How long one thread is taken up by an element, contention aside.
  double service_nanos() const { return cpu_nanos + blocked_nanos; }

  std::string name;
  Kind kind = Kind::kUnknownRatio;
  int consumer = -1;
  // How many of its elements go into one of its consumer's.
  double ratio = 1;
  // Those that the figures below rest on, and how many came in a second.
  double elements = 0;
  double rate = 0;

  // Its own time, without its inputs'.
  double cpu_nanos = 0;
  double callback_nanos = 0;  // The part of that which holds no CPU permit.
  double blocked_nanos = 0;
  double lock_nanos = 0;  // Waiting for an interpreter's lock.

  // For queues. The parameters are indices into Snapshot::parameters, or -1.
  int parallelism = -1;
  int buffer_size = -1;
  // How many queues are at work for the stage, as within an interleave.
  double copies = 1;
  double run_size = 1;
  double bytes = 0;
  // The shares of time in which its consumer waited, and in which it was full.
  double starved = 0;
  double stalled = 0;
  // The fewest finished runs that it has held of late.
  double low_water = 0;
  // The mean bytes, over all its copies, in runs that cannot be delivered yet:
  // those at work, and those that wait behind an earlier one.
  double pending_bytes = 0;
  // The part of the memory budget that a solver has set aside for it, or 0.
  double allotted_bytes = 0;
};

struct Snapshot {
  // Stage 0 is the last of the pipeline, and each comes after its consumer.
  std::vector<StageSnapshot> stages;
  std::vector<ParameterSnapshot> parameters;
  // What the pipeline's consumer spends between two requests.
  double consumer_nanos = 0;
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
