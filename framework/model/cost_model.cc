#include "headrace/framework/model/cost_model.h"

#include <algorithm>
#include <cmath>

namespace headrace::model {
namespace {

// A number and its derivative, which lets one formula give both.
struct Dual {
  Dual(double value = 0, double slope = 0)
      : value(value), slope(slope) {}  // NOLINT

  friend Dual operator+(Dual a, Dual b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend Dual operator-(Dual a, Dual b) {
    return {a.value - b.value, a.slope - b.slope};
  }
  friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(Dual a, Dual b) {
    const double quotient = a.value / b.value;
    return {quotient, (a.slope - quotient * b.slope) / b.value};
  }

  double value;
  double slope;
};

// Requires a positive base.
Dual Power(Dual base, Dual exponent) {
  const double power = std::pow(base.value, exponent.value);
  return {power, power * (exponent.slope * std::log(base.value) +
                          exponent.value * base.slope / base.value)};
}

Dual Wait(Dual production, Dual interval, Dual capacity) {
  if (production.value <= 0 || interval.value <= 0) return production;
  const Dual load = interval / production;
  if (std::abs(load.value - 1) < 1e-6) {
    // The first two terms of the series, since the formula tends to 0 / 0.
    return production / (capacity + 1) * (1 - capacity * (load - 1) / 2);
  }
  if (load.value < 1)
    return production * (1 - load) / (1 - Power(load, capacity + 1));
  // The same in 1 / load, whose powers do not overflow.
  const Dual inverse = 1 / load;
  const Dual power = Power(inverse, capacity);
  return production * power * (1 - inverse) / (1 - power * inverse);
}

// The parameters' values, as functions of the one numbered `variable`.
struct Point {
  Dual Of(int parameter) const {
    return parameter < 0 ? Dual(1)
                         : Dual(values[parameter], parameter == variable);
  }

