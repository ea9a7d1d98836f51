#include "headrace/tests/simulation/simulator.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <numbers>
#include <queue>
#include <utility>

#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/model/tuner.h"
#include "headrace/framework/random.h"

namespace headrace::simulation {
namespace {

// These follow framework/queue/read_ahead.cc and
// kernels/data/function_stage.cc.
constexpr int kSpareRunsPerThread = 4;
constexpr int kMaxOvertakingRuns = 8192;
constexpr int64_t kMaxWaitingCalls = 256;

class Simulation {
 public:
  Simulation(const Scenario& scenario, std::vector<int64_t> widths,
             std::optional<model::Algorithm> algorithm)
      : scenario_(scenario),
        queues_(scenario.stages.size()),
        free_cpus_(scenario.budgets.cpus),
        memory_(scenario.budgets.ram_bytes) {
    outcome_.widths = std::move(widths);
    if (algorithm) {
      tuner_.emplace(*algorithm);
      events_.push({static_cast<double>(tuner_->period_nanos()), kTune});
    }
  }

  Outcome Run() {
    const int64_t end =
        scenario_.warm_up_elements + scenario_.measured_elements;
    for (Advance(); delivered_ < end; Advance()) {
      const Event event = events_.top();
      events_.pop();
      now_ = event.time;
      Handle(event);
    }
    outcome_.rate =
        scenario_.measured_elements / std::max(1.0, now_ - warm_at_) * 1e9;
    return outcome_;
  }

 private:
  enum Type { kWaited, kComputed, kConsumed, kTune };
  struct Event {
    bool operator>(const Event& other) const { return time > other.time; }

    double time;
    Type type;
    int stage = 0;
    int64_t element = 0;
  };
  struct Call {
    double began;
    double waited = 0;
    bool done = false;
  };
  struct Queue {
    std::deque<Call> calls;  // From element `first` on.
    int64_t first = 0;
    size_t deliverable = 0;  // The first calls, which are all done.
    int64_t allotted_bytes = 0;
    int running = 0;
    int at_store = 0;
    std::deque<int64_t> for_store;
    std::deque<int64_t> for_cpu;
    model::Totals totals;
  };

  // The same for an element whatever the widths, so that runs compare closely.
  double Draw(double mean, int stage, int64_t element, int which) const {
    const double sigma = scenario_.stages[stage].spread;
    RandomStream stream(
        MixKeys(MixKeys(scenario_.seed, 2 * stage + which), element));
    const double radius = std::sqrt(-2 * std::log(1 - stream.NextDouble()));
    const double normal =
        radius * std::cos(2 * std::numbers::pi * stream.NextDouble());
    return mean * std::exp(sigma * normal - sigma * sigma / 2);
  }

  Call& CallOf(int stage, int64_t element) {
    return queues_[stage].calls[element - queues_[stage].first];
  }
  bool HasResult(int stage) const {
    return stage < 0 ||
           (!queues_[stage].calls.empty() && queues_[stage].calls.front().done);
  }
  void Take(int stage) {
    if (stage < 0) return;
    queues_[stage].calls.pop_front();
    ++queues_[stage].first;
    --queues_[stage].deliverable;
    memory_.Charge(-BytesOf(stage));
  }
  int64_t BytesOf(int stage) const {
    return static_cast<int64_t>(scenario_.stages[stage].bytes);
  }

  bool MayStart(int stage) const {
    const Queue& queue = queues_[stage];
    const int64_t width = outcome_.widths[stage];
    const int64_t held = std::ssize(queue.calls);
    const int64_t most = HasResult(stage) || width == 1
                             ? kSpareRunsPerThread * width
                             : kMaxOvertakingRuns;
    if (queue.running >= width || !HasResult(stage - 1) || held >= most)
      return false;
    const model::MemoryAccount::Need need =
        memory_.NeedOf({.stage_bytes = (held + 1) * BytesOf(stage),
                        .allotted_bytes = queue.allotted_bytes,
                        .first_is_done = HasResult(stage),
                        .has_run_for_each_thread = held >= width});
    return held == 0 || memory_.CanAfford(BytesOf(stage), need);
  }

