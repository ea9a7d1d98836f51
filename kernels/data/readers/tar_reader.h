// The files of a tar archive, in the ustar, pax and GNU formats.

#ifndef HEADRACE_KERNELS_DATA_READERS_TAR_READER_H_
#define HEADRACE_KERNELS_DATA_READERS_TAR_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/io/block_reader.h"

namespace headrace {

// Directories and devices are passed over. It reads on after an end
// marker, as `tar --ignore-zeros` does, so that neither archives which were
// joined nor a run of zeroed blocks can hide what follows.
//
// After an error every call returns that error again.
class TarReader {
 public:
  struct Member {
    enum Kind { kFile, kHardLink, kSymbolicLink };

    std::string name;
    uint64_t size = 0;
    Kind kind = kFile;
    // A link has no contents, but this name. See TarLinks.
    std::string target = {};
  };

  struct Options {
    size_t block_size = 0;                       // As for BlockReader.
    const Cancellation* cancellation = nullptr;  // Must outlast the reader.
    // An offset() of an earlier reader of the same file.
    uint64_t offset = 0;
    // Spares the read of the file's start that would tell.
    bool known_plain = false;
    // The InputContext() of a stage that reads on, for reading ahead.
    const IteratorContext* stage = nullptr;
  };

  // The file may be compressed with gzip, zstd, xz or bzip2.
  static absl::StatusOr<std::unique_ptr<TarReader>> Open(
      std::string_view path, const Options& options);

  // The next member, which stays so until Read or Skip, or null at the end.
  absl::StatusOr<const Member*> Peek();
  // These two require a member from Peek.
  absl::StatusOr<String> Read();
  absl::Status Skip();

  // Where the members that have been read or skipped end, once decompressed.
  uint64_t offset() const { return offset_; }
  bool compressed() const { return compressed_; }
  // Whether the file can be opened again, which a pipe cannot.
  bool is_regular() const { return compressed_ || blocks_.remaining() >= 0; }
  bool failed() const { return !failure_.ok(); }

 private:
  // What extension headers say about the member that follows them.
  struct Overrides {
    std::optional<std::string> name;
    std::optional<std::string> target;
    std::optional<uint64_t> size;
  };

  TarReader(std::unique_ptr<InputStream> stream, size_t block_size,
            bool compressed)
      : blocks_(std::move(stream), block_size), compressed_(compressed) {}

  absl::Status FindMember();
  // Makes a block that is not all zeros available, unless the archive has
  // ended.
  absl::StatusOr<bool> FindHeader();
  absl::Status ReadExtension(char type, const Member& member,
                             Overrides& overrides);
  absl::StatusOr<String> ReadContents(const Member& member);
  absl::Status SkipContents(const Member& member);
  absl::Status Advance(const absl::Status& status);

  BlockReader blocks_;
  const bool compressed_;
  std::optional<Member> member_;
  uint64_t offset_ = 0;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_TAR_READER_H_
