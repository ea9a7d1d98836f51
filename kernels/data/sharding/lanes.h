// The lanes of a divided pipeline. One graph serves them all: an iterator's
// context says which lane it is in, and the deals within the graph (deal.h)
// keep that lane's part. A process takes turns among its own lanes.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_LANES_H_
#define HEADRACE_KERNELS_DATA_SHARDING_LANES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/mutex.h"

namespace headrace {

inline constexpr int64_t kMaxLanes = 1 << 20;

struct Lanes {
  // The numbers of this process's lanes.
  std::vector<int64_t> Own() const;

  int64_t count = 1;
  // Its own are first, first + stride, and so on.
  int64_t first = 0;
  int64_t stride = 1;
  int64_t ranks = 1;  // How many processes built the pipeline for themselves.
  uint64_t seed = 0;
  int64_t cardinality = kUnknownCardinality;  // Of its own lanes together.
  // The number of every pass. Without it, the dataset counts them.
  std::optional<int64_t> epoch = {};
};

// The stage that runs `lane` once for each of the process's lanes.
absl::StatusOr<DatasetPtr> MakeLanes(DatasetPtr lane, const Lanes& lanes);
// None unless the node is such a stage.
std::optional<Lanes> LanesOf(const Node& node);

struct LanePosition {
  IteratorState state;
  int64_t taken = 0;  // How many results the lane has yielded.
  bool ended = false;
};
using LanePositions = std::map<int64_t, LanePosition>;  // By lane.

// Joins a pipeline to its last stage of lanes, so that each lane can be saved
// and resumed by itself. Thread-safe, but for the restorer.
class LaneLedger {
 public:
  // Where the lanes stand before the stage's first result.
  explicit LaneLedger(LanePositions starts) : starts_(std::move(starts)) {}

  LanePosition StartOf(int64_t lane) const;
  void NoteEnd(int64_t lane, int64_t length);

  // The stage says how to take its lanes to their starts, and the pipeline has
  // that done while nothing else uses the stage.
  void SetRestorer(std::function<absl::Status()> restorer) {
    if (!starts_.empty()) restorer_ = std::move(restorer);
  }
  absl::Status RestoreStarts() const {
    return restorer_ ? restorer_() : absl::OkStatus();
  }

  // Where the lanes stood after the stage had yielded `results`. It may have
  // run further since. `state` is that of the whole pipeline at that time.
  LanePositions After(const Lanes& lanes, int64_t results,
                      const IteratorState& state) const;

 private:
  const LanePositions starts_;
  std::function<absl::Status()> restorer_;
  mutable Mutex mu_;
  std::map<int64_t, int64_t> lengths_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_LANES_H_
