#include "gtest/gtest.h"
#include "headrace/tests/simulation/simulator.h"

namespace headrace::simulation {
namespace {

Scenario Make(int cpus, std::vector<Stage> stages, double consumer_nanos = 0) {
  Scenario scenario = {
      std::move(stages), consumer_nanos, {cpus, int64_t{1} << 40}};
  SetDurations(scenario, 3, 2);
  return scenario;
}

TEST(Simulator, AgreesWithArithmetic) {
  EXPECT_NEAR(RunFixed(Make(8, {{4e6}}), {2}).rate, 500, 1);
  EXPECT_NEAR(RunFixed(Make(2, {{1e6}, {3e6}}), {2, 2}).rate, 500, 2);
  EXPECT_NEAR(RunFixed(Make(8, {{1e6, 9e6}}), {5}).rate, 500, 1);
  EXPECT_NEAR(RunFixed(Make(8, {{1e5, 1e7, 0, 4}}), {50}).rate, 400, 4);
  EXPECT_NEAR(RunFixed(Make(8, {{1e6}}, 5e6), {8}).rate, 200, 1);
}

TEST(Tuner, RunsAWaitingStageWideWithoutOscillating) {
  const Outcome outcome = RunTuned(Make(4, {{1e5, 2e7, 0.5}, {1.9e6, 0, 0.5}}));
  EXPECT_GT(outcome.rate, 0.95 * 2000);
  EXPECT_GT(outcome.widths[0], 40);
  EXPECT_LE(outcome.widths[1], 4);
  EXPECT_EQ(outcome.late_narrowings, 0);
}

TEST(Tuner, UsesNoMoreThanASlowConsumerNeeds) {
  const Outcome outcome = RunTuned(Make(64, {{1e5, 2e7}, {1e7}}, 5e6));
  EXPECT_GT(outcome.rate, 0.99 * 200);
  EXPECT_LE(outcome.widths[0], 9);
  EXPECT_LE(outcome.widths[1], 5);
  EXPECT_EQ(outcome.late_changes, 0);
}

TEST(Tuner, StopsWideningAtASaturatedStore) {
  const Outcome outcome = RunTuned(Make(4, {{1e5, 1e7, 0, 16}}));
  EXPECT_GT(outcome.rate, 0.97 * 1600);
  EXPECT_LE(outcome.widths[0], 32);
  EXPECT_EQ(outcome.late_changes, 0);
}

TEST(Tuner, GivesTightMemoryToTheStageWithAHeavyTail) {
  Scenario scenario =
      Make(32, {{.cpu_nanos = 1e7}, {.cpu_nanos = 1e7, .spread = 1.5}});
  scenario.budgets.ram_bytes = 40'000;
  const Outcome outcome = RunTuned(scenario);
  EXPECT_GT(outcome.rate, 1.05 * RunFixed(scenario, {20, 20}).rate);
  EXPECT_GT(outcome.rate, 0.95 * RunFixed(scenario, {8, 32}).rate);
  EXPECT_GT(outcome.widths[1], 2 * outcome.widths[0]);
  EXPECT_LE(outcome.planned_bytes, 40'000);
}

// //tests/simulation:sweep runs 200 of these.
TEST(Tuner, IsNearTheBestOnRandomPipelinesWithinItsBudgets) {
  constexpr int kCount = 10;
  int near = 0;
  for (int seed = 0; seed < kCount; ++seed) {
    Scenario scenario = RandomScenario(seed);
    SetDurations(scenario, 0, 5);
    const Outcome outcome = RunTuned(scenario);
    near += outcome.rate >= 0.9 * BestFixed(scenario).rate;
    EXPECT_LE(outcome.planned_bytes, scenario.budgets.ram_bytes) << seed;
    EXPECT_LE(outcome.busy_cpus, scenario.budgets.cpus) << seed;
    EXPECT_FALSE(outcome.oversubscribed) << seed;
  }
  EXPECT_GE(near, kCount - 1);
}

}  // namespace
}  // namespace headrace::simulation
