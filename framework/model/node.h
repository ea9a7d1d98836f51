// The live side of the performance model: counters and parameters.

#ifndef HEADRACE_FRAMEWORK_MODEL_NODE_H_
#define HEADRACE_FRAMEWORK_MODEL_NODE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "headrace/framework/model/snapshot.h"
#include "headrace/framework/mutex.h"

namespace headrace::model {

class Model;

// The names of the parameters that queues have.
inline constexpr std::string_view kParallelism = "parallelism";
inline constexpr std::string_view kBufferSize = "buffer_size";

// In nanoseconds. What `wall` has beyond cpu, blocked and lock was another
// stage's. See StageSnapshot.
struct Times {
  int64_t wall = 0;
  int64_t cpu = 0;
  int64_t callback = 0;
  int64_t blocked = 0;
  int64_t lock = 0;
  // The part of `cpu` in which the system ran something else.
  int64_t descheduled = 0;
  int64_t delegated = 0;  // CPU time of other processes, within `blocked`.
};

// A number that threads add to every so often, not for each element.
class Counter {
 public:
  void Add(int64_t amount) {
    if (amount != 0) value_.fetch_add(amount, std::memory_order_relaxed);
  }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_{0};
};

// What a stage tells the report about its data: a sum or else a mean.
class Figure {
 public:
  void Add(double amount) { sum_.fetch_add(amount, std::memory_order_relaxed); }
  void Sample(double value) {
    Add(value);
    samples_.Add(1);
  }
  double value() const {
    return sum_.load(std::memory_order_relaxed) /
           static_cast<double>(std::max<int64_t>(1, samples_.value()));
  }

 private:
  std::atomic<double> sum_{0};
  Counter samples_;
};

struct Counters {
  // A measurement that stands for `weight` like it.
  void AddTime(const Times& times, int64_t weight) {
    cpu.Add(times.cpu * weight);
    callback.Add(times.callback * weight);
    blocked.Add(times.blocked * weight);
    lock.Add(times.lock * weight);
    descheduled.Add(times.descheduled * weight);
    delegated.Add(times.delegated * weight);
  }

  Counter count, cpu, callback, blocked, lock, descheduled, delegated;
};

// What a stage's queues tell of themselves.
struct QueueGauges {
  Counter live;     // The queues that have started.
  Counter starved;  // Nanoseconds that their consumers waited.
  Counter stalled;  // Nanoseconds that they were full.
  // Each time that a consumer takes a run: the elements that were buffered.
  Counter takes, buffered;
  std::atomic<int> low_water{std::numeric_limits<int>::max()};
  std::atomic<int> run_size{1};
  std::atomic<double> bytes{0};    // Of an element; 0 until one has been seen.
  std::atomic<double> pending{0};  // See Totals.
  std::atomic<bool> is_inline{false};
  std::atomic<int64_t> legacy_limit{0};  // See LegacyPrefetchTuner.
};

// The CPU time of the ops in a stage's functions, by their titles.
class OpProfile {
 public:
  void Add(std::string_view title, int64_t nanos) {
    const MutexLock lock(mu_);
    nanos_[title] += nanos;
  }
  std::map<std::string, int64_t> Read() const {
    const MutexLock lock(mu_);
    return {nanos_.begin(), nanos_.end()};
  }

  // One call in this many is timed. New callers go on from it.
  std::atomic<int> interval{1};

 private:
  mutable Mutex mu_;
  absl::flat_hash_map<std::string, int64_t> nanos_ ABSL_GUARDED_BY(mu_);
};

// A number that a stage reads whenever it decides how much work to start.
class Parameter {
 public:
  explicit Parameter(ParameterSnapshot declared)
      : declared_(std::move(declared)), value_(declared_.value) {}

  int64_t value() const { return value_.load(std::memory_order_relaxed); }
  bool tunable() const { return declared_.tunable; }

 private:
  friend class Model;
  friend class Node;

