#include "headrace/framework/model/solvers.h"

#include <cmath>
#include <fstream>
#include <sstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/legacy_prefetch_tuner.h"
#include "headrace/framework/model/reading.h"
#include "headrace/framework/model/snapshot_proto.h"
#include "headrace/framework/random.h"

namespace headrace::model {
namespace {

using ::testing::ElementsAre;

constexpr Algorithm kAlgorithms[] = {
    Algorithm::kDefault, Algorithm::kHillClimb, Algorithm::kGradientDescent,
    Algorithm::kMaxParallelism, Algorithm::kStageBased};
constexpr int64_t kPlenty = int64_t{1} << 40;

// Adds a stage before the last that was added. With `most` it is a parallel
// map.
StageSnapshot& Add(Snapshot& snapshot, double cpu, double blocked = 0,
                   int64_t most = 0) {
  const int index = static_cast<int>(snapshot.stages.size());
  StageSnapshot& stage =
      snapshot.stages.emplace_back(StageSnapshot{.kind = Kind::kKnownRatio,
                                                 .consumer = index - 1,
                                                 .elements = 100,
                                                 .cpu_nanos = cpu,
                                                 .blocked_nanos = blocked});
  if (most == 0) return stage;
  stage.kind = Kind::kAsyncKnownRatio;
  stage.bytes = 1000;
  stage.parallelism = static_cast<int>(snapshot.parameters.size());
  snapshot.parameters.push_back({"parallelism", 1, 1, most, true, index});
  return stage;
}

void AddPrefetch(Snapshot& snapshot, int64_t size) {
  StageSnapshot& stage = Add(snapshot, 0, 0, 64);
  stage.buffer_size = std::exchange(stage.parallelism, -1);
  snapshot.parameters.back().value = size;
}

Snapshot RandomSnapshot(uint64_t seed) {
  RandomStream random(seed);
  Snapshot snapshot;
  for (int i = 0; i < 6; ++i) {
    const uint64_t kind = random.NextBelow(4);
    if (kind == 0) AddPrefetch(snapshot, 1);
    if (kind > 0)
      Add(snapshot, 1e5 * random.NextDouble(), kind == 1 ? 1e6 : 0,
          kind == 3 ? 0 : 32);
    StageSnapshot& stage = snapshot.stages.back();
    if (kind == 2 && random.NextBelow(2) == 0)
      stage.kind = Kind::kAsyncInterleave;
    if (i > 0) stage.consumer = static_cast<int>(random.NextBelow(i));
    if (i > 0) stage.ratio = 0.2 + 4 * random.NextDouble();
  }
  return snapshot;
}

TEST(CostModel, WaitsAsAFiniteQueueDoes) {
  EXPECT_DOUBLE_EQ(ExpectedWait(2, 1, 1), 4.0 / 3);
  EXPECT_DOUBLE_EQ(ExpectedWait(1, 1, 3), 1.0 / 4);
  EXPECT_DOUBLE_EQ(ExpectedWait(1, 2, 2), 1.0 / 7);
  EXPECT_EQ(ExpectedWait(0, 5, 2), 0);
  EXPECT_EQ(ExpectedWait(5, 0, 2), 5);
  EXPECT_EQ(ExpectedWait(1, 1e9, 1e6), 0);
}

TEST(CostModel, ScalesByRatios) {
  Snapshot snapshot;
  Add(snapshot, 10);
  Add(snapshot, 100, 50, 8).ratio = 4;
  Add(snapshot, 1).ratio = 2;
  EXPECT_DOUBLE_EQ(ProcessingTime(snapshot), 10 + 400 + 8);
  snapshot.parameters[0].value = 3;
  EXPECT_DOUBLE_EQ(OutputTime(snapshot),
                   10 + 4 * (50 + ExpectedWait(2, 52.5, 6)));
  EXPECT_DOUBLE_EQ(BufferedBytes(snapshot), 3000);
}

TEST(CostModel, GradientsMatchFiniteDifferences) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const Snapshot snapshot = RandomSnapshot(seed);
    RandomStream random(seed + 1000);
    std::vector<double> values;
    while (values.size() < snapshot.parameters.size())
      values.push_back(1 + 9 * random.NextDouble());
    const std::vector<double> gradient = OutputTimeGradient(snapshot, values);
    for (size_t i = 0; i < values.size(); ++i) {
      std::vector<double> above = values, below = values;
      above[i] += 1e-5;
      below[i] -= 1e-5;
      const double slope =
          (OutputTime(snapshot, above) - OutputTime(snapshot, below)) / 2e-5;
      EXPECT_NEAR(gradient[i], slope, 1e-6 * OutputTime(snapshot, values))
          << seed;
    }
  }
}

