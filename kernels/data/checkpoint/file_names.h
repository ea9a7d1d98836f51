// The constants of a graph that name files.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FILE_NAMES_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FILE_NAMES_H_

#include <string_view>
#include <vector>

#include "headrace/framework/node.h"

namespace headrace {

struct FileNames {
  enum Kind {
    kFiles,     // They are opened as they are.
    kPatterns,  // They are listed as they are.
    kPieces,    // Paths are made of them, or they name a place to write.
  };

  const Tensor& names() const { return constant->attr("value").tensor(); }
  // The start that they have in common, and that changes if the files move.
  std::string_view Root() const;

  const Node* constant = nullptr;
  Kind kind = kFiles;
};

// Those that reach an op which opens files. Other strings are data, even if
// they look like paths.
std::vector<FileNames> FindFileNames(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FILE_NAMES_H_
