#include <algorithm>
#include <cmath>

#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/solvers.h"

namespace headrace::model {
namespace {

constexpr int kMaxSteps = 1000;
constexpr double kStepSize = 0.1;
constexpr double kMinChangeNanos = 100;
// A stage counts against the CPU budget from this share of the mean CPU time.
constexpr double kEssentialShare = 0.3;

// The CPUs that the stages which matter would keep busy.
double EssentialCpus(const Snapshot& snapshot) {
  const std::vector<double> per_output = PerOutput(snapshot);
  const double least =
      kEssentialShare * ProcessingTime(snapshot) / per_output.size();
  double cpus = 0;
  for (size_t i = 0; i < per_output.size(); ++i) {
    const StageSnapshot& stage = snapshot.stages[i];
    if (stage.parallelism < 0 || per_output[i] * stage.cpu_nanos <= least)
      continue;
    cpus += snapshot.parameters[stage.parallelism].value * stage.copies *
            stage.cpu_nanos / stage.service_nanos();
  }
  return cpus;
}

}  // namespace

Snapshot GradientDescent(Snapshot snapshot, const Budgets& budgets) {
  std::vector<int> moving = StartFromLeast(snapshot);
  std::vector<double> values = ParameterValues(snapshot);
  double time = OutputTime(snapshot, values);
  for (int step = 0; step < kMaxSteps; ++step) {
    const bool out_of_cpus = EssentialCpus(snapshot) > budgets.cpus;
    std::erase_if(moving, [&](int i) {
      const ParameterSnapshot& parameter = snapshot.parameters[i];
      return values[i] >= parameter.max ||
             (out_of_cpus && snapshot.stages[parameter.stage].parallelism == i);
    });
    const std::vector<double> gradient = OutputTimeGradient(snapshot, values);
    double steepest = 1;
    for (int i : moving) steepest = std::max(steepest, std::abs(gradient[i]));

    const std::vector<ParameterSnapshot> before = snapshot.parameters;
    for (int i : moving) {
      ParameterSnapshot& parameter = snapshot.parameters[i];
      values[i] =
          std::clamp<double>(values[i] - kStepSize * gradient[i] / steepest,
                             parameter.min, parameter.max);
      parameter.value = std::llround(values[i]);
    }
    if (!FitsMemory(snapshot, budgets)) {
      snapshot.parameters = before;
      break;
    }
    const double next = OutputTime(snapshot, values);
    if (std::abs(time - next) < kMinChangeNanos) break;
    time = next;
  }
  return snapshot;
}

}  // namespace headrace::model
