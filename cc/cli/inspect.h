// `headrace inspect`.

#ifndef HEADRACE_CC_CLI_INSPECT_H_
#define HEADRACE_CC_CLI_INSPECT_H_

#include <iosfwd>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/io/input_stream.h"

namespace headrace {

// Reads every record of the TFRecord files that `patterns` name or match. It
// prints a line for each file, its faults, and the feature spec that parses the
// intact records. Fails, after all that, if any file had a fault. It describes
// a checkpoint among them instead.
absl::Status InspectRecords(absl::Span<const std::string> patterns,
                            std::optional<Compression> compression,
                            std::ostream& out);

}  // namespace headrace

#endif  // HEADRACE_CC_CLI_INSPECT_H_
