#ifndef HEADRACE_FRAMEWORK_MODEL_WIDTH_GOVERNOR_H_
#define HEADRACE_FRAMEWORK_MODEL_WIDTH_GOVERNOR_H_

#include <cstdint>
#include <limits>

#include "headrace/framework/model/reading.h"

namespace headrace::model {

// Stands between the solver and one stage's parallelism.
//
// It widens at once and narrows only after a while, so noise moves nothing back
// and forth. And it checks the solver's assumption that waits overlap. They do
// not at a store that is saturated: there each added thread makes every wait
// longer, which the solver would answer with more threads still. So each
// widening is a trial, and one that does not bring its throughput sets a
// ceiling.
class WidthGovernor {
 public:
  // Call this in each round, with the stage's running totals.
  void Observe(const Totals& totals, double copies, int64_t width);
  // The most that the solver should ask for.
  int64_t ceiling() const { return ceiling_; }
  // The same where a widening is unlikely to help: at most twice the width, and
  // only once there is a full sample to judge that by.
  int64_t NextSmallStep() const {
    return latest_.width == width_ && !latest_.is_partial ? 2 * width_ : width_;
  }
  // The width to use, given the solver's.
  int64_t Decide(int64_t wanted);

 private:
  static constexpr int64_t kNoCeiling = std::numeric_limits<int64_t>::max();

  enum class Phase { kSteady, kWidened, kCapped };
  // What one copy of the stage did at one width.
  struct Sample {
    int64_t width = 0;
    double rate = 0;     // Elements in a nanosecond.
    double service = 0;  // Nanoseconds for one.
    double blocked = 0;  // The part of that spent waiting.
    bool is_partial = false;
  };

  void Judge(const Sample& sample);
  int64_t Change(int64_t width);

  Phase phase_ = Phase::kSteady;
  int64_t width_ = 0;
  int64_t ceiling_ = kNoCeiling;
  int64_t restore_ = 0;  // A width to go back to.

  Totals now_;
  Totals mark_;  // Where the present sample began.
  double settled_at_ = 0;
  Sample latest_;
  Sample before_;  // The sample that a trial is compared with.
  double capped_service_ = 0;
  double capped_at_ = 0;
  double ceiling_nanos_ = 0;  // How long the ceiling lasts.

  // Since when the solver has asked for much less, and the most that it asked.
  double excess_since_ = -1;
  int excess_rounds_ = 0;
  int64_t most_wanted_ = 0;
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_WIDTH_GOVERNOR_H_
