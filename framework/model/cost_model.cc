#include "headrace/framework/model/cost_model.h"

#include <cmath>
#include <vector>

namespace headrace::model {
namespace {

double ValueOr(const Snapshot& snapshot, int parameter, double otherwise) {
  return parameter < 0
             ? otherwise
             : static_cast<double>(snapshot.parameters[parameter].value);
}

double Parallelism(const Snapshot& snapshot, const StageSnapshot& stage) {
  return ValueOr(snapshot, stage.parallelism, 1);
}

// In elements. See OrderedQueue::Options::buffer_size.
double Capacity(const Snapshot& snapshot, const StageSnapshot& stage) {
  if (stage.buffer_size < 0) {
    return 2 * Parallelism(snapshot, stage) * stage.run_size;
  }
  const ParameterSnapshot& size = snapshot.parameters[stage.buffer_size];
  return static_cast<double>(size.value) * (size.tunable ? stage.run_size : 1);
}

// The stage's own time per element, as its consumer sees it.
double OwnTime(const Snapshot& snapshot, const StageSnapshot& stage) {
  const double time = stage.cpu_nanos + stage.blocked_nanos;
  return stage.kind == Kind::kAsync ? time / Parallelism(snapshot, stage)
                                    : time;
}

}  // namespace

double ExpectedWait(double production, double interval, double capacity) {
  if (production <= 0) return 0;
  const double load = interval / production;
  if (std::abs(load - 1) < 1e-9) return production / (capacity + 1);
  if (load < 1)
    return production * (1 - load) / (1 - std::pow(load, capacity + 1));
  // The same in 1 / load, whose powers do not overflow.
  const double inverse = 1 / load;
  const double power = std::pow(inverse, capacity);
  return production * power * (1 - inverse) / (1 - power * inverse);
}

double ProcessingTime(const Snapshot& snapshot) {
  std::vector<double> per_output(snapshot.stages.size());
  double total = 0;
  for (size_t i = 0; i < snapshot.stages.size(); ++i) {
    const StageSnapshot& stage = snapshot.stages[i];
    per_output[i] =
        stage.consumer < 0 ? 1 : stage.ratio * per_output[stage.consumer];
    total += per_output[i] * stage.cpu_nanos;
  }
  return total;
}

double OutputTime(const Snapshot& snapshot) {
  const std::vector<StageSnapshot>& stages = snapshot.stages;
  // The time between requests flows from the consumer to the sources.
  std::vector<double> interval(stages.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    const int consumer = stages[i].consumer;
    if (consumer < 0 || stages[i].ratio <= 0) continue;
    interval[i] = (interval[consumer] + OwnTime(snapshot, stages[consumer])) /
                  stages[i].ratio;
  }
  // The time spent waiting flows back.
  std::vector<double> input_time(stages.size());
  double output_time = 0;
  for (size_t i = stages.size(); i-- > 0;) {
    const StageSnapshot& stage = stages[i];
    const double own = OwnTime(snapshot, stage);
    double wait = input_time[i];
    if (stage.kind == Kind::kAsyncInterleave)
      wait /= Parallelism(snapshot, stage);
    if (stage.kind != Kind::kSync) {
      wait = ExpectedWait(wait, interval[i] + own,
                          Capacity(snapshot, stage) / stage.run_size);
    }
    (stage.consumer < 0 ? output_time : input_time[stage.consumer]) +=
        stage.ratio * (own + wait);
  }
  return output_time;
}

double BufferedBytes(const Snapshot& snapshot) {
  double bytes = 0;
  for (const StageSnapshot& stage : snapshot.stages) {
    if (stage.kind != Kind::kSync)
      bytes += Capacity(snapshot, stage) * stage.bytes;
  }
  return bytes;
}

}  // namespace headrace::model
