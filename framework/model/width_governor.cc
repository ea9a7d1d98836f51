#include "headrace/framework/model/width_governor.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headrace::model {
namespace {

// A sample lasts for all of these.
constexpr double kSampleNanos = 100e6;
constexpr double kSampleServices = 4;
constexpr double kSampleElements = 16;

// The solver must ask for this share or less, for this long, to be followed.
constexpr double kExcessShare = 0.7;
constexpr double kExcessNanos = 1e9;
constexpr int kExcessRounds = 5;

// A ceiling is lifted when the time for an element changes by this factor. It
// also grows old, since a store may gain capacity and show no sign of it.
constexpr double kChangeFactor = 1.75;
constexpr double kCeilingNanos = 30e9;

}  // namespace

void WidthGovernor::Observe(const Totals& totals, double copies,
                            int64_t width) {
  now_ = totals;
  width_ = width;
  // Calls that began at the last width are still ending.
  if (totals.nanos < settled_at_) mark_ = totals;
  const Totals span = totals.Plus(mark_, -1);
  if (span.elements <= 0) return;
  const double service = (span.cpu + span.blocked) / span.elements;
  const Sample sample = {width, span.elements / span.nanos / copies, service,
                         span.blocked / span.elements};
  if (span.nanos >= std::max(kSampleNanos, kSampleServices * service) &&
      span.elements >= kSampleElements) {
    mark_ = totals;
    latest_ = sample;
    Judge(sample);
  } else if (latest_.width == 0 || settled_at_ == 0) {
    // The first step does not wait for a full one.
    latest_ = sample;
    latest_.is_partial = true;
  }
}

void WidthGovernor::Judge(const Sample& sample) {
  const Phase phase = std::exchange(phase_, Phase::kSteady);
  if (phase == Phase::kWidened) {
    // The threads that this rate would need if no wait had grown.
    const double useful =
        sample.rate * (sample.service - sample.blocked + before_.blocked);
    const double busy = sample.rate * sample.service;
    if (busy > 0.75 * sample.width &&
        useful < std::min(0.9 * busy, (before_.width + busy) / 2)) {
      ceiling_ = std::max<int64_t>(before_.width, std::llround(1.25 * useful));
      // The calls that end first are the short ones, so a partial sample
      // misleads.
      ceiling_nanos_ = before_.is_partial ? 0 : kCeilingNanos;
      phase_ = Phase::kCapped;
      before_ = sample;
    }
  } else if (phase == Phase::kCapped) {
    capped_service_ = sample.service;
    capped_at_ = now_.nanos;
    // The wait grew for some other reason, and the threads were needed.
    if (sample.rate < 0.95 * before_.rate && sample.width < before_.width) {
      ceiling_ = kNoCeiling;
      restore_ = before_.width;
    }
  } else if (sample.service > kChangeFactor * capped_service_ ||
             sample.service < capped_service_ / kChangeFactor ||
             now_.nanos - capped_at_ > ceiling_nanos_) {
    ceiling_ = kNoCeiling;
  }
}

int64_t WidthGovernor::Decide(int64_t wanted) {
  if (restore_ > 0) return Change(std::exchange(restore_, 0));
  if (width_ > ceiling_) return Change(ceiling_);
  if (phase_ != Phase::kSteady) return width_;
  if (wanted > width_) {
    if (latest_.blocked > 0.1 * latest_.service) {
      phase_ = Phase::kWidened;
      before_ = latest_;
      before_.width = width_;
    }
    return Change(wanted);
  }
  if (wanted > kExcessShare * width_) {
    excess_since_ = -1;
    return width_;
  }
  if (excess_since_ < 0) {
    excess_since_ = now_.nanos;
    excess_rounds_ = most_wanted_ = 0;
  }
  most_wanted_ = std::max(most_wanted_, wanted);
  const bool lasted = ++excess_rounds_ >= kExcessRounds &&
                      now_.nanos - excess_since_ >= kExcessNanos;
  return lasted ? Change(most_wanted_) : width_;
}

int64_t WidthGovernor::Change(int64_t width) {
  excess_since_ = -1;
  mark_ = now_;
  settled_at_ = now_.nanos + 2 * latest_.service;
  return width;
}

}  // namespace headrace::model
