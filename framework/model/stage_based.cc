#include <algorithm>

#include "headrace/framework/model/cost_model.h"
#include "headrace/framework/model/solvers.h"

namespace headrace::model {

Snapshot StageBased(Snapshot snapshot, const Budgets& budgets) {
  const std::vector<int> free = StartFromLeast(snapshot);
  const std::vector<Section> sections = Sections(snapshot);
  while (true) {
    const Section& slowest = *std::ranges::max_element(
        sections, {},
        [&](const Section& each) { return each.Interval(snapshot); });
    if (slowest.Interval(snapshot) <= snapshot.consumer_nanos ||
        std::ranges::count(free, slowest.parallelism) == 0) {
      return snapshot;
    }
    ParameterSnapshot& threads = snapshot.parameters[slowest.parallelism];
    if (threads.value == threads.max) return snapshot;
    ++threads.value;
    if (!FitsMemory(snapshot, budgets)) {
      --threads.value;
      return snapshot;
    }
  }
}

}  // namespace headrace::model
