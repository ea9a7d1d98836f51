// Reading the file of a cache, a snapshot or a saved dataset.

#ifndef HEADRACE_KERNELS_DATA_STORED_STORED_FILE_H_
#define HEADRACE_KERNELS_DATA_STORED_STORED_FILE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/random_access.h"
#include "headrace/kernels/data/stored/manifest.pb.h"

namespace headrace::stored {

// In place of a shard's index: one result from each shard in turn.
inline constexpr int64_t kAllShards = -1;

// An open file whose manifest has been checked. It keeps its contents if the
// path is replaced, or else reading fails. Thread-safe.
class StoredFile : public std::enable_shared_from_this<StoredFile> {
 public:
  // Damage is DataLoss, a later format is Unimplemented, and a file of another
  // kind is FailedPrecondition.
  static absl::StatusOr<std::shared_ptr<const StoredFile>> Open(
      std::string_view path);

  const std::string& path() const { return path_; }
  const proto::Manifest& manifest() const { return manifest_; }
  const ElementSpec& spec() const { return spec_; }
  // The manifest's checksum, which depends on all of the contents.
  uint64_t checksum() const { return checksum_; }

  int64_t num_shards() const { return std::ssize(ends_); }
  // The number of results. `shard` is below num_shards(), or kAllShards.
  int64_t size(int64_t shard = kAllShards) const {
    return shard == kAllShards ? size_ : ends_[shard].back();
  }

  // Each result of a damaged block is an error, and so is one that does not fit
  // `spec`. This reader is for a stage that reads in order, and whose
  // InputContext() is `context`.
  std::unique_ptr<ElementReader> NewReader(ElementSpec spec,
                                           const IteratorContext& context,
                                           int64_t shard = kAllShards) const;
  RandomAccessPtr NewRandomAccess(ElementSpec spec,
                                  int64_t shard = kAllShards) const;

  // Whether a reader has come upon a damaged block.
  bool is_damaged() const { return damaged_; }

 private:
  class Access;
  class Reader;
  friend absl::Status CheckStoredBytes(std::string_view, bool);

  // Rounds in which the same shards have results left.
  struct Phase {
    int64_t first_index;
    int64_t first_round;
  };

  StoredFile(std::string_view path, std::unique_ptr<ReadableFile> file,
             bool verify);

  absl::Status ReadManifest();
  absl::Status ReadSpec();
  absl::Status IndexBlocks(uint64_t end);
  void FindPhases();
  absl::StatusOr<String> ReadBlock(ReadableFile& file,
                                   const proto::Manifest::Block& block) const;

  const std::string path_;
  const std::unique_ptr<ReadableFile> file_;
  const bool verify_;
  proto::Manifest manifest_;
  ElementSpec spec_;
  uint64_t checksum_ = 0;
  int64_t size_ = 0;
  // For each shard, how many results it has up to the end of each block.
  std::vector<std::vector<int64_t>> ends_;
  std::vector<Phase> phases_;
  mutable std::atomic<bool> damaged_ = false;
};

// Parses the bytes of a file and decodes every result. A fuzzer gets further
// without `verify_checksums`.
absl::Status CheckStoredBytes(std::string_view bytes, bool verify_checksums);

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_STORED_FILE_H_