  // Starts whatever can start, later stages first.
  void Advance() {
    const int last = static_cast<int>(queues_.size()) - 1;
    if (waiting_since_ >= 0 && HasResult(last)) {
      Take(last);
      waited_ += now_ - std::exchange(waiting_since_, -1);
      if (++delivered_ <= scenario_.warm_up_elements) warm_at_ = now_;
      events_.push({now_ + scenario_.consumer_nanos, kConsumed});
    }
    for (int s = last; s >= 0; --s) {
      Queue& queue = queues_[s];
      const Stage& stage = scenario_.stages[s];
      while (MayStart(s)) {
        Take(s - 1);
        (stage.wait_nanos > 0 ? queue.for_store : queue.for_cpu)
            .push_back(queue.first + queue.calls.size());
        queue.calls.push_back({now_});
        ++queue.running;
        memory_.Charge(BytesOf(s));
      }
      for (;
           !queue.for_store.empty() &&
           (stage.store_capacity == 0 || queue.at_store < stage.store_capacity);
           queue.for_store.pop_front(), ++queue.at_store) {
        const int64_t element = queue.for_store.front();
        events_.push({now_ + Draw(stage.wait_nanos, s, element, 0), kWaited, s,
                      element});
      }
      for (; !queue.for_cpu.empty() && free_cpus_ > 0;
           queue.for_cpu.pop_front(), --free_cpus_) {
        const int64_t element = queue.for_cpu.front();
        events_.push({now_ + Draw(stage.cpu_nanos, s, element, 1), kComputed, s,
                      element});
      }
    }
    outcome_.busy_cpus =
        std::max(outcome_.busy_cpus, scenario_.budgets.cpus - free_cpus_);
  }

  void Handle(const Event& event) {
    if (event.type == kTune) return Tune();
    if (event.type == kConsumed) {
      waiting_since_ = now_;
      return;
    }
    Queue& queue = queues_[event.stage];
    Call& call = CallOf(event.stage, event.element);
    if (event.type == kWaited) {
      call.waited = now_ - call.began;
      --queue.at_store;
      queue.for_cpu.push_back(event.element);
      return;
    }
    call.done = true;
    while (queue.deliverable < queue.calls.size() &&
           queue.calls[queue.deliverable].done) {
      queue.totals.pending += BytesOf(event.stage) *
                              (now_ - queue.calls[queue.deliverable++].began);
    }
    --queue.running;
    ++free_cpus_;
    queue.totals.elements += 1;
    queue.totals.blocked += call.waited;
    queue.totals.cpu += Draw(scenario_.stages[event.stage].cpu_nanos,
                             event.stage, event.element, 1);
  }

  void Tune() {
    model::Reading reading = {
        .nanos = now_,
        .delivered = delivered_,
        .request_nanos =
            waited_ + (waiting_since_ < 0 ? 0 : now_ - waiting_since_)};
    const int count = static_cast<int>(queues_.size());
    for (int i = 0; i < count; ++i) {
      const int s = count - 1 - i;
      const Stage& stage = scenario_.stages[s];
      reading.layout.stages.push_back({.kind = model::Kind::kAsyncKnownRatio,
                                       .consumer = i - 1,
                                       .parallelism = i,
                                       .bytes = stage.bytes});
      reading.layout.parameters.push_back({"parallelism", outcome_.widths[s], 1,
                                           MaxWidth(scenario_, stage), true,
                                           i});
      reading.totals.push_back(queues_[s].totals);
      reading.totals.back().nanos = now_;
    }
    const model::Snapshot tuned = tuner_->Step(reading, scenario_.budgets);
    double bytes = 0;
    for (int s = 0; s < count; ++s) {
      const int64_t width = tuned.parameters[count - 1 - s].value;
      outcome_.late_changes += delivered_ > scenario_.warm_up_elements &&
                               width != outcome_.widths[s];
      outcome_.late_narrowings +=
          delivered_ > scenario_.warm_up_elements && width < outcome_.widths[s];
      outcome_.widths[s] = width;
      queues_[s].allotted_bytes =
          std::llround(tuned.stages[count - 1 - s].allotted_bytes);
      outcome_.oversubscribed |=
          scenario_.stages[s].wait_nanos == 0 && width > scenario_.budgets.cpus;
      // A stage keeps its first width until it has been measured.
      if (queues_[s].totals.elements > 0)
        bytes += width * scenario_.stages[s].bytes;
    }
    outcome_.planned_bytes = std::max(outcome_.planned_bytes, bytes);
    events_.push({now_ + tuner_->period_nanos(), kTune});
  }

