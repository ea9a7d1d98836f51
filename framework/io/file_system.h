// The interface through which every op reaches files.

#ifndef HEADRACE_FRAMEWORK_IO_FILE_SYSTEM_H_
#define HEADRACE_FRAMEWORK_IO_FILE_SYSTEM_H_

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
// the wait in a BlockingScope. NotFound, and no other error, says that nothing
// is at a path.

class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  // Reads from `offset` and returns the count, which is short only at the end
  // of the file.
  virtual absl::StatusOr<size_t> Read(uint64_t offset,
                                      absl::Span<char> out) = 0;

  // The size when the file was opened, or -1 if it has none, as with a pipe.
  virtual int64_t size() const = 0;

  // Another handle, for another thread, on the same file even if its path has
  // been replaced since. Any thread may call this. By default, Unimplemented.
  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> Duplicate() const;

  // Whether a read waits for a network, so that several are best made at once.
  // Such a file must support Duplicate().
  virtual bool is_remote() const { return false; }
};

class WritableFile {
 public:
  // Closes the file, and drops any error from that.
  virtual ~WritableFile() = default;

  // Not buffered.
  virtual absl::Status Append(std::string_view bytes) = 0;
  // Waits until what was appended would survive a loss of power.
  virtual absl::Status Sync() { return absl::OkStatus(); }
  virtual absl::Status Close() = 0;
};

struct FileInfo {
  int64_t size = 0;
  int64_t modified_nanos = 0;
  bool is_directory = false;
  // Changes with the contents, as an object's ETag does. Empty if the file
  // system keeps no such thing.
  std::string version;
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
  // The names in a directory, in any order. Those of directories end in "/".
  virtual absl::StatusOr<std::vector<std::string>> List(
      std::string_view path) = 0;

  // By default it opens and reads the file. A remote one may save a request.
  virtual absl::StatusOr<String> ReadWhole(std::string_view path);

  // Unless overridden, these three give Unimplemented.
  //
  // Replaces `to`, in one step and durably.
  virtual absl::Status Rename(std::string_view from, std::string_view to);
  // Removes a file or an empty directory.
  virtual absl::Status Remove(std::string_view path);
  // Makes the directory and its parents, unless they exist.
  virtual absl::Status MakeDirectories(std::string_view path);

  // Says why nothing can exist near `path`, as when its bucket is missing.
  virtual absl::Status CheckReachable(std::string_view /*path*/) {
    return absl::OkStatus();
  }

  // The rest serves AtomicFile.
  //
  // Whether a file that is being written appears only at Close(), and never if
  // it is destroyed first, as in an object store.
  virtual bool PublishesOnClose() const { return false; }
  // Creates a file that counts as held until the result is destroyed or the
  // process dies.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> CreateHeld(
      std::string_view path) {
    return OpenForWriting(path);
  }
  // Does nothing if it cannot tell.
  virtual void RemoveUnlessHeld(std::string_view /*path*/) {}
};

// Serves paths that start with "<scheme>://" from now on.
void RegisterFileSystem(std::string scheme,
                        std::shared_ptr<FileSystem> file_system);

// Serves the schemes that have no file system of their own.
void RegisterFallbackFileSystem(std::shared_ptr<FileSystem> file_system);

// The file system for a path. One without a scheme is local.
absl::StatusOr<std::shared_ptr<FileSystem>> FileSystemFor(
    std::string_view path);

absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
    std::string_view path);
absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
    std::string_view path);
absl::StatusOr<String> ReadWholeFile(std::string_view path);
absl::StatusOr<FileInfo> StatFile(std::string_view path);
// Whether StatFile is a system call, and not a request to a store.
bool IsLocal(std::string_view path);
absl::Status RemoveFile(std::string_view path);
absl::Status MakeDirectories(std::string_view path);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_FILE_SYSTEM_H_
