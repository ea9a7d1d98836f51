// The one record of which files a part of a pipeline has read, and how they
// were then. Caches and checkpoints both keep one.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_RECORD_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_RECORD_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "headrace/framework/iterator_state.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/checkpoint/source.h"

namespace headrace {

// Thread-safe. It looks at a local file as that is opened.
class SourceRecord final : public SourceLog {
 public:
  enum Purpose {
    // Keeps all, and looks at remote files at once too.
    kFileCache,
    // Keeps all, to tell later pipelines of them.
    kMemoryCache,
    // Likewise, and hashes each file before it is read, since times do not show
    // all that is written through a map. It fails with FailedPrecondition for
    // what is no local file with an end, and past the limit of AllowHashing.
    kShelf,
    // Keeps the files that are open, and only the latest of the others.
    kCheckpoint,
  };

  // `outer`, which may be null, is told of everything too. Every log of a
  // pipeline is a SourceRecord.
  SourceRecord(Purpose purpose, SourceLog* outer)
      : purpose_(purpose), outer_(static_cast<SourceRecord*>(outer)) {}

  // For a source that was read earlier. `log` may be null.
  static void Note(SourceLog* log, const Source& source);
  // Notes all that this one has.
  void Tell(SourceLog* log) const;
  // Those, without looking at any.
  std::vector<Source> Noted() const;
  // For kShelf: a hash of what the files of Noted() held. See ContentsOfAll.
  uint64_t contents() const;
  // For kShelf: how many bytes it may hash in all.
  void AllowHashing(int64_t bytes) { most_hashed_ = bytes; }
  // From now on it only tells the outer one.
  void Stop();

  // Makes the files in which `state` has a position count as open, for as long
  // as the result lives.
  [[nodiscard]] Lease Reopen(const IteratorState& state);

  // What it has, in the order of the paths. It first looks at any that it has
  // not looked at, and leaves out those for which that fails.
  std::shared_ptr<const std::vector<Source>> Sources();

  // Why the record, or what was read, may be incomplete. Otherwise OK.
  absl::Status failure() const;

 private:
  // Each has its own allowance in a checkpoint.
  enum Kind { kOpened, kRead, kPattern, kNumKinds };
  struct Entry {
    std::optional<SourceState> state;
    Kind kind = kRead;
    int64_t age = 0;  // When it was last known to be in use, by `clock_`.
    std::vector<std::weak_ptr<const void>> opens = {};
  };
  using Name = std::pair<std::string, bool>;  // A path, and Source::is_pattern.

  std::shared_ptr<const Source> AddFile(std::string_view path,
                                        const Lease& open) override;
  void AddPattern(std::string_view pattern,
                  absl::Span<const std::string> matches) override;
  void AddOutage(const absl::Status& error) override;

  // Whether this or an outer record would make use of such a file.
  bool Wants(std::string_view path, bool is_open) const;
  void Add(Source source, const Lease& open);
  absl::StatusOr<uint64_t> HashForShelf(const Source& source);
  void Trim() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const Purpose purpose_;
  SourceRecord* const outer_;
  std::atomic<int> files_read_ = 0;
  std::atomic<int64_t> hashed_ = 0;
  std::atomic<int64_t> most_hashed_ = 0;
  std::atomic<bool> is_stopped_ = false;
  mutable Mutex mu_;
  std::map<Name, Entry> entries_ ABSL_GUARDED_BY(mu_);
  uint64_t contents_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t clock_ ABSL_GUARDED_BY(mu_) = 0;
  size_t trim_at_ ABSL_GUARDED_BY(mu_) = 0;
  // Null if something has been added since.
  std::shared_ptr<const std::vector<Source>> listed_ ABSL_GUARDED_BY(mu_);
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
};

// A hash of what the files among `sources` hold now.
absl::StatusOr<uint64_t> ContentsOfAll(absl::Span<const Source> sources);

// Looks at those that have no state, in parallel, since each may be a request
// to a store. Removes those for which that fails.
void LookAtAll(std::vector<Source>& sources);

// About how many bytes a checkpoint takes for a path after another.
size_t StoredSize(std::string_view path, std::string_view previous);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_SOURCE_RECORD_H_
