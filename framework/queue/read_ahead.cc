#include "headrace/framework/queue/read_ahead.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/model/model.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

using Need = model::MemoryAccount::Need;

// About what it costs to wake another thread and have it deliver something, and
// to move one more element of a run to another core.
constexpr double kHandOverNanos = 10'000;
constexpr double kElementHandOverNanos = 120;
// A large one also misses that core's cache, and is freed far from where it was
// allocated.
constexpr double kByteHandOverNanos = 0.5;

// A run is long enough to make that small, and short enough to stay in a cache.
constexpr double kRunNanos = 25 * kHandOverNanos;
constexpr double kMaxRunBytes = 1 << 20;
constexpr int kMaxRunSize = 256;

// Beyond one run for each thread, a queue that sizes itself holds this much. It
// holds more only to keep its threads at work while one slow run is first.
constexpr int kSpareRunsPerThread = 4;
constexpr double kSpareBytes = 16 << 20;
constexpr int kOvertakingFactor = 16;
constexpr int kMaxOvertakingRuns = 8192;

// Going inline is decided on this much work. Samples miss costs that are rare,
// such as reads from a device, so it is decided anew after this long.
constexpr int kProbationRuns = 32;
constexpr int kProbationElements = 4096;
constexpr int64_t kInlineNanos = 500'000'000;

constexpr double kSlackWeight = 0.2;

void Blend(double& average, double sample) {
  average = average == 0 ? sample : 0.75 * average + 0.25 * sample;
}

}  // namespace

ReadAhead::ReadAhead(const Options& options)
    : options_(options),
      gauges_(options.node->queue()),
      memory_(options.node->model().memory()),
      fixed_(options.buffer_size != nullptr &&
             !options.buffer_size->tunable()) {
  if (options.legacy_min) legacy_.emplace(*options.legacy_min);
}

ReadAhead::~ReadAhead() {
  int64_t left = charged_;
  Recharge(left, 0);
  if (started_) gauges_.live.Add(-1);
}

int ReadAhead::parallelism() const {
  // No machine runs more threads than this to any purpose.
  constexpr int64_t kMost = 4096;
  return options_.parallelism == nullptr
             ? 1
             : static_cast<int>(std::min(options_.parallelism->value(), kMost));
}

int64_t ReadAhead::element_limit() const {
  return legacy_  ? legacy_->limit()
         : fixed_ ? options_.buffer_size->value()
                  : 0;
}

bool ReadAhead::IsFull(const Level& level) const {
  if (level.runs == 0) return false;
  if (const int64_t limit = element_limit(); limit > 0) {
    // The consumer may still hold all but one element of the run it took last.
    return level.elements + 2 * run_size_ - 1 > limit;
  }
  if (options_.buffer_size != nullptr)
    return level.runs >= options_.buffer_size->value();
  const int threads = options_.transforms ? parallelism() : 1;
  if (level.waiting_runs >= 2 * threads) return true;
  const bool overtakes = threads > 1 && !level.first_is_done;
  const int factor = overtakes ? kOvertakingFactor : 1;
  const int most = overtakes && options_.parallelism->tunable()
                       ? kMaxOvertakingRuns
                       : factor * kSpareRunsPerThread * threads;
  return level.runs >= most ||
         (level.runs >= threads &&
          (level.elements - threads) * bytes_ >= factor * kSpareBytes);
}

Need ReadAhead::NeedOf(const Level& level) const {
  return memory_.NeedOf(
      {.stage_bytes = options_.node->held_bytes().value() + NextRunBytes(),
       .allotted_bytes = options_.node->allotted_bytes(),
       .first_is_done = level.first_is_done,
       .has_run_for_each_thread =
           level.runs >= (options_.transforms ? parallelism() : 1)});
}

int64_t ReadAhead::NextRunBytes() const {
  const double bytes =
      bytes_ > 0 ? bytes_ : gauges_.bytes.load(std::memory_order_relaxed);
  return static_cast<int64_t>(bytes * run_size_);
}

bool ReadAhead::HasRoom(const Level& level, bool demanded) {
  if (is_inline()) return false;
  if (IsFull(level)) {
    if (full_since_ == 0) full_since_ = NowNanos();
    return false;
  }
  if (full_since_ > 0)
    gauges_.stalled.Add(NowNanos() - std::exchange(full_since_, 0));
  if (demanded || fixed_) return true;
  const int64_t bytes = NextRunBytes();
  // Under a budget that the user set, the first element is weighed before more
  // are read.
  if (bytes == 0) return options_.node->model().budgets().ram_bytes == 0;
  return memory_.CanAfford(bytes, NeedOf(level));
}

