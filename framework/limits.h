// Limits on what input may ask for, so that a few wrong bytes cannot take all
// the memory or stack. They hold for the whole process, and any thread may read
// or change them at any time. docs/robustness.md lists the defaults.

#ifndef HEADRACE_FRAMEWORK_LIMITS_H_
#define HEADRACE_FRAMEWORK_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace headrace {

enum class Limit {
  kRecordBytes,         // A TFRecord or a fixed-length record.
  kLineBytes,           // A line of text or a CSV record.
  kInflatedBytes,       // A string that DecodeCompressed inflates.
  kImageSamples,        // A decoded image's frames x height x width x channels.
  kImagePixelsPerByte,  // For each byte of its file, if the image is large.
  kRepeatedBytes,       // What stored tensors gain by repeating a value.
  kGraphBytes,          // A stored graph, in any form.
  kGraphNodes,          // Its nodes, with those of its functions.
  kTextNesting,         // Brackets within brackets, in the text form.
  kFunctionDepth,       // Functions within functions.
  kPipelineDepth,       // Stages between a source and the consumer.
  kErrorsInARow,        // That ignore_errors drops from an endless input.
};
inline constexpr int kNumLimits = static_cast<int>(Limit::kErrorsInARow) + 1;

// A name is like "record_bytes".
std::string_view LimitName(Limit limit);
absl::StatusOr<Limit> FindLimit(std::string_view name);

int64_t GetLimit(Limit limit);
// Fails unless `value` is positive, and within what the code can bear.
absl::Status SetLimit(Limit limit, int64_t value);

inline bool Exceeds(Limit limit, uint64_t value) {
  return value > static_cast<uint64_t>(GetLimit(limit));
}

// An InvalidArgument error: `finding`, the limit, and how to raise it.
absl::Status LimitError(Limit limit, std::string_view finding);
// Whether this process has made such an error.
bool WasReached(Limit limit);

// Sets a limit for a scope, to a value that SetLimit accepts. For tests.
class ScopedLimit {
 public:
  ScopedLimit(Limit limit, int64_t value)
      : limit_(limit), before_(GetLimit(limit)) {
    SetLimit(limit, value).IgnoreError();
  }
  ScopedLimit(const ScopedLimit&) = delete;
  ScopedLimit& operator=(const ScopedLimit&) = delete;
  ~ScopedLimit() { SetLimit(limit_, before_).IgnoreError(); }

 private:
  const Limit limit_;
  const int64_t before_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_LIMITS_H_
