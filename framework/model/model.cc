#include "headrace/framework/model/model.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/model/hill_climb.h"
#include "headrace/framework/thread_pool.h"

namespace headrace::model {
namespace {

constexpr int64_t kFirstPeriodNanos = 5'000'000;
constexpr int64_t kLongestPeriodNanos = 1'000'000'000;

double PerElement(int64_t total, int64_t count) {
  return count > 0 ? static_cast<double>(total) / static_cast<double>(count)
                   : 0;
}

}  // namespace

Node& Node::Input(int slot, const std::string& name) {
  MutexLock lock(model_.mu_);
  Node*& input = inputs_[{slot, name}];
  if (input == nullptr) input = &model_.nodes_.emplace_back(model_, name, this);
  return *input;
}

const Parameter& Node::AddParameter(std::string_view name, int64_t value,
                                    int64_t min, int64_t max) {
  const bool tunable = value == -1;
  if (!tunable) min = max = value;
  const Model::Options& options = model_.options_;
  if (name == kParallelism) min = std::clamp(options.min_parallelism, min, max);
  MutexLock lock(model_.mu_);
  // Inner iterators of one stage may have been given different values.
  for (const Parameter& known : parameters_) {
    if (known.declared_.name == name && known.tunable() == tunable &&
        known.declared_.max == max) {
      return known;
    }
  }
  const int64_t first = name != kParallelism ? min
                        : options.initial_parallelism > 0
                            ? options.initial_parallelism
                            : options.budgets.cpus;
  return parameters_.emplace_back(ParameterSnapshot{
      std::string(name), std::clamp(first, min, max), min, max, tunable});
}

void Node::SetQueue(Kind kind, const Parameter* parallelism,
                    const Parameter* buffer_size) {
  MutexLock lock(model_.mu_);
  kind_ = kind;
  parallelism_ = parallelism;
  buffer_size_ = buffer_size;
}

Model::Model(Options options)
    : options_(options),
      next_round_(options.enabled ? NowNanos() + kFirstPeriodNanos
                                  : std::numeric_limits<int64_t>::max()),
      period_(kFirstPeriodNanos),
      root_(&nodes_.emplace_back(*this, "", nullptr)) {}

Snapshot Model::TakeSnapshot() {
  std::vector<Parameter*> parameters;
  return TakeSnapshot(parameters);
}

Snapshot Model::TakeSnapshot(std::vector<Parameter*>& parameters) {
  Snapshot snapshot;
  absl::flat_hash_map<const void*, int> index = {{nullptr, -1}, {root_, -1}};
  MutexLock lock(mu_);
  for (Node& node : nodes_) {
    if (&node == root_) continue;
    const int stage_index = index[&node] = snapshot.stages.size();
    for (Parameter& parameter : node.parameters_) {
      index[&parameter] = parameters.size();
      parameters.push_back(&parameter);
      snapshot.parameters.push_back(parameter.declared_);
      snapshot.parameters.back().value = parameter.value();
      snapshot.parameters.back().stage = stage_index;
    }

    StageSnapshot stage = {node.name_, node.kind_, index[node.consumer_]};
    int64_t cpu = node.calls_.cpu();
    int64_t blocked = node.calls_.blocked();
    int64_t input_elements = 0;
    for (const auto& [key, input] : node.inputs_) {
      cpu -= input->calls_.cpu();
      blocked -= input->calls_.blocked();
      input_elements += input->calls_.count();
    }
    if (node.kind_ == Kind::kSync) {
      // Sampling can make a cheap stage's own time come out below zero.
      stage.elements = node.calls_.count();
      stage.cpu_nanos = PerElement(std::max<int64_t>(cpu, 0), stage.elements);
      stage.blocked_nanos =
          PerElement(std::max<int64_t>(blocked, 0), stage.elements);
    } else {
      stage.elements = std::max(node.calls_.count(), input_elements);
      stage.cpu_nanos = PerElement(node.work_.cpu(), node.work_.count());
      stage.blocked_nanos =
          PerElement(node.work_.blocked(), node.work_.count());
      stage.parallelism = index[node.parallelism_];
      stage.buffer_size = index[node.buffer_size_];
      stage.run_size = node.run_size_.load(std::memory_order_relaxed);
      stage.bytes = node.bytes_.load(std::memory_order_relaxed);
    }
    if (stage.consumer >= 0) {
      const StageSnapshot& consumer = snapshot.stages[stage.consumer];
      // What a queue holds has not gone into anything yet.
      const int64_t delivered =
          node.calls_.count() > 0 ? node.calls_.count() : stage.elements;
      stage.ratio =
          PerElement(delivered, std::max<int64_t>(consumer.elements, 1));
    }
    snapshot.stages.push_back(std::move(stage));
  }
  return snapshot;
}

void Model::MaybeTune() {
  const int64_t now = NowNanos();
  int64_t due = next_round_.load(std::memory_order_relaxed);
  const int64_t period = period_.load(std::memory_order_relaxed);
  if (now < due || !next_round_.compare_exchange_strong(due, now + period))
    return;
  period_.store(std::min(2 * period, kLongestPeriodNanos));

  std::vector<Parameter*> parameters;
  const Snapshot tuned = HillClimb(TakeSnapshot(parameters), options_.budgets);
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i]->value_.store(tuned.parameters[i].value);
  }
}

int64_t DefaultRamBudget() {
  // Read once: it costs more than making a small pipeline does.
  static const int64_t budget = [] {
    int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    std::ifstream meminfo("/proc/meminfo");
    for (std::string word; meminfo >> word;) {
      int64_t kibibytes;
      if (word == "MemAvailable:" && meminfo >> kibibytes)
        bytes = kibibytes << 10;
    }
    for (const char* path : {"/sys/fs/cgroup/memory.max",
                             "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      if (int64_t limit; std::ifstream(path) >> limit) {
        bytes = std::min(bytes, limit);
      }
    }
    return bytes / 2;
  }();
  return budget;
}

}  // namespace headrace::model
