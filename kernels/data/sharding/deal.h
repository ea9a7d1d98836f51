// The cut of a divided pipeline. Every lane reads the same results, and keeps
// its own. They are dealt in rounds, each of which has a block for every lane.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_DEAL_H_
#define HEADRACE_KERNELS_DATA_SHARDING_DEAL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"

namespace headrace {

struct Deal {
  int64_t lanes = 1;
  // A block has `block` items, and an item is `unit` neighbouring results.
  int64_t block = 1;
  int64_t unit = 1;

  // With a period of 0 or more, pass p deals its first block to lane phase +
  // p * period. So it goes on where the pass before stopped, and the number of
  // each lane's results is known beforehand. Otherwise each pass and each epoch
  // begins one lane further on.
  int64_t phase = 0;
  int64_t period = -1;
  // With a period: the number of complete rounds.
  int64_t rounds = 0;
  // If not 0, the round after those has this many items, which are spread over
  // all lanes in smaller blocks.
  int64_t last_items = 0;

  // Whether each round begins at a random lane. Even so, within any 2 * lanes
  // passes in a row every lane gets every block of the complete rounds.
  bool afresh = false;
  // Whether a lane reads its own by random access.
  bool by_index = false;
  // Whether each `lanes` neighbouring lanes deal among themselves. Before the
  // deal, such a group is one lane.
  bool within_group = false;
};

absl::StatusOr<DatasetPtr> MakeDeal(DatasetPtr input, const Deal& deal);
bool IsDeal(const Node& node);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_DEAL_H_
