// Saving a pipeline as bytes, and going on from them in any process.

#ifndef HEADRACE_KERNELS_DATA_RESUME_H_
#define HEADRACE_KERNELS_DATA_RESUME_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/kernels/data/pipeline.h"

namespace headrace {

// Pipeline::Save, with what ties the position to the pipeline and its files.
absl::StatusOr<std::string> SaveCheckpoint(Pipeline& pipeline,
                                           bool within_next = false);

// A pipeline that yields what the saved one had yet to yield. It also sets the
// lineages of `dataset`, so that later iterators draw as they would have. With
// `check_files` false, the caller vouches that the files' contents are the
// same. The checkpoints are its own alone, or those of all the ranks of a job.
absl::StatusOr<std::unique_ptr<Pipeline>> Resume(
    const DatasetPtr& dataset, absl::Span<const std::string_view> checkpoints,
    bool check_files = true, Pipeline::Options options = {});

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RESUME_H_
