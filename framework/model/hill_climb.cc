// HillClimb and MaxParallelism.

#include <algorithm>
#include <utility>

#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/solvers.h"

namespace headrace::model {
namespace {

// A step must take this share off the output time to be worth its memory.
constexpr double kMinGain = 0.002;

// Large values grow by an eighth, which keeps a round short.
int64_t NextValue(const ParameterSnapshot& parameter) {
  return parameter.value + std::min(parameter.max - parameter.value,
                                    std::max<int64_t>(1, parameter.value / 8));
}

Snapshot Climb(Snapshot snapshot, const Budgets& budgets, double goal) {
  const std::vector<int> free = StartFromLeast(snapshot);
  for (double time = OutputTime(snapshot); time > goal;) {
    ParameterSnapshot* best = nullptr;
    double best_time = time * (1 - kMinGain);
    for (int i : free) {
      ParameterSnapshot& parameter = snapshot.parameters[i];
      const int64_t value =
          std::exchange(parameter.value, NextValue(parameter));
      const double tried = OutputTime(snapshot);
      if (tried < best_time && FitsMemory(snapshot, budgets)) {
        best = &parameter;
        best_time = tried;
      }
      parameter.value = value;
    }
    if (best == nullptr) break;
    best->value = NextValue(*best);
    time = best_time;
  }
  return snapshot;
}

}  // namespace

Snapshot HillClimb(Snapshot snapshot, const Budgets& budgets) {
  const double goal = ProcessingTime(snapshot) / budgets.cpus;
  return Climb(std::move(snapshot), budgets, goal);
}

Snapshot MaxParallelism(Snapshot snapshot, const Budgets& budgets) {
  return Climb(std::move(snapshot), budgets, 0);
}

}  // namespace headrace::model
