// Telling whether the files that a cache was made from have changed.

#ifndef HEADRACE_KERNELS_DATA_STORED_SOURCE_STAMPS_H_
#define HEADRACE_KERNELS_DATA_STORED_SOURCE_STAMPS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/file_system.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/stored/manifest.pb.h"

namespace headrace::stored {

// Stamps each source as it is when it is first noted.
class SourceStamps final : public SourceLog {
 public:
  // `outer`, which may be null, is told of the sources too.
  explicit SourceStamps(SourceLog* outer) : outer_(outer) {}

  // Fails if the state of a source could not be learned.
  absl::Status AddTo(proto::Manifest& manifest) const;

 private:
  void AddFile(std::string_view path, const FileInfo* as_read) override;
  void AddPattern(std::string_view pattern) override;
  void Add(std::string_view path, bool is_pattern, const FileInfo* as_read);

  SourceLog* const outer_;
  mutable Mutex mu_;
  std::map<std::pair<std::string, bool>, uint64_t> stamps_ ABSL_GUARDED_BY(mu_);
  absl::Status status_ ABSL_GUARDED_BY(mu_);
};

// Keeps the names, and the state of local files, for a stage that will later
// yield what it has read without reading it again.
class SourceNames final : public SourceLog {
 public:
  // `outer`, which may be null, is told of the sources as they are noted.
  explicit SourceNames(SourceLog* outer) : outer_(outer) {}

  // `log` may be null.
  void Tell(SourceLog* log) const;

 private:
  void AddFile(std::string_view path, const FileInfo* as_read) override;
  void AddPattern(std::string_view pattern) override;

  SourceLog* const outer_;
  mutable Mutex mu_;
  std::map<std::pair<std::string, bool>, std::optional<FileInfo>> names_
      ABSL_GUARDED_BY(mu_);
};

// The path of a source that is no longer as the manifest has it, if any is.
absl::StatusOr<std::optional<std::string>> FindChangedSource(
    const proto::Manifest& manifest, const IteratorContext& context);

// Tells `log`, which may be null, of the manifest's sources.
void NoteSources(const proto::Manifest& manifest, SourceLog* log);

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_SOURCE_STAMPS_H_
