#include "headrace/framework/model/hill_climb.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/framework/model/cost_model.h"

namespace headrace::model {
namespace {

// A step must take this share off the output time to be worth its memory.
constexpr double kMinGain = 0.002;

// The model assumes that costs are steady and that a worker is never late.
// Aiming this far past the CPU limit leaves room for both to be untrue.
constexpr double kHeadroom = 1.25;

// Large values grow by an eighth, which keeps a round short.
int64_t NextValue(const ParameterSnapshot& parameter) {
  return std::min(parameter.max,
                  parameter.value + std::max<int64_t>(1, parameter.value / 8));
}

bool IsMeasured(const StageSnapshot& stage) {
  return stage.elements > 0 && (stage.kind != Kind::kAsync || stage.bytes > 0);
}

}  // namespace

Snapshot HillClimb(Snapshot snapshot, const Budgets& budgets) {
  std::vector<ParameterSnapshot*> free;
  for (ParameterSnapshot& parameter : snapshot.parameters) {
    if (!parameter.tunable || !IsMeasured(snapshot.stages[parameter.stage])) {
      continue;
    }
    parameter.value = parameter.min;
    free.push_back(&parameter);
  }
  const double goal = ProcessingTime(snapshot) / budgets.cpus / kHeadroom;
  for (double time = OutputTime(snapshot); time > goal;) {
    ParameterSnapshot* best = nullptr;
    double best_time = time * (1 - kMinGain);
    for (ParameterSnapshot* parameter : free) {
      const int64_t value =
          std::exchange(parameter->value, NextValue(*parameter));
      const double tried = OutputTime(snapshot);
      if (tried < best_time &&
          BufferedBytes(snapshot) <= static_cast<double>(budgets.ram_bytes)) {
        best = parameter;
        best_time = tried;
      }
      parameter->value = value;
    }
    if (best == nullptr) break;
    best->value = NextValue(*best);
    time = best_time;
  }
  return snapshot;
}

}  // namespace headrace::model
