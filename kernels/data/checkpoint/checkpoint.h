// Checkpoints, and their stored form.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_CHECKPOINT_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_CHECKPOINT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/lineage.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/kernels/data/checkpoint/noted_files.h"
#include "headrace/kernels/data/runtime/mixtures.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {

// Where a pipeline stands.
struct PipelinePosition {
  // In format 1, a state was laid out as the passes had left the graph.
  struct Layout1 {
    std::vector<std::string> passes;
    uint64_t hash = 0;  // See StateLayout.
  };

  PipelineKeys keys;
  IteratorState state = {};
  // How many results were delivered, and whether any was an error.
  int64_t results = 0;
  bool had_errors = false;
  bool any_failed = false;  // See IteratorContext.
  // Where it began, if it took over from other ranks. See sharding/elastic.h.
  int64_t global_start = 0;
  LanePositions lane_starts = {};
  std::optional<Layout1> layout_1 = {};
  Outages::Record outages = {};
  MixtureLedger::Record mixtures = {};
};

// What format 1 had for each stage that drew. See checkpoint/format_1.h.
struct Format1Key {
  uint64_t entropy = 0;
  int64_t iteration = 0;
  int64_t iterators = 0;
};

// A position, and what tells whether it suits another pipeline.
struct Checkpoint {
  // What format 1 had in place of keys, lineages and a description.
  struct Format1 {
    std::vector<Format1Key> keys;
    std::optional<uint64_t> lasting_key;
    std::optional<uint64_t> elastic_key;
  };

  PipelinePosition position;
  std::vector<Lineage::State> lineages = {};  // See SaveLineages.
  std::shared_ptr<const proto::Description> description = nullptr;
  std::shared_ptr<const std::vector<Source>> sources = nullptr;
  std::shared_ptr<const NamedFiles> named = nullptr;
  // Of an ElasticPipeline: how many global positions are used up if all hosts
  // have come as far, or else where its lanes are.
  int64_t global_position = 0;
  LanePositions lanes = {};
  std::optional<Format1> format_1 = {};
  // Null unless the pipeline has a mixture. See branches.h.
  std::shared_ptr<const proto::Branches> branches = nullptr;
  std::vector<Source> absent_files = {};  // Named by branches that it lacks.
};

// Whether the bytes start as those of a checkpoint do.
bool StartsAsCheckpoint(std::string_view bytes);

// Its pointers, but for `branches`, must not be null, and those of a decoded
// one are not.
absl::StatusOr<std::string> EncodeCheckpoint(const Checkpoint& checkpoint);
// The bytes may be anything.
absl::StatusOr<Checkpoint> DecodeCheckpoint(std::string_view bytes);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_CHECKPOINT_H_
