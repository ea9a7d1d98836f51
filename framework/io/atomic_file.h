// Files that appear whole or not at all.

#ifndef HEADRACE_FRAMEWORK_IO_ATOMIC_FILE_H_
#define HEADRACE_FRAMEWORK_IO_ATOMIC_FILE_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/io/file_system.h"

namespace headrace {

// Writes under a private name beside `path`, which keeps its old contents
// until Commit(). Of several writers the last to commit wins, and a reader that
// has the old file open goes on reading it.
class AtomicFile {
 public:
  // The directory must exist.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(
      std::string_view path);

  // Removes what was written, unless it was committed.
  ~AtomicFile();

  // Not buffered. After a failure, every call gives the same error.
  absl::Status Append(std::string_view bytes);

  // Makes the bytes durable and gives them their name.
  absl::Status Commit();

 private:
  AtomicFile(std::shared_ptr<FileSystem> file_system, std::string_view path);

  absl::Status Publish();

  const std::shared_ptr<FileSystem> file_system_;
  const std::string path_;
  const int process_;      // A forked child must leave the file alone.
  std::string temporary_;  // Empty if there is nothing to rename or remove.
  std::unique_ptr<WritableFile> file_;
  absl::Status status_;
};

// Also removes the abandoned files beside `path`.
absl::Status WriteFileAtomically(std::string_view path, std::string_view bytes);

// Removes, as far as it can, the private files of writers that died.
void RemoveAbandonedFiles(std::string_view directory);

// Whether a name in a directory is that of an unfinished AtomicFile.
bool IsPrivateName(std::string_view name);

// `path` up to and including its last slash, or "./".
std::string DirectoryOf(std::string_view path);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_ATOMIC_FILE_H_
