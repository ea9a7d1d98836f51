// Solvers choose the tunable parameters. Each is a pure function that returns
// its snapshot with other values. A parameter whose stage has not been measured
// keeps its value, and no result needs more memory than the budget, unless the
// least values do.

#ifndef HEADRACE_FRAMEWORK_MODEL_SOLVERS_H_
#define HEADRACE_FRAMEWORK_MODEL_SOLVERS_H_

#include <vector>

#include "headrace/framework/model/snapshot.h"

namespace headrace::model {

// The numbers are those of Options.autotune.autotune_algorithm.
enum class Algorithm {
  kDefault,
  kHillClimb,
  kGradientDescent,
  kMaxParallelism,
  kStageBased
};

Snapshot Solve(Algorithm algorithm, Snapshot snapshot, const Budgets& budgets);

// The default. Finds the rate that the consumer, the CPUs and the untunable
// stages allow, and gives each stage the threads that it needs for that rate.
// It also divides the memory budget among the stages.
Snapshot MatchRate(Snapshot snapshot, const Budgets& budgets);
// The same with `headroom` times the threads, for costs that come in bursts.
// Callbacks hold no permit, so they get at most `callback_margin` times the
// threads that would just fill the CPU budget.
Snapshot MatchRate(Snapshot snapshot, const Budgets& budgets, double headroom,
                   double callback_margin);
// The nanoseconds for one element at that rate.
double AttainableInterval(const Snapshot& snapshot, const Budgets& budgets);

// From the least values, takes the step that lowers the output time most, until
// the CPUs would be the limit.
Snapshot HillClimb(Snapshot snapshot, const Budgets& budgets);
// The same without regard to the CPUs.
Snapshot MaxParallelism(Snapshot snapshot, const Budgets& budgets);

// Follows the gradient of the output time on real values, and rounds them.
Snapshot GradientDescent(Snapshot snapshot, const Budgets& budgets);

// Adds threads to the slowest section until it keeps up with the consumer.
Snapshot StageBased(Snapshot snapshot, const Budgets& budgets);

// For solvers.

// The indices of the parameters that may be changed.
std::vector<int> FreeParameters(const Snapshot& snapshot);
// Sets those to their least values, and returns them.
std::vector<int> StartFromLeast(Snapshot& snapshot);
bool FitsMemory(const Snapshot& snapshot, const Budgets& budgets);

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_SOLVERS_H_
