#include "headrace/framework/model/solvers.h"

#include <utility>

#include "headrace/framework/model/cost_model.h"

namespace headrace::model {

Snapshot Solve(Algorithm algorithm, Snapshot snapshot, const Budgets& budgets) {
  constexpr Snapshot (*kSolvers[])(Snapshot, const Budgets&) = {
      MatchRate, HillClimb, GradientDescent, MaxParallelism, StageBased};
  return kSolvers[static_cast<int>(algorithm)](std::move(snapshot), budgets);
}

std::vector<int> FreeParameters(const Snapshot& snapshot) {
  std::vector<int> free;
  for (int i = 0; i < std::ssize(snapshot.parameters); ++i) {
    const ParameterSnapshot& parameter = snapshot.parameters[i];
    if (parameter.tunable && snapshot.stages[parameter.stage].elements > 0)
      free.push_back(i);
  }
  return free;
}

std::vector<int> StartFromLeast(Snapshot& snapshot) {
  std::vector<int> free = FreeParameters(snapshot);
  for (int i : free) snapshot.parameters[i].value = snapshot.parameters[i].min;
  return free;
}

bool FitsMemory(const Snapshot& snapshot, const Budgets& budgets) {
  return BufferedBytes(snapshot) <= static_cast<double>(budgets.ram_bytes);
}

}  // namespace headrace::model
