// `headrace inspect`, for checkpoints.

#ifndef HEADRACE_CC_CLI_INSPECT_CHECKPOINT_H_
#define HEADRACE_CC_CLI_INSPECT_CHECKPOINT_H_

#include <ostream>
#include <string>

#include "absl/status/statusor.h"

namespace headrace {

// Describes the checkpoints in a file: the bytes that an iterator saved, or
// JSON with its state_dict() within. Returns false if it is no such file.
absl::StatusOr<bool> InspectCheckpoints(const std::string& path,
                                        std::ostream& out);

}  // namespace headrace

#endif  // HEADRACE_CC_CLI_INSPECT_CHECKPOINT_H_
