// The contents of the links in a tar archive.
//
// tar stores a file that has several names once, and the other names as hard
// links, so deduplicated labels and pictures come this way. Those lead back to
// an earlier member. A symbolic link may lead to any.

#ifndef HEADRACE_KERNELS_DATA_READERS_TAR_LINKS_H_
#define HEADRACE_KERNELS_DATA_READERS_TAR_LINKS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "headrace/framework/cancellation.h"
#include "headrace/kernels/data/readers/tar_reader.h"

namespace headrace {

// Costs nothing until the first link is asked for. Then it goes through the
// archive, and keeps the contents of the files that are linked to, up to a
// bound. Once it is sealed, any thread may use it.
class TarLinks {
 public:
  explicit TarLinks(std::string_view path) : path_(path) {}

  // Fails unless the link that `tar` is at leads to a file of the archive.
  absl::Status Prepare(TarReader& tar, const Cancellation* cancellation);
  // Requires that Prepare has succeeded for that link.
  absl::StatusOr<String> Read(const TarReader& tar,
                              const Cancellation* cancellation) const;
  // Says that Prepare has seen every link, so that it changes nothing more.
  void Seal() { resolved_ = true; }

 private:
  absl::Status Resolve(const Cancellation* cancellation);
  absl::Status KeepTargets(const Cancellation* cancellation);

  const std::string path_;
  bool resolved_ = false;
  // Members are known by the reader's offset() before them.
  absl::flat_hash_map<uint64_t, uint64_t> targets_;
  absl::flat_hash_map<uint64_t, std::optional<String>> contents_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_TAR_LINKS_H_
