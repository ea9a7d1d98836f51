#include "headrace/framework/queue/read_ahead.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

// About what it costs to move one more element of a parcel to another core.
constexpr double kElementHandOverNanos = 120;
// A large one also misses that core's cache, and is freed far from where it was
// allocated.
constexpr double kByteHandOverNanos = 0.5;

// Beyond one parcel for each thread, a queue that sizes itself holds this much.
// It holds more only to keep its threads at work while one slow parcel is
// first.
constexpr int kSpareParcelsPerThread = 4;
constexpr double kSpareBytes = 16 << 20;
constexpr int kOvertakingFactor = 16;
constexpr int kMaxOvertakingParcels = 8192;

// Going inline is decided on this many, unless the buffer has a size.
constexpr int kProbationElements = 4096;

}  // namespace

ReadAhead::ReadAhead(const Options& options)
    : options_(options),
      gauges_(options.node->queue()),
      memory_(*options.node, is_fixed()) {
  if (options.legacy_min) legacy_.emplace(*options.legacy_min);
}

ReadAhead::~ReadAhead() {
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
  return legacy_      ? legacy_->limit()
         : is_fixed() ? options_.buffer_size->value()
                      : 0;
}

bool ReadAhead::IsFull(const QueueLevel& level) const {
  if (level.parcels == 0) return false;
  if (const int64_t limit = element_limit(); limit > 0) {
    // The consumer may still hold all but one element of its last parcel.
    return level.elements + 2 * parcel_size() - 1 > limit;
  }
  if (options_.buffer_size != nullptr) {
    return level.parcels >= options_.buffer_size->value();
  }
  const int width = threads();
  if (level.waiting >= 2 * width) return true;
  const bool overtakes = width > 1 && !level.first_is_done;
  const int factor = overtakes ? kOvertakingFactor : 1;
  const int most = overtakes && options_.parallelism->tunable()
                       ? kMaxOvertakingParcels
                       : factor * kSpareParcelsPerThread * width;
  return level.parcels >= most ||
         (level.parcels >= width &&
          (level.elements - width) * sizer_.bytes() >= factor * kSpareBytes);
}

MemoryShare::Urgency ReadAhead::UrgencyOf(const QueueLevel& level,
                                          bool demanded) const {
  return {demanded, level.first_is_done, level.parcels >= threads()};
}

int64_t ReadAhead::NextParcelBytes() const {
  const double bytes = sizer_.bytes() > 0
                           ? sizer_.bytes()
                           : gauges_.bytes.load(std::memory_order_relaxed);
  return static_cast<int64_t>(bytes * parcel_size());
}

bool ReadAhead::HasRoom(const QueueLevel& level, bool demanded) {
  if (judge_.is_inline()) return false;
  if (IsFull(level)) {
    if (full_since_ == 0) full_since_ = NowNanos();
    return false;
  }
  if (full_since_ > 0) {
    gauges_.stalled.Add(NowNanos() - std::exchange(full_since_, 0));
  }
  return memory_.Allows(NextParcelBytes(), UrgencyOf(level, demanded));
}

std::optional<int64_t> ReadAhead::Admit(const QueueLevel& level,
                                        bool demanded) {
  if (!std::exchange(started_, true)) gauges_.live.Add(1);
  const int64_t bytes = NextParcelBytes();
  if (!memory_.Admit(bytes, UrgencyOf(level, demanded))) return std::nullopt;
  return bytes;
}

double ReadAhead::InlineThreshold() const {
  if (options_.transforms) return kElementHandOverNanos;
  // A small buffer is handed over as often as it fills.
  if (const int64_t limit = element_limit(); limit > 0) {
    return std::max(kElementHandOverNanos, kHandOverNanos / limit);
  }
  if (options_.buffer_size == nullptr) return kElementHandOverNanos;
  // One that is tuned keeps no more from its thread than a buffer of two would.
  return std::clamp(kByteHandOverNanos * sizer_.bytes(), kElementHandOverNanos,
                    kHandOverNanos / 2);
}

void ReadAhead::RecordParcel(int size, double nanos, double bytes, int most) {
  const int64_t limit = element_limit();
  sizer_.Record(size, nanos, bytes,
                options_.singly ? 1
                : limit > 0     ? std::min<double>(most, limit / 3.0)
                                : most,
                memory_.account().budget());
  gauges_.run_size.store(parcel_size(), std::memory_order_relaxed);
  gauges_.bytes.store(sizer_.bytes(), std::memory_order_relaxed);
  if (!options_.may_be_inline || options_.singly) return;
  judge_.RecordParcel(size, nanos, InlineThreshold(),
                      limit > 0 ? 0 : kProbationElements, NowNanos());
  gauges_.is_inline.store(judge_.is_inline(), std::memory_order_relaxed);
}

void ReadAhead::RecordPending(int64_t bytes, int64_t nanos) {
  gauges_.pending.fetch_add(static_cast<double>(bytes) * nanos,
                            std::memory_order_relaxed);
}

void ReadAhead::RecordInline(int64_t now, int64_t nanos) {
  if (judge_.RecordInline(nanos, InlineThreshold(), now)) sizer_.Reset();
  if (judge_.is_inline()) return;
  gauges_.is_inline.store(false, std::memory_order_relaxed);
}

void ReadAhead::RecordRequest(const QueueLevel& level) {
  gauges_.takes.Add(1);
  gauges_.buffered.Add(level.elements);
  if (level.finished < gauges_.low_water.load(std::memory_order_relaxed)) {
    gauges_.low_water.store(level.finished, std::memory_order_relaxed);
  }
  if (!legacy_) return;
  legacy_->Observe(level.finished == level.parcels && IsFull(level),
                   level.finished == 0,
                   static_cast<int64_t>(memory_.account().allowance() /
                                        std::max(1.0, sizer_.bytes())));
  gauges_.legacy_limit.store(legacy_->limit(), std::memory_order_relaxed);
}

}  // namespace headrace
