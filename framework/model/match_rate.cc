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
// Where memory is short, this share of it is for the headroom of small
// elements.
constexpr double kHeadroomShare = 0.03;
// Headroom takes no more than this share otherwise, since other queues need
// room to work on past a slow element.
constexpr double kPlannedShare = 0.85;
constexpr double kMaxSpeedUp = 1.5;
// A buffer grows if both of its sides lose this share of their time to it.
constexpr double kWorthBuffering = 0.02;

// Threads for a mean load of `busy`. Loads vary by about their square root, so
// a small one needs the larger margin.
double WithMargin(double busy) { return 1.15 * busy + 0.75 * std::sqrt(busy); }

class RateMatcher {
 public:
  RateMatcher(Snapshot snapshot, const Budgets& budgets)
      : snapshot_(std::move(snapshot)),
        budgets_(budgets),
        sections_(Sections(snapshot_)),
        free_(FreeParameters(snapshot_)),
        cpu_interval_(ProcessingTime(snapshot_) / budgets.cpus) {
    const bool lock_saturated = IsLockSaturated(snapshot_);
    for (const Section& section : sections_) {
      most_.push_back(MostThreads(section, lock_saturated));
    }
  }

  Snapshot Solve(double headroom) && {
    const double shortest = ShortestInterval();
    SizeBuffers();
    SetThreads(shortest / headroom);
    // A buffer only smooths, so it gives way before threads do.
    while (!FitsMemory(snapshot_, budgets_) && HalveBuffers()) {
    }
    const double budget = std::max<double>(0, budgets_.ram_bytes);
    const double plannable = free_.size() > 1 ? kPlannedShare * budget : budget;
    if (free_.empty() || BufferedBytes(snapshot_) <= plannable)
      return std::move(snapshot_);
    const std::vector<ParameterSnapshot> wanted = snapshot_.parameters;
    const double room = (1 - kHeadroomShare) * budget;
    // Threads for far more than the measured rate would only take the memory
    // that the stage which limits it needs.
    const double rate = snapshot_.stages[0].rate;
    for (double interval =
             std::max(shortest, rate > 0 ? 1e9 / (kMaxSpeedUp * rate) : 0);
         SetThreads(interval) && BufferedBytes(snapshot_) > room;)
      interval *= 1.02;
    const double planned = BufferedBytes(snapshot_);
    ShareOutMemory(wanted, std::max(plannable - planned,
                                    std::clamp(budget - planned, 0.0,
                                               kHeadroomShare * budget)));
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

  double MostThreads(const Section& section, bool lock_saturated) const {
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
      // No permit holds callbacks to the budget, so they get no margin over it.
      most = std::min(
          most, std::ceil(section.nanos / section.copies / cpu_interval_));
      if (lock_saturated) most = std::min<double>(most, threads.value);
    }
    return std::max<double>(most, threads.min);
  }

  // Returns whether any could still be lowered.
  bool SetThreads(double interval) {
    bool above_least = false;
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section& section = sections_[i];
      if (!IsFree(section.parallelism)) continue;
      ParameterSnapshot& threads = snapshot_.parameters[section.parallelism];
      const double wanted =
          WithMargin(section.nanos / section.copies / interval);
      threads.value = std::llround(
          std::clamp<double>(std::ceil(wanted), threads.min, most_[i]));
      above_least |= threads.value > threads.min;
    }
    return above_least;
  }

  // Raises the threads towards `wanted`, with an equal part of the memory that
  // is
  // left for each stage. What a stage of small elements does not use goes on.
  void ShareOutMemory(const std::vector<ParameterSnapshot>& wanted,
                      double left) {
    std::vector<std::pair<double, int>> by_need;
    const auto thread_bytes = [&](int i) {
      const StageSnapshot& stage = snapshot_.stages[wanted[i].stage];
      return std::max(1.0, stage.bytes * stage.run_size * stage.copies);
    };
    for (int i : free_)
      by_need.emplace_back(
          (wanted[i].value - snapshot_.parameters[i].value) * thread_bytes(i),
          i);
    std::ranges::sort(by_need);
    for (size_t sharers = by_need.size(); const auto& [need, i] : by_need) {
      const double threads =
          std::floor(std::min(need, left / sharers--) / thread_bytes(i));
      snapshot_.parameters[i].value += static_cast<int64_t>(threads);
      left -= threads * thread_bytes(i);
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
  return MatchRate(std::move(snapshot), budgets, 1);
}

Snapshot MatchRate(Snapshot snapshot, const Budgets& budgets, double headroom) {
  return RateMatcher(std::move(snapshot), budgets).Solve(headroom);
}

double AttainableInterval(const Snapshot& snapshot, const Budgets& budgets) {
  return RateMatcher(snapshot, budgets).ShortestInterval();
}

}  // namespace headrace::model