  const ParameterSnapshot declared_;
  std::atomic<int64_t> value_;
  int index_ = -1;
};

// One stage of a pipeline. All of the stage's iterators share it: those of each
// epoch, and an interleave's many inner ones. So what has been measured and
// tuned lasts. Thread-safe; it lives as long as its model.
class Node {
 public:
  Node(Model& model, std::string name, Node* consumer, int slot, int index)
      : model_(model),
        name_(std::move(name)),
        consumer_(consumer),
        slot_(slot),
        index_(index) {}

  Model& model() const { return model_; }
  // Its place among a snapshot's stages.
  int index() const { return index_; }

  // The node of an input, made when it is first asked for.
  Node& Input(int slot, const std::string& name);
  // The same. A new node calls `title` for what reports should call it.
  Node& Input(int slot, const std::string& name,
              absl::FunctionRef<std::string()> title);

  // The parameter of this name, made when it is first asked for. It is tunable
  // between `min` and `max` if `value` is -1, and otherwise constant.
  const Parameter& AddParameter(std::string_view name, int64_t value,
                                int64_t min, int64_t max);

  // The figure of this name, made when it is first asked for. It may be about
  // one `source` of a mixture.
  Figure& AddFigure(std::string_view name, std::string_view source = "");

  // Declares that each element takes `ratio` of the input's.
  void SetRatio(double ratio) {
    ratio_.store(ratio, std::memory_order_relaxed);
  }
  // Declares that `cycle` inner datasets are read in turn: those of input 1, or
  // for a queue those of its only input.
  void SetInterleave(int64_t cycle) {
    cycle_.store(cycle, std::memory_order_relaxed);
  }
  // Declares the stage a queue that these parameters, or null, control.
  void SetQueue(const Parameter* parallelism, const Parameter* buffer_size);

  // The calls of its consumer. Their times include its synchronous inputs'.
  Counters& calls() { return calls_; }
  // What a queue's workers do to the elements.
  Counters& work() { return work_; }
  QueueGauges& queue() { return queue_; }
  OpProfile& ops() { return ops_; }

  // The CPU time of all the stages before this one, so far.
  double InputCpuNanos();

  // What the stage's buffers hold now.
  Counter& held_bytes() { return held_bytes_; }
  // What the tuner has set aside for them, or 0.
  int64_t allotted_bytes() const {
    return allotted_bytes_.load(std::memory_order_relaxed);
  }
  // The errors that the stage has dropped.
  Counter& skipped_errors() { return skipped_errors_; }

 private:
  friend class Model;

  Model& model_;
  const std::string name_;
  Node* const consumer_;
  const int slot_;
  const int index_;
  Counters calls_;
  Counters work_;
  QueueGauges queue_;
  OpProfile ops_;
  Counter held_bytes_;
  std::atomic<int64_t> allotted_bytes_{0};
  Counter skipped_errors_;
  std::atomic<double> ratio_{-1};
  std::atomic<int64_t> cycle_{0};

  // Guarded by the model's lock.
  std::string title_;
  std::map<std::pair<int, std::string>, Node*> inputs_;
  // By name, whether it is tunable, and greatest value.
  std::map<std::tuple<std::string, bool, int64_t>, Parameter> parameters_;
  // By source and name.
  std::map<std::pair<std::string, std::string>, Figure> figures_;
  bool is_queue_ = false;
  const Parameter* parallelism_ = nullptr;
  const Parameter* buffer_size_ = nullptr;
};

// Counts a buffer that the user sized, such as a shuffle's, against the memory
// budget and in reports.
class FixedBuffer {
 public:
  explicit FixedBuffer(Node& node) : node_(node) {}
  FixedBuffer(const FixedBuffer&) = delete;
  FixedBuffer& operator=(const FixedBuffer&) = delete;
  ~FixedBuffer() { Set(0); }

  // It touches shared counters, so do not call it for each element.
  void Set(int64_t bytes);

 private:
  Node& node_;
  int64_t bytes_ = 0;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_NODE_H_
