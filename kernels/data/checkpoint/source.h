// A file or a pattern that a pipeline has read, and whether it has changed.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace {

struct SourceState {
  // The size of a file that the pipeline tried to open, and did not find.
  static constexpr int64_t kAbsent = -1;

  int64_t size = 0;  // A file's bytes, or a pattern's matches.
  int64_t modified_nanos = 0;
  std::string version = {};  // See FileInfo.
  // A hash of where a link leads, or 0 if the path has none. Of a pattern: a
  // hash of its matches.
  uint64_t target = 0;
  // A hash of the bytes of a file whose time may not show its next change, or
  // 0. Of a pattern: a hash of its matches within its folder.
  uint64_t contents = 0;
};

struct Source {
  std::string path;
  bool is_pattern = false;
  std::optional<SourceState> state = {};  // None until it is looked at.
};

// The state of a file that is about to be read, which any later change alters.
// None for a directory.
absl::StatusOr<std::optional<SourceState>> LookBeforeReading(
    std::string_view path);
SourceState StateOfMatches(std::string_view pattern,
                           absl::Span<const std::string> matches);

// The state now, to be compared with an earlier one.
absl::StatusOr<SourceState> LookAgain(std::string_view path, bool is_pattern,
                                      bool with_contents);

// How a source that had a state has changed since, or "". Of a file that has
// `moved`, only the size counts.
absl::StatusOr<std::string> ChangeOf(const Source& source, bool moved);

// A hash of all the bytes of a file that has an end. It is never 0.
absl::StatusOr<uint64_t> ContentsOf(std::string_view path);

// A hash of the state, for where there may be millions.
uint64_t StampOf(const SourceState& state, bool is_pattern);

// The start of a path or a pattern, up to its last slash before any wildcard.
std::string_view FolderOf(std::string_view path, bool is_pattern);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_H_
