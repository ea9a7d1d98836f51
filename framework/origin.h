#ifndef HEADRACE_FRAMEWORK_ORIGIN_H_
#define HEADRACE_FRAMEWORK_ORIGIN_H_

#include <cstdint>

#include "absl/status/status.h"
#include "headrace/framework/tstring.h"

namespace headrace {

// The file and record that an element came from, for errors to report.
struct Origin {
  // Returns `status` with this origin added to its message, unless the origin
  // is unknown or the status already has one.
  absl::Status Blame(const absl::Status& status) const;

  void Clear() {
    if (!file.empty()) *this = {};
  }

  String file;          // Empty if unknown.
  int64_t record = -1;  // From 0; -1 for the whole file.
  // For a batch, the number of elements; the fields above are the first one's.
  int64_t batch_size = 1;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ORIGIN_H_
