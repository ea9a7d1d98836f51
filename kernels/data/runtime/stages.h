// The stages of a pipeline as it was written, and what identifies each.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_STAGES_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_STAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "headrace/framework/dataset.h"

namespace headrace {

struct Stage {
  // The user's file and line, such as "train.py:12".
  const std::string& location() const { return dataset->node().location(); }

  DatasetPtr dataset;
  // Unique within the pipeline, and the same in every process. It depends on
  // the kinds of the stages up to this one. It does not depend on names, lines,
  // arguments, parallelism, prefetching, options or rewrites.
  uint64_t id = 0;
};

// In the order of DatasetsWithin.
std::vector<Stage> StagesOf(const DatasetPtr& dataset);

// The datasets directly within one: its inputs, then any others.
std::vector<DatasetPtr> PartsOf(const DatasetBase& dataset);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_STAGES_H_
