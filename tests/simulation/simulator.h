// A discrete-event simulation of a pipeline, its machine and its consumer, in
// which the real tuner sets the parallelism. It covers machines that we lack.

#ifndef HEADRACE_TESTS_SIMULATION_SIMULATOR_H_
#define HEADRACE_TESTS_SIMULATION_SIMULATOR_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/framework/model/solvers.h"

namespace headrace::simulation {

// An ordered parallel map. Each call first waits, with no CPU, and then
// computes.
struct Stage {
  double cpu_nanos = 0;
  double wait_nanos = 0;
  // Times are log-normal with this sigma, and the means above. 1.5 is a heavy
  // tail.
  double spread = 0;
  // How many waits the store serves at once; 0 for any number.
  int store_capacity = 0;
  double bytes = 1000;
};

struct Scenario {
  std::vector<Stage> stages;  // From the source on.
  double consumer_nanos = 0;
  model::Budgets budgets;
  uint64_t seed = 0;
  // The rate is taken over the same elements in every run, so that one with a
  // very long call counts against all alike.
  int64_t warm_up_elements = 1000;
  int64_t measured_elements = 1000;
};

struct Outcome {
  double rate = 0;  // Elements a second, after the warm-up.
  std::vector<int64_t> widths;
  // How often a width changed after the warm-up, and how often that was a
  // narrowing.
  int late_changes = 0;
  int late_narrowings = 0;
  // The most that the chosen widths ever needed, and that was ever in use.
  double planned_bytes = 0;
  int busy_cpus = 0;
  // Whether a stage that only computes was ever wider than the CPUs.
  bool oversubscribed = false;
};

Outcome RunTuned(const Scenario& scenario,
                 model::Algorithm algorithm = model::Algorithm::kDefault);
Outcome RunFixed(const Scenario& scenario, std::vector<int64_t> widths);

// The widest that a stage may be, as in the engine.
int64_t MaxWidth(const Scenario& scenario, const Stage& stage);

// The best that a search over fixed widths finds within the memory budget.
Outcome BestFixed(const Scenario& scenario);

// Sets the elements so that a well-tuned pipeline takes about these times.
void SetDurations(Scenario& scenario, double warm_up_seconds,
                  double measured_seconds);

// 8 to 256 cores, one to four stages, heavy tails, slow and saturated stores,
// slow consumers and tight memory.
Scenario RandomScenario(uint64_t seed);

}  // namespace headrace::simulation

#endif  // HEADRACE_TESTS_SIMULATION_SIMULATOR_H_
