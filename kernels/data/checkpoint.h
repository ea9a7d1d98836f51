// Checkpoints, and their stored form.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/kernels/data/input_files.h"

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
  int64_t global_start = 0;  // See global_order.h.
};

// A position, and what tells whether it suits another pipeline.
struct Checkpoint {
  PipelinePosition position;
  // For each key, its dataset's Lineage::iterators.
  std::vector<int64_t> iterators;
  // See hash_utils.h. None if the pipeline calls something with no identity.
  std::optional<uint64_t> output_key;
  std::optional<uint64_t> lasting_key;
  FileInfos files;
  // If the pipeline is an ElasticPipeline: its key, and how many global
  // positions are used up if all hosts have come as far.
  std::optional<uint64_t> elastic_key;
  int64_t global_position = 0;
};

absl::StatusOr<std::string> EncodeCheckpoint(const Checkpoint& checkpoint);
// The bytes may be anything.
absl::StatusOr<Checkpoint> DecodeCheckpoint(std::string_view bytes);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_H_
