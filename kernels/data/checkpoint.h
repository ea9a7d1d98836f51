// Checkpoints, and their stored form.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/lineage.h"
#include "headrace/kernels/data/input_files.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {

// Where a pipeline stands.
struct PipelinePosition {
  PipelineKeys keys;
  std::vector<std::string> passes;  // See Plan::state_passes.
  uint64_t layout = 0;              // See StateLayout.
  IteratorState state;
  // How many results were delivered, and whether any was an error.
  int64_t results = 0;
  bool had_errors = false;
  // Where it began, if it took over from other ranks. See sharding/elastic.h.
  int64_t global_start = 0;
  LanePositions lane_starts = {};
};

// What format 1 had for each stage that drew. See checkpoint/format_1.h.
struct Format1Key {
  uint64_t entropy = 0;
  int64_t iteration = 0;
  int64_t iterators = 0;
};

// A position, and what tells whether it suits another pipeline.
struct Checkpoint {
  PipelinePosition position;
  std::vector<Lineage::State> lineages;  // See SaveLineages.
  // In format 1, this stands for those and for the position's keys.
  std::optional<std::vector<Format1Key>> format_1_keys;
  // See hash_utils.h. None if the pipeline calls something with no identity.
  std::optional<uint64_t> output_key;
  std::optional<uint64_t> lasting_key;
  FileInfos files;
  // If the pipeline is an ElasticPipeline: its key, and either how many global
  // positions are used up if all hosts have come as far, or where its lanes
  // are.
  std::optional<uint64_t> elastic_key;
  int64_t global_position = 0;
  LanePositions lanes;
};

absl::StatusOr<std::string> EncodeCheckpoint(const Checkpoint& checkpoint);
// The bytes may be anything.
absl::StatusOr<Checkpoint> DecodeCheckpoint(std::string_view bytes);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_H_
