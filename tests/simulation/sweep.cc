// Prints how close each algorithm comes to the best fixed widths on random
// pipelines, or simulates one pipeline:
//
//   sweep [COUNT [FIRST_SEED]]
//   sweep CPUS CONSUMER_MS CPU_MS,WAIT_MS,WIDTH...     A width of 0 is tuned.

#include <algorithm>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "headrace/tests/simulation/simulator.h"

namespace headrace::simulation {
namespace {

// Shares of the best rate.
void Summarize(std::string_view title, std::vector<double> shares) {
  std::ranges::sort(shares);
  absl::PrintF(
      "  %s: %3d within 5%%, median %.3f, worst %.2f.", title,
      std::ranges::count_if(shares, [](double share) { return share >= 0.95; }),
      shares[shares.size() / 2], shares[0]);
}

void Sweep(int count, uint64_t first) {
  constexpr std::string_view kNames[] = {"DEFAULT", "HILL_CLIMB",
                                         "GRADIENT_DESCENT", "MAX_PARALLELISM",
                                         "STAGE_BASED"};
  std::vector<double> best;
  while (best.size() < count)
    best.push_back(BestFixed(RandomScenario(first + best.size())).rate);
  for (size_t i = 0; i < std::size(kNames); ++i) {
    std::vector<double> settled, whole;
    int over_budget = 0;
    for (int seed = 0; seed < count; ++seed) {
      const Scenario scenario = RandomScenario(first + seed);
      const Outcome outcome =
          RunTuned(scenario, static_cast<model::Algorithm>(i));
      whole.push_back(outcome.rate / best[seed]);
      settled.push_back(RunFixed(scenario, outcome.widths).rate / best[seed]);
      over_budget += outcome.oversubscribed ||
                     outcome.planned_bytes > scenario.budgets.ram_bytes;
    }
    absl::PrintF("%-17s", kNames[i]);
    Summarize("Final widths", settled);
    Summarize("Whole run", whole);
    absl::PrintF("  Over a budget: %d\n", over_budget);
  }
}

bool RunOne(const std::vector<std::string>& arguments) {
  Scenario scenario = {.budgets = {1, int64_t{1} << 40}};
  bool valid = absl::SimpleAtoi(arguments[0], &scenario.budgets.cpus) &&
               scenario.budgets.cpus > 0 &&
               absl::SimpleAtod(arguments[1], &scenario.consumer_nanos);
  scenario.consumer_nanos *= 1e6;
  std::vector<int64_t> widths;
  for (size_t i = 2; valid && i < arguments.size(); ++i) {
    const std::vector<std::string> parts = absl::StrSplit(arguments[i], ',');
    double cpu = 0, wait = 0;
    valid = parts.size() == 3 && absl::SimpleAtod(parts[0], &cpu) &&
            absl::SimpleAtod(parts[1], &wait) &&
            absl::SimpleAtoi(parts[2], &widths.emplace_back()) && cpu > 0;
    scenario.stages.push_back({cpu * 1e6, wait * 1e6});
  }
  if (!valid) return false;
  SetDurations(scenario, 2, 2);
  const bool tuned = std::ranges::min(widths) <= 0;
  absl::PrintF("%.1f\n",
               (tuned ? RunTuned(scenario) : RunFixed(scenario, widths)).rate);
  return true;
}

}  // namespace
}  // namespace headrace::simulation

int main(int argc, char** argv) {
  if (argc > 3 && headrace::simulation::RunOne({argv + 1, argv + argc}))
    return 0;
  int count = 200;
  uint64_t first = 0;
  if (argc <= 3 && (argc < 2 || absl::SimpleAtoi(argv[1], &count)) &&
      (argc < 3 || absl::SimpleAtoi(argv[2], &first)) && count > 0) {
    headrace::simulation::Sweep(count, first);
    return 0;
  }
  std::cerr << "Usage: sweep [COUNT [FIRST_SEED]], or sweep CPUS CONSUMER_MS "
               "CPU_MS,WAIT_MS,WIDTH...\n";
  return 2;
}
