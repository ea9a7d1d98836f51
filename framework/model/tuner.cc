#include "headrace/framework/model/tuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headrace::model {
namespace {

// The searching solvers take up to milliseconds, and the default microseconds.
constexpr int64_t kDefaultPeriodNanos = 50'000'000;
constexpr int64_t kSearchPeriodNanos = 500'000'000;

// The measured rate is judged over a span of both this time and these elements.
// It is good at this share of the attainable one, or if the consumer hardly
// waits.
constexpr double kSpanNanos = 100e6;
constexpr double kSpanElements = 4;
constexpr double kGoodShare = 0.95;
constexpr double kWaitingShare = 0.02;
constexpr double kMaxHeadroom = 16;
constexpr double kMaxCallbackMargin = 3;

// Other threads count if they have lately taken this share of the CPUs.
constexpr double kOthersShare = 0.4;
constexpr double kOthersMemoryNanos = 500e6;

// Sums a queue's own totals and those of the stages that its threads call.
Totals ReaderTotals(const Reading& reading, int queue) {
  const std::vector<StageSnapshot>& stages = reading.layout.stages;
  Totals sum = reading.totals[queue];
  if (stages[queue].kind != Kind::kAsyncInterleave) return sum;
  std::vector<bool> called(stages.size());
  called[queue] = true;
  for (size_t i = queue + 1; i < stages.size(); ++i) {
    called[i] = !stages[i].is_async() && called[stages[i].consumer];
    if (!called[i]) continue;
    sum.cpu += reading.totals[i].cpu;
    sum.blocked += reading.totals[i].blocked;
  }
  return sum;
}

}  // namespace

void Tuner::AdaptHeadroom(const Reading& reading, double attainable_interval) {
  const double nanos = reading.nanos - span_start_.nanos;
  const double delivered = reading.delivered - span_start_.delivered;
  if (nanos < kSpanNanos || delivered < kSpanElements) return;
  const double waiting =
      (reading.request_nanos - span_start_.request_nanos) / nanos;
  // The first span includes the wait for the pipeline to fill.
  const bool is_first = span_start_.delivered == 0;
  span_start_ = {.nanos = reading.nanos,
                 .delivered = reading.delivered,
                 .request_nanos = reading.request_nanos};
  if (is_first || waiting > kWaitingShare) {
    content_since_ = reading.nanos;
    const double share = delivered * attainable_interval / nanos;
    if (is_first) return;
    callback_margin_ =
        std::clamp(callback_margin_ / share, 1.0, kMaxCallbackMargin);
    if (share > kGoodShare) return;
    if (std::exchange(was_lowered_, false)) patience_nanos_ *= 8;
    headroom_ =
        std::min(kMaxHeadroom, std::clamp(1 / share, 1.5, 4.0) * headroom_);
  } else if (headroom_ > 1 &&
             reading.nanos - content_since_ > patience_nanos_) {
    headroom_ = std::max(1.0, headroom_ / 4);
    content_since_ = reading.nanos;
    was_lowered_ = true;
  }
}

bool Tuner::DoOthersCompute(const Reading& reading, const Budgets& budgets) {
  const double nanos = reading.nanos - others_.since;
  const double memory = std::exp(-nanos / kOthersMemoryNanos);
  others_ = {.since = reading.nanos,
             .total = reading.other_cpu_nanos,
             .recent = others_.recent * memory + reading.other_cpu_nanos -
                       others_.total,
             .span = others_.span * memory + nanos};
  return others_.recent > kOthersShare * budgets.cpus * others_.span;
}

Snapshot Tuner::Step(const Reading& reading, const Budgets& budgets) {
  const bool is_default = algorithm_ == Algorithm::kDefault;
  period_nanos_ = std::min(
      2 * period_nanos_, is_default ? kDefaultPeriodNanos : kSearchPeriodNanos);
  Snapshot now = means_.Update(reading);
  if (!is_default) return Solve(algorithm_, std::move(now), budgets);

  governors_.resize(now.parameters.size());
  const std::vector<int> free = FreeParameters(now);
  const auto is_width = [&](int i) {
    return now.stages[now.parameters[i].stage].parallelism == i;
  };
  const bool others_compute = DoOthersCompute(reading, budgets);
  Snapshot bounded = now;
  for (int i : free) {
    if (!is_width(i)) continue;
    ParameterSnapshot& width = bounded.parameters[i];
    governors_[i].Observe(ReaderTotals(reading, width.stage),
                          now.stages[width.stage].copies, width.value);
    width.max = std::clamp(governors_[i].ceiling(), width.min, width.max);
    // A callback that seems to wait may be waiting for its library's threads.
    // Only a trial can tell, and a small one costs least.
    if (others_compute && now.stages[width.stage].callback_nanos > 0) {
      width.max =
          std::clamp(governors_[i].NextSmallStep(), width.min, width.max);
    }
  }
  AdaptHeadroom(reading, AttainableInterval(bounded, budgets));
  const Snapshot wanted =
      MatchRate(std::move(bounded), budgets, headroom_, callback_margin_);
  for (int i : free) {
    ParameterSnapshot& parameter = now.parameters[i];
    const int64_t value = wanted.parameters[i].value;
    if (is_width(i)) {
      parameter.value =
          std::clamp(governors_[i].Decide(value), parameter.min, parameter.max);
    } else if (std::exchange(parameter.value, value) != value) {
      means_.ForgetWaits(parameter.stage);
    }
  }
  for (size_t i = 0; i < now.stages.size(); ++i)
    now.stages[i].allotted_bytes = wanted.stages[i].allotted_bytes;
  // The governors are slow to narrow, but the budget cannot wait.
  if (!FitsMemory(now, budgets)) {
    for (int i : free) {
      ParameterSnapshot& parameter = now.parameters[i];
      parameter.value = std::clamp(wanted.parameters[i].value, parameter.min,
                                   parameter.value);
    }
  }
  return now;
}

}  // namespace headrace::model