TEST(Solvers, WidenASlowMapAndKeepTheirBounds) {
  for (Algorithm algorithm : kAlgorithms) {
    Snapshot snapshot;
    Add(snapshot, 1e6, 0, 8);
    Add(snapshot, 1, 0, 8);
    snapshot.parameters[1].min = snapshot.parameters[1].value = 3;
    EXPECT_THAT(ParameterValues(Solve(algorithm, snapshot, {8, kPlenty})),
                ElementsAre(8, 3));
  }
}

TEST(Solvers, LeaveUnmeasuredStagesAlone) {
  for (Algorithm algorithm : kAlgorithms) {
    Snapshot snapshot;
    Add(snapshot, 0, 0, 8).elements = 0;
    snapshot.parameters[0].value = 5;
    EXPECT_THAT(ParameterValues(Solve(algorithm, snapshot, {8, kPlenty})),
                ElementsAre(5));
    EXPECT_TRUE(Solve(algorithm, {}, {8, kPlenty}).stages.empty());
  }
}

TEST(Solvers, KeepTheMemoryBudget) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    for (Algorithm algorithm : kAlgorithms) {
      EXPECT_LE(
          BufferedBytes(Solve(algorithm, RandomSnapshot(seed), {64, 20'000})),
          20'000);
      for (int64_t bytes : {1, 0, -5}) {
        EXPECT_THAT(ParameterValues(
                        Solve(algorithm, RandomSnapshot(seed), {64, bytes})),
                    testing::Each(1));
      }
    }
  }
}

TEST(Solvers, DifferOnWhenToStop) {
  Snapshot snapshot = {.consumer_nanos = 2.5e5};
  Add(snapshot, 1e6, 0, 16);
  const auto width = [&](Algorithm algorithm) {
    return Solve(algorithm, snapshot, {2, kPlenty}).parameters[0].value;
  };
  EXPECT_EQ(width(Algorithm::kDefault), 2);
  EXPECT_EQ(width(Algorithm::kHillClimb), 2);
  EXPECT_EQ(width(Algorithm::kGradientDescent), 3);
  EXPECT_EQ(width(Algorithm::kStageBased), 4);
  EXPECT_EQ(width(Algorithm::kMaxParallelism), 16);
}

TEST(MatchRate, RunsWaitsWideButNoWiderThanTheConsumerNeeds) {
  Snapshot snapshot;
  Add(snapshot, 1e4, 1e7, 256);
  EXPECT_EQ(MatchRate(snapshot, {2, kPlenty}).parameters[0].value, 256);
  snapshot.consumer_nanos = 1e6;
  EXPECT_EQ(MatchRate(snapshot, {2, kPlenty}).parameters[0].value, 14);
}

TEST(MatchRate, DoesNotWidenWhatWaitsForTheLock) {
  Snapshot snapshot;
  StageSnapshot& stage = Add(snapshot, 2e7, 2e7, 256);
  stage.callback_nanos = 2e7;
  stage.lock_nanos = 5e6;
  stage.rate = 50;
  snapshot.parameters[0].value = 2;
  EXPECT_EQ(MatchRate(snapshot, {16, kPlenty}).parameters[0].value, 2);
  snapshot.stages[0].lock_nanos = 0;
  EXPECT_EQ(MatchRate(snapshot, {16, kPlenty}).parameters[0].value, 32);
}

TEST(MatchRate, GivesCallbacksAMarginOnlyIfTheyHardlyCompute) {
  const auto width = [](double callback_nanos) {
    Snapshot snapshot;
    Add(snapshot, 1e6 - callback_nanos, 0, 2);
    Add(snapshot, callback_nanos, 5e7 - callback_nanos, 256).callback_nanos =
        callback_nanos;
    return MatchRate(snapshot, {2, kPlenty}).parameters[1].value;
  };
  EXPECT_EQ(width(5e4), 123);
  EXPECT_EQ(width(5e5), 100);
}

TEST(MatchRate, SizesBuffersByWhatHappenedToThem) {
  const auto size = [](double starved, double stalled, double low_water) {
    Snapshot snapshot;
    AddPrefetch(snapshot, 8);
    snapshot.stages[0].starved = starved;
    snapshot.stages[0].stalled = stalled;
    snapshot.stages[0].low_water = low_water;
    return MatchRate(snapshot, {2, kPlenty}).parameters[0].value;
  };
  EXPECT_EQ(size(0.2, 0.2, 0), 16);
  EXPECT_EQ(size(0.9, 0, 0), 8);
  EXPECT_EQ(size(0, 0.9, 1), 8);
  EXPECT_EQ(size(0, 0.9, 7), 4);
}

// Two stages of equal costs and sizes, which would each use 64 threads.
Snapshot TwoWaitingStages(double first_pending, double second_pending) {
  Snapshot snapshot;
  Add(snapshot, 1, 1e7, 64).pending_bytes = first_pending;
  Add(snapshot, 1, 1e7, 64).pending_bytes = second_pending;
  return snapshot;
}

TEST(MatchRate, AllotsMemoryByWhatIsPending) {
  const Snapshot tuned = MatchRate(TwoWaitingStages(27'000, 1000), {8, 40'000});
  EXPECT_NEAR(tuned.stages[0].allotted_bytes, 36'000, 1);
  EXPECT_NEAR(tuned.stages[1].allotted_bytes, 4000, 1);
  EXPECT_NEAR(tuned.parameters[0].value, 36, 1);
  EXPECT_TRUE(FitsMemory(tuned, {8, 40'000}));
}

TEST(MatchRate, AllotsNoMoreThanTheBudgetAndABufferItsSize) {
  Snapshot snapshot = TwoWaitingStages(9e6, 1e6);
  AddPrefetch(snapshot, 1);
  const Snapshot tuned = MatchRate(snapshot, {8, 40'000});
  EXPECT_NEAR(tuned.stages[0].allotted_bytes + tuned.stages[1].allotted_bytes,
              39'000, 1);
  EXPECT_EQ(tuned.stages[2].allotted_bytes, 1000);
}

TEST(MatchRate, DoesNotWidenForALittleMoreMemory) {
  Snapshot snapshot = TwoWaitingStages(1000, 1000);
  snapshot.parameters[0].value = 30;
  snapshot.parameters[1].value = 20;
  EXPECT_THAT(ParameterValues(MatchRate(snapshot, {8, 65'000})),
              ElementsAre(30, 32));
}

TEST(RecentMeans, FollowAChangeAndIgnoreAPause) {
  Reading reading = {.totals = {{}}};
  Add(reading.layout, 0);
  RecentMeans means;
  const auto step = [&](double nanos, double cpu_each) {
    reading.totals[0] = reading.totals[0].Plus(
        {.nanos = nanos, .elements = 100, .cpu = 100 * cpu_each});
    reading.nanos += nanos;
    reading.delivered += 100;
    return means.Update(reading);
  };
  for (int i = 0; i < 1000; ++i) step(1e8, 1000);
  EXPECT_NEAR(step(6e10, 1000).consumer_nanos, 1e6, 1);
  for (int i = 0; i < 10; ++i) step(1e8, 9000);
  EXPECT_NEAR(step(1e8, 9000).stages[0].cpu_nanos, 9000, 300);
  EXPECT_LT(Overall(reading).stages[0].cpu_nanos, 1100);
}

TEST(LegacyPrefetchTuner, GrowsWhenFullAndThenEmpty) {
  LegacyPrefetchTuner tuner(0);
  tuner.Observe(false, true, kPlenty);
  EXPECT_EQ(tuner.limit(), 1);
  for (int64_t expected : {2, 4, 4}) {
    tuner.Observe(true, false, 7);
    tuner.Observe(false, true, 7);
    EXPECT_EQ(tuner.limit(), expected);
  }
  LegacyPrefetchTuner large(4096);
  large.Observe(true, true, kPlenty);
  EXPECT_EQ(large.limit(), 4096 + 2048);
}

TEST(StoredSnapshots, ReplayAlike) {
  const Snapshot snapshot = RandomSnapshot(3);
  const StoredSnapshot stored =
      DecodeSnapshot(
          EncodeSnapshot({snapshot, {8, kPlenty}}).SerializeAsString())
          .value();
  for (Algorithm algorithm : kAlgorithms) {
    EXPECT_EQ(
        ParameterValues(Solve(algorithm, stored.snapshot, stored.budgets)),
        ParameterValues(Solve(algorithm, snapshot, {8, kPlenty})));
  }
}

TEST(StoredSnapshots, FormatOneOpens) {
  std::stringstream bytes;
  bytes << std::ifstream("framework/model/testdata/snapshot_v1.pb").rdbuf();
  const StoredSnapshot stored = DecodeSnapshot(bytes.str()).value();
  ASSERT_EQ(stored.snapshot.stages.size(), 2);
  EXPECT_EQ(stored.snapshot.stages[0].name, "fetch");
  EXPECT_GT(MatchRate(stored.snapshot, stored.budgets).parameters[0].value, 8);
}

TEST(StoredSnapshots, DamageGivesAStatusOrSolves) {
  const std::string bytes =
      EncodeSnapshot({RandomSnapshot(5), {8, 50'000}}).SerializeAsString();
  RandomStream random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = bytes;
    damaged[random.NextBelow(damaged.size())] =
        static_cast<char>(random.Next());
    const absl::StatusOr<StoredSnapshot> stored = DecodeSnapshot(damaged);
    refused += !stored.ok();
    if (!stored.ok()) continue;
    for (const ParameterSnapshot& parameter :
         Solve(kAlgorithms[trial % 5], stored->snapshot, stored->budgets)
             .parameters) {
      EXPECT_TRUE(parameter.min <= parameter.value &&
                  parameter.value <= parameter.max);
    }
  }
  EXPECT_GT(refused, 30);
}

}  // namespace
}  // namespace headrace::model