  const Scenario& scenario_;
  std::vector<Queue> queues_;
  int free_cpus_;
  model::MemoryAccount memory_;
  std::optional<model::Tuner> tuner_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  double now_ = 0;
  double waiting_since_ = 0;  // Below 0 while the consumer is busy.
  double waited_ = 0;
  double delivered_ = 0;
  double warm_at_ = 0;
  Outcome outcome_;
};

double Between(RandomStream& random, double low, double high) {
  return low * std::pow(high / low, random.NextDouble());
}

}  // namespace

int64_t MaxWidth(const Scenario& scenario, const Stage& stage) {
  return stage.wait_nanos > 0 ? kMaxWaitingCalls : scenario.budgets.cpus;
}

Outcome RunTuned(const Scenario& scenario, model::Algorithm algorithm) {
  const std::vector<int64_t> first(scenario.stages.size(),
                                   scenario.budgets.cpus);
  return Simulation(scenario, first, algorithm).Run();
}

Outcome RunFixed(const Scenario& scenario, std::vector<int64_t> widths) {
  return Simulation(scenario, std::move(widths), std::nullopt).Run();
}

Outcome BestFixed(const Scenario& scenario) {
  // The widths for one rate, scaled up and down; then each stage by itself.
  const auto fit = [&](std::vector<double> wanted) {
    double bytes = 0;
    for (size_t s = 0; s < wanted.size(); ++s) {
      wanted[s] = std::clamp<double>(wanted[s], 1,
                                     MaxWidth(scenario, scenario.stages[s]));
      bytes += wanted[s] * scenario.stages[s].bytes;
    }
    const double scale = std::min(1.0, scenario.budgets.ram_bytes / bytes);
    std::vector<int64_t> widths;
    for (double width : wanted)
      widths.push_back(std::max<int64_t>(1, width * scale));
    return widths;
  };
  Outcome best;
  const auto attempt = [&](const std::vector<double>& wanted) {
    const std::vector<int64_t> widths = fit(wanted);
    if (widths == best.widths) return;
    Outcome outcome = RunFixed(scenario, widths);
    if (outcome.rate > best.rate) best = std::move(outcome);
  };
  double cpu = 0;
  for (const Stage& stage : scenario.stages) cpu += stage.cpu_nanos;
  for (double scale : {0.25, 0.5, 1.0, 2.0, 1000.0}) {
    std::vector<double> wanted;
    for (const Stage& stage : scenario.stages) {
      wanted.push_back(std::ceil(scale * scenario.budgets.cpus *
                                 (stage.cpu_nanos + stage.wait_nanos) / cpu));
    }
    attempt(wanted);
  }
  for (size_t s = 0; s < best.widths.size(); ++s) {
    for (double factor : {0.6, 1.6}) {
      std::vector<double> wanted(best.widths.begin(), best.widths.end());
      wanted[s] = std::ceil(wanted[s] * factor);
      attempt(wanted);
    }
  }
  return best;
}

void SetDurations(Scenario& scenario, double warm_up_seconds,
                  double measured_seconds) {
  double cpu = 0;
  double interval = scenario.consumer_nanos;
  for (const Stage& stage : scenario.stages) {
    cpu += stage.cpu_nanos;
    interval = std::max(interval, (stage.cpu_nanos + stage.wait_nanos) /
                                      MaxWidth(scenario, stage));
    if (stage.store_capacity > 0)
      interval = std::max(interval, stage.wait_nanos / stage.store_capacity);
  }
  const double rate = 1e9 / std::max(interval, cpu / scenario.budgets.cpus);
  scenario.warm_up_elements = static_cast<int64_t>(rate * warm_up_seconds);
  scenario.measured_elements =
      1 + static_cast<int64_t>(rate * measured_seconds);
}

Scenario RandomScenario(uint64_t seed) {
  RandomStream random(MixKeys(seed, 0));
  Scenario scenario = {.budgets = {8 << random.NextBelow(6), int64_t{1} << 40},
                       .seed = seed};
  // All the CPUs together would take this long for an element.
  const double interval = Between(random, 2e5, 1e6);
  const int count = 1 + static_cast<int>(random.NextBelow(4));
  double shares = 0;
  for (int i = 0; i < count; ++i) {
    Stage stage = {.cpu_nanos = Between(random, 1, 30),
                   .spread = 0.5 * random.NextBelow(4),
                   .bytes = Between(random, 1e3, 1e7)};
    if (random.NextBelow(3) == 0) {
      stage.wait_nanos = Between(random, 1e6, 1e8);
      if (random.NextBelow(3) == 0)
        stage.store_capacity = static_cast<int>(Between(random, 8, 128));
    }
    shares += stage.cpu_nanos;
    scenario.stages.push_back(stage);
  }
  double needed_bytes = 0;
  double least_bytes = 0;
  for (Stage& stage : scenario.stages) {
    stage.cpu_nanos *= interval * scenario.budgets.cpus / shares;
    needed_bytes +=
        stage.bytes * (stage.cpu_nanos + stage.wait_nanos) / interval;
    least_bytes += stage.bytes;
  }
  if (random.NextBelow(4) == 0)
    scenario.consumer_nanos = interval * Between(random, 0.5, 8);
  if (random.NextBelow(4) == 0) {
    scenario.budgets.ram_bytes = static_cast<int64_t>(
        4 * least_bytes + needed_bytes * Between(random, 0.3, 10));
  }
  // No warm-up: the time that the tuner takes to settle counts against it.
  SetDurations(scenario, 0, 20);
  return scenario;
}

}  // namespace headrace::simulation
