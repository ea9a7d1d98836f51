// Which files a reader reads, given the names that its user wrote.

#ifndef HEADRACE_FRAMEWORK_IO_DATA_FILES_H_
#define HEADRACE_FRAMEWORK_IO_DATA_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace {

// The files that `names` stand for, name by name.
//
// - A pattern (see patterns.h) stands for its matches, and it is NotFound to
//   have none. Folders among them count as below.
// - A folder stands for its data files, at any depth. Those are not the hidden
//   ones, nor the markers, checksums and notes that tools leave among them. If
//   some end in one of `suffixes`, such as ".tar", or in that and a mark of
//   compression, the others are left out with a warning.
// - Any other name is kept, so that a file which is missing fails in its turn.
absl::StatusOr<std::vector<std::string>> FindDataFiles(
    absl::Span<const std::string> names,
    absl::Span<const std::string> suffixes = {});

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_DATA_FILES_H_