  absl::Span<const double> values;
  int variable = -1;
};

// The most runs that one of the stage's queues normally holds.
Dual Capacity(const Snapshot& snapshot, const StageSnapshot& stage,
              const Point& at) {
  if (stage.buffer_size < 0) return 2 * at.Of(stage.parallelism);
  const bool counts_runs = snapshot.parameters[stage.buffer_size].tunable;
  return at.Of(stage.buffer_size) / (counts_runs ? 1 : stage.run_size);
}

Dual OutputTimeAt(const Snapshot& snapshot, const Point& at) {
  const std::vector<StageSnapshot>& stages = snapshot.stages;
  const auto own_time = [&](const StageSnapshot& stage) {
    if (!stage.is_async()) return Dual(stage.service_nanos());
    return stage.service_nanos() / (at.Of(stage.parallelism) * stage.copies);
  };
  // The time between requests flows from the consumer to the sources.
  std::vector<Dual> interval(stages.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    const int consumer = stages[i].consumer;
    if (consumer < 0 || stages[i].ratio <= 0) continue;
    interval[i] =
        (interval[consumer] + own_time(stages[consumer])) / stages[i].ratio;
  }
  // The time spent waiting flows back.
  std::vector<Dual> input_time(stages.size());
  Dual output_time;
  for (size_t i = stages.size(); i-- > 0;) {
    const StageSnapshot& stage = stages[i];
    const Dual own = own_time(stage);
    Dual wait = input_time[i];
    if (stage.kind == Kind::kAsyncInterleave)
      wait = wait / at.Of(stage.parallelism);
    if (stage.is_async()) {
      wait = Wait(wait / stage.copies, interval[i] + own,
                  Capacity(snapshot, stage, at));
    }
    Dual& total = stage.consumer < 0 ? output_time : input_time[stage.consumer];
    total = total + stage.ratio * (own + wait);
  }
  return output_time;
}

}  // namespace

double ExpectedWait(double production, double interval, double capacity) {
  return Wait(production, interval, capacity).value;
}

std::vector<double> PerOutput(const Snapshot& snapshot) {
  std::vector<double> per_output;
  for (const StageSnapshot& stage : snapshot.stages) {
    per_output.push_back(
        stage.consumer < 0 ? 1 : stage.ratio * per_output[stage.consumer]);
  }
  return per_output;
}

double ProcessingTime(const Snapshot& snapshot) {
  const std::vector<double> per_output = PerOutput(snapshot);
  double total = 0;
  for (size_t i = 0; i < per_output.size(); ++i)
    total += per_output[i] * snapshot.stages[i].cpu_nanos;
  return total;
}

std::vector<double> ParameterValues(const Snapshot& snapshot) {
  std::vector<double> values;
  for (const ParameterSnapshot& parameter : snapshot.parameters) {
    values.push_back(static_cast<double>(parameter.value));
  }
  return values;
}

double OutputTime(const Snapshot& snapshot) {
  return OutputTime(snapshot, ParameterValues(snapshot));
}

double OutputTime(const Snapshot& snapshot, absl::Span<const double> values) {
  return OutputTimeAt(snapshot, {values}).value;
}

std::vector<double> OutputTimeGradient(const Snapshot& snapshot,
                                       absl::Span<const double> values) {
  std::vector<double> gradient(values.size());
  for (int i = 0; i < std::ssize(values); ++i) {
    if (snapshot.parameters[i].tunable)
      gradient[i] = OutputTimeAt(snapshot, {values, i}).slope;
  }
  return gradient;
}

double BufferedBytes(const Snapshot& snapshot) {
  const std::vector<double> values = ParameterValues(snapshot);
  double bytes = 0;
  for (const StageSnapshot& stage : snapshot.stages) {
    if (!stage.is_async()) continue;
    // Runs beyond one for each thread are spare, and give way by themselves.
    const Dual runs = stage.buffer_size < 0
                          ? Point{values}.Of(stage.parallelism)
                          : Capacity(snapshot, stage, {values});
    bytes += runs.value * stage.run_size * stage.bytes * stage.copies;
  }
  return bytes;
}

double Section::Interval(const Snapshot& snapshot) const {
  return nanos / copies /
         (parallelism < 0 ? 1 : snapshot.parameters[parallelism].value);
}

std::vector<Section> Sections(const Snapshot& snapshot) {
  const std::vector<double> per_output = PerOutput(snapshot);
  std::vector<Section> sections(1);
  std::vector<double> largest(2 * per_output.size() + 1, -1);
  // For each stage, the section in which its inputs are called.
  std::vector<int> caller(per_output.size());
  for (int i = 0; i < std::ssize(per_output); ++i) {
    const StageSnapshot& stage = snapshot.stages[i];
    int own = caller[i] = stage.consumer < 0 ? 0 : caller[stage.consumer];
    if (stage.is_async()) {
      own = caller[i] = static_cast<int>(sections.size());
      sections.push_back({i, i, stage.parallelism, stage.copies});
      if (stage.kind != Kind::kAsyncInterleave) {
        caller[i] = static_cast<int>(sections.size());
        sections.push_back({i, i, -1, stage.copies});
      }
    }
    Section& section = sections[own];
    const double nanos = per_output[i] * stage.service_nanos();
    section.nanos += nanos;
    section.cpu_nanos += per_output[i] * stage.cpu_nanos;
    section.callback_nanos += per_output[i] * stage.callback_nanos;
    if (nanos > largest[own]) {
      largest[own] = nanos;
      section.costliest = i;
    }
  }
  return sections;
}

bool IsLockSaturated(const Snapshot& snapshot) {
  // In threads: those that run callbacks, and those that wait to.
  double running = 0;
  double waiting = 0;
  double longest_call = 0;
  for (const StageSnapshot& stage : snapshot.stages) {
    running += stage.rate * stage.callback_nanos / 1e9;
    waiting += stage.rate * stage.lock_nanos / 1e9;
    longest_call = std::max(longest_call, stage.callback_nanos);
  }
  // Code that releases the lock while it computes keeps more than one busy.
  if (running > 1.2) return false;
  // On a busy machine the lock's holder does not get a whole CPU, but threads
  // still queue for it behind long calls.
  return (running > 0.7 && waiting > 0.05) ||
         (running > 0.2 && waiting > 0.1 && longest_call > 1e6);
}

}  // namespace headrace::model
