// MatchRate, the default solver.

#include <algorithm>
#include <cmath>
#include <utility>

#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/solvers.h"

namespace headrace::model {
namespace {

// A section that is on the CPU for this share of its time gains nothing from
// more threads than there are CPUs. A callback's waits for a CPU look like any
// other.
constexpr double kComputingShare = 0.98;
constexpr double kCallbackComputingShare = 0.8;
// While callbacks take less than this share of the CPU time, the permits of the
// other stages hold the whole pipeline near its budget.
constexpr double kMinorCallbackShare = 0.1;
// What the stages have pending gets at most this share of the memory, so that
// some is always left to move to the stage that lacks it.
constexpr double kPendingShare = 0.8;
// Memory that has come free widens a stage only by this factor or more.
constexpr double kWorthWidening = 1.1;
// A buffer grows if both of its sides lose this share of their time to it.
constexpr double kWorthBuffering = 0.02;

// Threads for a mean load of `busy`. Loads vary by about their square root, so
// a small one needs the larger margin.
double WithMargin(double busy) { return 1.15 * busy + 0.75 * std::sqrt(busy); }

// The bytes of one run in each of the stage's queues.
double RunBytes(const StageSnapshot& stage) {
  return stage.bytes * stage.run_size * stage.copies;
}

class RateMatcher {
 public:
  RateMatcher(Snapshot snapshot, const Budgets& budgets,
              double callback_margin = 1)
      : snapshot_(std::move(snapshot)),
        budgets_(budgets),
        sections_(Sections(snapshot_)),
        free_(FreeParameters(snapshot_)),
        cpu_interval_(ProcessingTime(snapshot_) / budgets.cpus) {
    const bool lock_saturated = IsLockSaturated(snapshot_);
    for (const Section& section : sections_) {
      most_.push_back(MostThreads(section, lock_saturated, callback_margin));
    }
  }

  Snapshot Solve(double headroom) && {
    const std::vector<double> present = ParameterValues(snapshot_);
    SizeBuffers();
    SetThreads(ShortestInterval() / headroom);
    // A buffer only smooths, so it gives way before threads do.
    while (!FitsMemory(snapshot_, budgets_) && HalveBuffers()) {
    }
    AllotMemory();
    if (!FitsMemory(snapshot_, budgets_)) NarrowToAllotments(present);
    return std::move(snapshot_);
  }

  double ShortestInterval() const {
    double interval = std::max(
        {1.0, cpu_interval_, snapshot_.consumer_nanos + sections_[0].nanos});
    for (size_t i = 0; i < sections_.size(); ++i) {
      interval = std::max(interval,
                          sections_[i].nanos / sections_[i].copies / most_[i]);
    }
    return interval;
  }

 private:
  bool IsFree(int parameter) const {
    return std::ranges::count(free_, parameter) > 0;
  }

  bool AreCallbacksMinor() const {
    double nanos = 0;
    for (const Section& section : sections_) nanos += section.callback_nanos;
    return nanos < kMinorCallbackShare * cpu_interval_ * budgets_.cpus;
  }

  double MostThreads(const Section& section, bool lock_saturated,
                     double callback_margin) const {
    if (section.parallelism < 0) return 1;
    const ParameterSnapshot& threads =
        snapshot_.parameters[section.parallelism];
    if (!IsFree(section.parallelism)) return threads.value;
    double most = threads.max;
    if (section.cpu_nanos >= (section.callback_nanos > 0
                                  ? kCallbackComputingShare
                                  : kComputingShare) *
                                 section.nanos) {
      most = std::min<double>(most, budgets_.cpus);
    }
    if (section.callback_nanos > 0) {
      if (!AreCallbacksMinor()) {
        most = std::min(most, std::ceil(callback_margin * section.nanos /
                                        section.copies / cpu_interval_));
      }
      if (lock_saturated) most = std::min<double>(most, threads.value);
    }
    return std::max<double>(most, threads.min);
  }

  void SetThreads(double interval) {
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section& section = sections_[i];
      if (!IsFree(section.parallelism)) continue;
      ParameterSnapshot& threads = snapshot_.parameters[section.parallelism];
      const double wanted =
          WithMargin(section.nanos / section.copies / interval);
      threads.value = std::llround(
          std::clamp<double>(std::ceil(wanted), threads.min, most_[i]));
    }
  }

