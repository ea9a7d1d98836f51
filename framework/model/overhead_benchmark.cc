// What measuring and tuning cost. The counter `percent` is the share of one
// core that each takes in a pipeline of twelve busy stages, four of them
// queues.

#include "benchmark/benchmark.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"

namespace headrace::model {
namespace {

constexpr int kStages = 12;
constexpr int kQueues = 4;

struct Fixture {
  Fixture() : model({.budgets = {8, 0}}) {
    for (int i = 0; i < kStages; ++i) {
      last = &last->Input(0, "stage");
      last->calls().count.Add(100);
      if (i % (kStages / kQueues) != 0) continue;
      last->SetQueue(&last->AddParameter(kParallelism, -1, 1, 256), nullptr);
      last->work().count.Add(100);
      last->work().AddTime({.cpu = 100'000, .blocked = 1'000'000}, 100);
    }
    model.Start();
  }

  Model model;
  Node* last = &model.root();
};

void ReportShare(benchmark::State& state, double per_second) {
  state.counters["percent"] = benchmark::Counter(
      1 / (100 * per_second), benchmark::Counter::kIsIterationInvariantRate |
                                  benchmark::Counter::kInvert);
}

// Each stage times a call every 200 us.
void TimeACall(benchmark::State& state) {
  Fixture fixture;
  for (auto _ : state) {
    const Stopwatch stopwatch;
    fixture.last->calls().AddTime(stopwatch.Elapsed(), 3);
    fixture.last->calls().count.Add(3);
  }
  ReportShare(state, kStages * 5000);
}
BENCHMARK(TimeACall);

// Each queue records a read and a transform every 250 us.
void RecordARun(benchmark::State& state) {
  Fixture fixture;
  for (auto _ : state) {
    const Stopwatch stopwatch;
    fixture.model.memory().Charge(1000);
    fixture.last->work().AddTime(stopwatch.Elapsed(), 1);
    fixture.model.history().Add(History::Span{});
    fixture.model.memory().Charge(-1000);
  }
  ReportShare(state, kQueues * 2 * 4000);
}
BENCHMARK(RecordARun);

// The default has a round every 50 ms.
void TuneOnce(benchmark::State& state) {
  Fixture fixture;
  for (auto _ : state) fixture.model.MaybeTune(NowNanos() + 1'000'000'000);
  ReportShare(state, 20);
}
BENCHMARK(TuneOnce);

}  // namespace
}  // namespace headrace::model
