// What a part of a pipeline has read, so that a cache or a checkpoint can tell
// later whether that has changed.

#ifndef HEADRACE_FRAMEWORK_SOURCE_LOG_H_
#define HEADRACE_FRAMEWORK_SOURCE_LOG_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace headrace {

struct Source;

// Whether the error may pass, so that the data is not to blame.
inline bool IsOutage(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsAborted(error) || absl::IsResourceExhausted(error) ||
         absl::IsUnauthenticated(error) || absl::IsPermissionDenied(error);
}

// Thread-safe. In each function, `log` may be null.
class SourceLog {
 public:
  // The file counts as open for as long as this lives.
  using Lease = std::shared_ptr<const void>;
  struct OpenFile {
    Lease lease;
    // How it was when it was opened, for Archive::InFile.
    std::shared_ptr<const Source> source;
  };

  // An op calls this before it reads a whole file, so that a change while it
  // reads is seen too.
  static void NoteFile(SourceLog* log, std::string_view path) {
    if (log != nullptr) log->AddFile(path, nullptr);
  }
  // The same for a file in which an iterator will have a position.
  [[nodiscard]] static OpenFile NoteOpen(SourceLog* log,
                                         std::string_view path) {
    if (log == nullptr) return {};
    const Lease lease = std::make_shared<char>();
    return {lease, log->AddFile(path, lease)};
  }
  static void NotePattern(SourceLog* log, std::string_view pattern,
                          absl::Span<const std::string> matches) {
    if (log != nullptr) log->AddPattern(pattern, matches);
  }
  // For an error that is dropped, and so reaches no later stage.
  static void NoteHiddenError(SourceLog* log, const absl::Status& error) {
    if (log != nullptr && IsOutage(error)) log->AddOutage(error);
  }

 protected:
  ~SourceLog() = default;

 private:
  // The result is null unless the file is `open`.
  virtual std::shared_ptr<const Source> AddFile(std::string_view path,
                                                const Lease& open) = 0;
  virtual void AddPattern(std::string_view pattern,
                          absl::Span<const std::string> matches) = 0;
  virtual void AddOutage(const absl::Status& error) = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_SOURCE_LOG_H_