std::optional<int64_t> ReadAhead::Admit(const Level& level, bool demanded) {
  if (!std::exchange(started_, true)) gauges_.live.Add(1);
  const int64_t bytes = NextRunBytes();
  if (demanded || fixed_) {
    int64_t charged = 0;
    Recharge(charged, bytes);
  } else if (memory_.TryCharge(bytes, NeedOf(level))) {
    charged_ += bytes;
    options_.node->held_bytes().Add(bytes);
  } else {
    return std::nullopt;
  }
  return bytes;
}

void ReadAhead::Recharge(int64_t& charged, int64_t bytes) {
  const int64_t change = bytes - std::exchange(charged, bytes);
  charged_ += change;
  options_.node->held_bytes().Add(change);
  fixed_ ? memory_.ChargeFixed(change) : memory_.Charge(change);
}

bool ReadAhead::Extend(int64_t& charged, int64_t bytes) {
  Recharge(charged, bytes);
  return fixed_ || memory_.CanAfford(0, Need::kEssential);
}

double ReadAhead::InlineThreshold() const {
  if (options_.transforms) return kElementHandOverNanos;
  // A small buffer is handed over as often as it fills.
  if (const int64_t limit = element_limit(); limit > 0)
    return std::max(kElementHandOverNanos, kHandOverNanos / limit);
  if (options_.buffer_size == nullptr) return kElementHandOverNanos;
  // One that is tuned keeps no more from its thread than a buffer of two would.
  return std::clamp(kByteHandOverNanos * bytes_, kElementHandOverNanos,
                    kHandOverNanos / 2);
}

void ReadAhead::RecordRun(int size, double nanos, double bytes) {
  Blend(bytes_, bytes);
  Blend(nanos_, nanos / size);
  const double most_bytes = std::min(kMaxRunBytes, memory_.budget() / 64.0);
  double most = std::min({kRunNanos / nanos_, most_bytes / bytes_,
                          2.0 * run_size_, double{kMaxRunSize}});
  if (const int64_t limit = element_limit(); limit > 0)
    most = std::min(most, limit / 3.0);
  // A consumer may take the first part of a longer run while a worker has the
  // rest, and slack counts single elements.
  const bool singly = options_.serial || options_.slack_period > 0;
  run_size_ = singly ? 1 : std::max(1, static_cast<int>(most));
  gauges_.run_size.store(run_size_, std::memory_order_relaxed);
  gauges_.bytes.store(bytes_, std::memory_order_relaxed);

  if (options_.blocks || singly || is_inline()) return;
  probation_elements_ += size;
  probation_nanos_ += nanos;
  if (++probation_runs_ < kProbationRuns ||
      (element_limit() == 0 && probation_elements_ < kProbationElements))
    return;
  SetInline(probation_nanos_ < probation_elements_ * InlineThreshold()
                ? NowNanos()
                : 0);
}

void ReadAhead::RecordPending(int64_t bytes, int64_t nanos) {
  gauges_.pending.fetch_add(static_cast<double>(bytes) * nanos,
                            std::memory_order_relaxed);
}

void ReadAhead::SetInline(int64_t since) {
  inline_since_ = since;
  probation_elements_ = probation_nanos_ = probation_runs_ = slow_samples_ = 0;
  gauges_.is_inline.store(since > 0, std::memory_order_relaxed);
}

void ReadAhead::RecordInline(int64_t now, int64_t nanos) {
  slow_samples_ = nanos > 16 * InlineThreshold() ? slow_samples_ + 1 : 0;
  if (slow_samples_ == 3) run_size_ = 1;
  if (slow_samples_ == 3 || now - inline_since_ > kInlineNanos) SetInline(0);
}

void ReadAhead::RecordRequest(const Level& level, int finished) {
  gauges_.takes.Add(1);
  gauges_.buffered.Add(level.elements);
  if (finished < gauges_.low_water.load(std::memory_order_relaxed)) {
    gauges_.low_water.store(finished, std::memory_order_relaxed);
  }
  if (!legacy_) return;
  legacy_->Observe(
      finished == level.runs && IsFull(level), finished == 0,
      static_cast<int64_t>(memory_.allowance() / std::max(1.0, bytes_)));
  gauges_.legacy_limit.store(legacy_->limit(), std::memory_order_relaxed);
}

void ReadAhead::RecordResidence(int64_t position, int64_t nanos) {
  if ((position + 1) % options_.slack_period == 0)
    slack_nanos_ = kSlackWeight * slack_nanos_ + nanos;
}

int64_t ReadAhead::SlackBefore(int64_t position) const {
  const int64_t period = options_.slack_period;
  return period > 0 && position % period == 0
             ? static_cast<int64_t>(kSlackWeight * slack_nanos_)
             : 0;
}

}  // namespace headrace
