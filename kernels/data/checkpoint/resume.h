// Saving a pipeline as bytes, and going on from them in any process.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_RESUME_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_RESUME_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/kernels/data/runtime/pipeline.h"

namespace headrace {

// Pipeline::Save, with what ties the position to the pipeline and its files.
absl::StatusOr<std::string> SaveCheckpoint(Pipeline& pipeline,
                                           bool within_next = false);

// The changes that a restore goes on across.
struct Allowed {
  // The files have moved, or were copied. They must have the same names
  // relative to their folder, and the same sizes.
  bool paths = false;
  // The stages' functions and what they use.
  bool functions = false;
  // The caller vouches for the files, which are not looked at.
  bool unchecked_files = false;
  // The weights of mixtures, and which sources they have.
  bool weights = false;
};

// A pipeline that yields what the saved one had yet to yield. It also sets the
// lineages of `dataset`, so that later iterators draw as they would have. The
// checkpoints are its own alone, or those of all the ranks of a job.
absl::StatusOr<std::unique_ptr<Pipeline>> Resume(
    const DatasetPtr& dataset, absl::Span<const std::string_view> checkpoints,
    Allowed allowed = {}, Pipeline::Options options = {});

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_RESUME_H_