  // Whether the stage's memory follows from a width that may be changed.
  bool IsSizedByWidth(const StageSnapshot& stage) const {
    return stage.is_async() && stage.bytes > 0 && stage.buffer_size < 0 &&
           IsFree(stage.parallelism);
  }

  // A stage that keeps its order needs memory for all that it finishes behind a
  // slow element, which mean costs do not show. So each gets what it has had
  // pending, and a margin. A stage that memory holds back has all of its
  // allotment pending, and so gains in each round what the others leave unused.
  void AllotMemory() {
    struct Claim {
      StageSnapshot& stage;
      double pending;  // Beyond the bytes of its least width.
      double weight;
    };
    std::vector<Claim> claims;
    double room = budgets_.ram_bytes - BufferedBytes(snapshot_);
    double all_pending = 0;
    double all_weights = 0;
    for (StageSnapshot& stage : snapshot_.stages) {
      stage.allotted_bytes =
          IsFree(stage.buffer_size)
              ? snapshot_.parameters[stage.buffer_size].value * RunBytes(stage)
              : 0;
      if (!IsSizedByWidth(stage)) continue;
      const ParameterSnapshot& threads =
          snapshot_.parameters[stage.parallelism];
      const double least = threads.min * RunBytes(stage);
      const double wanted = threads.value * RunBytes(stage);
      const double pending = std::max(
          least, stage.pending_bytes > 0 ? stage.pending_bytes : wanted);
      stage.allotted_bytes = least;
      room += wanted - least;
      // The root gives a wide margin where that costs little.
      claims.push_back({stage, pending - least, std::cbrt(pending)});
      all_pending += claims.back().pending;
      all_weights += claims.back().weight;
    }
    if (room <= 0) return;
    const double granted =
        all_pending > 0 ? std::min(1.0, kPendingShare * room / all_pending) : 0;
    const double margins = room - granted * all_pending;
    for (const Claim& claim : claims) {
      claim.stage.allotted_bytes +=
          granted * claim.pending + margins * claim.weight / all_weights;
    }
  }

  void NarrowToAllotments(const std::vector<double>& present) {
    for (const StageSnapshot& stage : snapshot_.stages) {
      if (!IsSizedByWidth(stage)) continue;
      ParameterSnapshot& threads = snapshot_.parameters[stage.parallelism];
      double most = std::floor(stage.allotted_bytes / RunBytes(stage));
      if (most < kWorthWidening * present[stage.parallelism])
        most = std::min(most, present[stage.parallelism]);
      if (most < threads.value)
        threads.value = std::max(threads.min, static_cast<int64_t>(most));
    }
  }

  // Whether a buffer helps depends on bursts, which means do not show. So this
  // goes by what has happened at its present size.
  void SizeBuffers() {
    for (const StageSnapshot& stage : snapshot_.stages) {
      if (!IsFree(stage.buffer_size)) continue;
      ParameterSnapshot& size = snapshot_.parameters[stage.buffer_size];
      if (std::min(stage.starved, stage.stalled) > kWorthBuffering) {
        size.value += std::min(size.value, size.max - size.value);
      } else if (2 * stage.low_water >= size.value + 1) {
        size.value = std::max(size.min, (size.value + 1) / 2);
      }
    }
  }

  bool HalveBuffers() {
    bool changed = false;
    for (const StageSnapshot& stage : snapshot_.stages) {
      if (!IsFree(stage.buffer_size)) continue;
      ParameterSnapshot& size = snapshot_.parameters[stage.buffer_size];
      changed |= size.value > size.min;
      size.value = std::max(size.min, size.value / 2);
    }
    return changed;
  }

  Snapshot snapshot_;
  const Budgets budgets_;
  const std::vector<Section> sections_;
  const std::vector<int> free_;
  const double cpu_interval_;
  std::vector<double> most_;  // For each section.
};

}  // namespace

Snapshot MatchRate(Snapshot snapshot, const Budgets& budgets) {
  return MatchRate(std::move(snapshot), budgets, 1, 1);
}

Snapshot MatchRate(Snapshot snapshot, const Budgets& budgets, double headroom,
                   double callback_margin) {
  return RateMatcher(std::move(snapshot), budgets, callback_margin)
      .Solve(headroom);
}

double AttainableInterval(const Snapshot& snapshot, const Budgets& budgets) {
  return RateMatcher(snapshot, budgets).ShortestInterval();
}

}  // namespace headrace::model
