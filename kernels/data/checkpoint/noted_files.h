// The files on which a checkpoint depends.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_NOTED_FILES_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_NOTED_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"
#include "headrace/kernels/data/checkpoint/source.h"

namespace headrace {

// The files that a graph names, opened or not. Of very many, it has a sample.
struct NamedFiles {
  std::vector<Source> some = {};  // As many as a checkpoint has room for.
  // If those are not all, hashes that cover the others too. Otherwise 0.
  uint64_t sizes = 0;
  uint64_t times = 0;
};
NamedFiles LookAtNamedFiles(const Output& graph);

// Where files were, and where they are now: the starts of their paths.
using Moves = std::map<std::string, std::string>;

// Fails, naming a file, unless all are as they were. With `moves`, which may be
// empty, only their sizes count.
absl::Status CheckUnchanged(std::vector<Source> sources,
                            const NamedFiles& named, const Output& graph,
                            const Moves* moves);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_NOTED_FILES_H_
