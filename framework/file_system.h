// The interface through which every op reaches files.

#ifndef HEADRACE_FRAMEWORK_FILE_SYSTEM_H_
#define HEADRACE_FRAMEWORK_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/tstring.h"

namespace headrace {

// Errors from all of these name the path. An implementation that waits wraps
// the wait in a BlockingScope.

class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  // Reads from `offset` and returns the count, which is short only at the end
  // of the file.
  virtual absl::StatusOr<size_t> Read(uint64_t offset,
                                      absl::Span<char> out) = 0;

  // The size when the file was opened, or -1 if it has none, as with a pipe.
  virtual int64_t size() const = 0;
};

class WritableFile {
 public:
  // Closes the file, and drops any error from that.
  virtual ~WritableFile() = default;

  // Not buffered.
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Close() = 0;
};

struct FileInfo {
  int64_t size = 0;
  int64_t modified_nanos = 0;
  bool is_directory = false;
};

// Thread-safe. Paths are whole, with their scheme.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) = 0;
  // Creates or truncates the file.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) = 0;
  virtual absl::StatusOr<FileInfo> Stat(std::string_view path) = 0;
  // The names in a directory, in any order.
  virtual absl::StatusOr<std::vector<std::string>> List(
      std::string_view path) = 0;
};

// Serves paths that start with "<scheme>://" from now on.
void RegisterFileSystem(std::string scheme,
                        std::shared_ptr<FileSystem> file_system);

// The file system for a path. One without a scheme is local.
absl::StatusOr<std::shared_ptr<FileSystem>> FileSystemFor(
    std::string_view path);

absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
    std::string_view path);
absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
    std::string_view path);
absl::StatusOr<String> ReadWholeFile(std::string_view path);

// The paths that match a pattern, sorted. Within each part of the path, `*`,
// `?`, `[...]` and `\` mean what they do in a shell.
absl::StatusOr<std::vector<std::string>> MatchFiles(std::string_view pattern);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_FILE_SYSTEM_H_
