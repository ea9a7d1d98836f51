// The live side of the performance model: counters and parameters.

#ifndef HEADRACE_FRAMEWORK_MODEL_NODE_H_
#define HEADRACE_FRAMEWORK_MODEL_NODE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

class Model;

// The names of the parameters that queues have.
inline constexpr std::string_view kParallelism = "parallelism";
inline constexpr std::string_view kBufferSize = "buffer_size";

// In nanoseconds. What `wall` has beyond the others was another stage's.
struct Times {
  int64_t wall = 0;
  int64_t cpu = 0;
  int64_t blocked = 0;
};

// Running totals. Threads add to them every so often, not for each element.
class Counters {
 public:
  void AddCount(int64_t count) {
    if (count != 0) count_.fetch_add(count, std::memory_order_relaxed);
  }
  // A measurement that stands for `weight` like it.
  void AddTime(const Times& times, int64_t weight) {
    cpu_.fetch_add(times.cpu * weight, std::memory_order_relaxed);
    blocked_.fetch_add(times.blocked * weight, std::memory_order_relaxed);
  }

  int64_t count() const { return count_.load(std::memory_order_relaxed); }
  int64_t cpu() const { return cpu_.load(std::memory_order_relaxed); }
  int64_t blocked() const { return blocked_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> count_{0};
  std::atomic<int64_t> cpu_{0};
  std::atomic<int64_t> blocked_{0};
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
};

// One stage of a pipeline. All of the stage's iterators share it: those of each
// epoch, and an interleave's many inner ones. So what has been measured and
// tuned lasts. Thread-safe; it lives as long as its model.
class Node {
 public:
  Node(Model& model, std::string name, Node* consumer)
      : model_(model), name_(std::move(name)), consumer_(consumer) {}

  Model& model() const { return model_; }

  // The node of an input, made when it is first asked for.
  Node& Input(int slot, const std::string& name);

  // The parameter of this name, made when it is first asked for. It is tunable
  // between `min` and `max` if `value` is -1, and otherwise constant.
  const Parameter& AddParameter(std::string_view name, int64_t value,
                                int64_t min, int64_t max);

  // Declares the stage a queue that these parameters, or null, control.
  void SetQueue(Kind kind, const Parameter* parallelism,
                const Parameter* buffer_size);
  void RecordRun(int size, double bytes_per_element) {
    run_size_.store(size, std::memory_order_relaxed);
    bytes_.store(bytes_per_element, std::memory_order_relaxed);
  }

  // The calls of its consumer. Their times include its synchronous inputs'.
  Counters& calls() { return calls_; }
  // What a queue's workers do to the elements.
  Counters& work() { return work_; }

 private:
  friend class Model;

  Model& model_;
  const std::string name_;
  Node* const consumer_;
  Counters calls_;
  Counters work_;
  std::atomic<int> run_size_{1};
  std::atomic<double> bytes_{0};

  // Guarded by the model's lock.
  std::map<std::pair<int, std::string>, Node*> inputs_;
  std::deque<Parameter> parameters_;
  Kind kind_ = Kind::kSync;
  const Parameter* parallelism_ = nullptr;
  const Parameter* buffer_size_ = nullptr;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_NODE_H_
