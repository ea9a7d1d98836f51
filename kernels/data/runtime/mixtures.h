// Mixtures whose weights and sources may change at a restore.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_MIXTURES_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_MIXTURES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/proto/checkpoint.pb.h"

namespace headrace {

// Whether it mixes sources that have names. Those are its first inputs.
bool IsMixture(const Node& node);

// By source. They are whole numbers, so that no machine rounds a choice its own
// way, and add up to about kWholeShare.
using Shares = std::map<std::string, int64_t>;
inline constexpr int64_t kWholeShare = int64_t{1} << 50;

absl::StatusOr<Shares> SharesOf(const Node& mixture, const Tensor& weights);
proto::Shares EncodeShares(const Shares& shares);
absl::StatusOr<Shares> DecodeShares(const proto::Shares& stored);

// A branch is what feeds one source of a mixture, and is named as in
// "web/english". What is in no source has the branch "". A pipeline's graph has
// each branch apart from the others, and a checkpoint compares each by itself.
std::string BranchWithin(std::string_view outer, std::string_view source);
absl::flat_hash_map<const Node*, std::string> BranchesOf(const Output& graph);

// What identifies a mixture of a pipeline's graph, whichever sources it has.
inline constexpr std::string_view kMixtureAttr = "_mixture";
std::optional<uint64_t> MixtureId(const Node& node);

// Remembers the shares that a pipeline's mixtures had before a restore changed
// them. Later stages hold marks from those times, and what they read again must
// be what they had read. Thread-safe.
class MixtureLedger {
 public:
  using SharesPtr = std::shared_ptr<const Shares>;

  // One of a mixture's iterators.
  struct Place {
    uint64_t mixture = 0;
    int64_t lane = 0;  // As in RandomState.
    uint64_t iterator = 0;
  };
  struct End {
    uint64_t iterator = 0;
    int64_t length = 0;
  };
  struct Change {
    SharesPtr before;  // They hold for all that the restore reads.
    // The error if it has ended, where the new shares would have had it go on.
    absl::Status if_ended = {};
  };
  struct Record {
    // By iterator, and by the position at which the era ended.
    std::map<uint64_t, std::map<int64_t, SharesPtr>> past = {};
    // The latest end that was met, by mixture and lane. It may have been met by
    // reading ahead.
    std::map<std::pair<uint64_t, int64_t>, End> ends = {};
    // By mixture, for the restore that is to come.
    std::map<uint64_t, Change> changes = {};
  };
  // Positions [begin, end) of an iterator have the same shares.
  struct Era {
    int64_t begin = 0;
    int64_t end = 0;
    SharesPtr shares = nullptr;  // Null for the mixture's own.
  };

  explicit MixtureLedger(Record record) : record_(std::move(record)) {}

  // During a restore that changes the mixture, an era may turn out to end
  // later.
  Era At(const Place& place, int64_t position);
  void NoteEnd(const Place& place, int64_t length);
  // Makes the restore fail, even if the error is among what it discards.
  void Refuse(const absl::Status& why);
  // From here on, mixtures have their own shares.
  absl::Status EndRestore();

  Record Save() const;

 private:
  mutable Mutex mu_;
  Record record_ ABSL_GUARDED_BY(mu_);
  // By iterator: how far the restore has read, and the era that it extends.
  std::map<uint64_t, int64_t> read_ ABSL_GUARDED_BY(mu_);
  std::map<uint64_t, Era> reached_ ABSL_GUARDED_BY(mu_);
  absl::Status refusal_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_MIXTURES_H_
