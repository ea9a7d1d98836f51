#ifndef HEADRACE_FRAMEWORK_MODEL_TUNER_H_
#define HEADRACE_FRAMEWORK_MODEL_TUNER_H_

#include <cstdint>
#include <vector>

#include "headrace/framework/model/reading.h"
#include "headrace/framework/model/snapshot.h"
#include "headrace/framework/model/solvers.h"
#include "headrace/framework/model/width_governor.h"

namespace headrace::model {

// Turns a series of readings into parameter values. It has no clock, thread or
// lock, so a simulation runs it just as a pipeline does.
class Tuner {
 public:
  explicit Tuner(Algorithm algorithm) : algorithm_(algorithm) {}

  // Returns the recent means, with the values and allotments to use from now
  // on.
  Snapshot Step(const Reading& reading, const Budgets& budgets);

  // How long to wait for the next step. It starts short, and settles.
  int64_t period_nanos() const { return period_nanos_; }

 private:
  void AdaptHeadroom(const Reading& reading, double attainable_interval);
  bool DoOthersCompute(const Reading& reading, const Budgets& budgets);

  const Algorithm algorithm_;
  int64_t period_nanos_ = 5'000'000;
  RecentMeans means_;
  std::vector<WidthGovernor> governors_;  // By parameter.

  // Means promise a rate that bursts may deny. While the measured rate falls
  // short of it, every stage gets more threads than its mean load needs.
  double headroom_ = 1;
  // A callback's thread also waits for its interpreter and for a CPU. This
  // makes up for that, and falls again if the rate exceeds what the budget
  // allows.
  double callback_margin_ = 1;
  Reading span_start_;
  // How long the consumer must have gone without waiting for that to be undone.
  // It grows each time that this was a mistake.
  double patience_nanos_ = 5e9;
  double content_since_ = 0;
  bool was_lowered_ = false;

  // Of Reading::other_cpu_nanos: the last total, and a sum over a span that
  // fades.
  struct {
    double since = 0;
    double total = 0;
    double recent = 0;
    double span = 0;
  } others_;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_TUNER_H_
