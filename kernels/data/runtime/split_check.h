#ifndef HEADRACE_KERNELS_DATA_RUNTIME_SPLIT_CHECK_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_SPLIT_CHECK_H_

#include <string>

#include "headrace/framework/dataset.h"

namespace headrace {

// A front end calls this with the result of each take() or skip(). Returns a
// warning if the two now split one dataset whose order changes, or else "".
std::string NoteSelection(const DatasetBase& selection,
                          Lineage::Selection kind);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_SPLIT_CHECK_H_
