// The files on which a pipeline's checkpoints depend.

#ifndef HEADRACE_KERNELS_DATA_INPUT_FILES_H_
#define HEADRACE_KERNELS_DATA_INPUT_FILES_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "headrace/framework/file_system.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/node.h"
#include "headrace/framework/source_log.h"

namespace headrace {

// The size of a file that the pipeline tried to open, and did not find.
inline constexpr int64_t kAbsent = -1;

using FileInfos = std::map<std::string, FileInfo>;

// Collects the files that a graph names and those that are opened while it
// runs. It looks at a local file as it is opened, and at the others only when a
// checkpoint is saved.
class InputFiles final : public SourceLog {
 public:
  // A folder of a million images must not make a checkpoint large or slow. Half
  // of these are for the opened files, and half for a sample of the named ones.
  static constexpr int kMaxFiles = 8192;

  // Each file as it was when this first looked. One caller at a time, as for
  // Adopt.
  const FileInfos& Infos(const Output& graph);

  // Starts from what an earlier run knew.
  void Adopt(FileInfos infos) { infos_ = std::move(infos); }

 private:
  void AddFile(std::string_view path, const FileInfo* as_read) override;
  // The files that match are noted when they are opened.
  void AddPattern(std::string_view /*pattern*/) override {}

  void Record(std::string_view path, const FileInfo* as_read);

  // Hashes of paths that were added, so that opening one again takes no lock.
  std::array<std::atomic<uint32_t>, kMaxFiles> seen_ = {};
  std::atomic<int> opened_{0};
  Mutex mu_;
  std::vector<std::string> pending_ ABSL_GUARDED_BY(mu_);
  FileInfos known_ ABSL_GUARDED_BY(mu_);  // Since the last call of Infos.

  bool has_named_ = false;
  FileInfos infos_;
};

// Fails, naming the file, unless each of them is as it was.
absl::Status CheckUnchanged(const FileInfos& files);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_INPUT_FILES_H_
