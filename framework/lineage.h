// What a dataset remembers from one iterator to the next.

#ifndef HEADRACE_FRAMEWORK_LINEAGE_H_
#define HEADRACE_FRAMEWORK_LINEAGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/types/span.h"
#include "headrace/framework/mutex.h"

namespace headrace {

// What one stage of one pipeline draws from.
struct StageKey {
  uint64_t entropy = 0;
  int64_t iteration = 0;  // How many passes its dataset had begun before.
  // The seeds within the stage that the user did not give. See chosen_seeds.h.
  std::vector<int64_t> seeds = {};
  bool is_common = false;  // Whether every process has this entropy.
  bool format_1 = false;   // See kFormat1Attr.
};
using PipelineKeys = std::vector<StageKey>;

// Equal keys give equal bytes.
std::string EncodeKeys(absl::Span<const StageKey> keys);
std::optional<PipelineKeys> DecodeKeys(std::string_view bytes);

// It stands beside the graph, and is the only part of a dataset that changes.
// Thread-safe.
class Lineage {
 public:
  static constexpr int64_t kWhole = -1;

  struct State {
    std::string Encode() const;
    static std::optional<State> Decode(std::string_view bytes);

    uint64_t entropy = 0;  // Drawn when first needed, and anew after a fork.
    // By the index of the shard that they were for, or else kWhole.
    std::map<int64_t, int64_t> passes = {};
    // What a checkpoint brought, for the keys of all later iterators.
    std::vector<int64_t> seeds = {};
    bool format_1 = false;
    // Of a memory cache that is complete: the keys of the stages before it.
    std::string kept = {};
  };
  // Whether take() and skip() have been called on the dataset.
  enum Selection { kTaken = 1, kSkipped = 2 };

  Lineage() = default;
  // Starts as the original that Lasting() came from.
  explicit Lineage(std::string_view lasting);

  State Get() const;
  void Set(State state);
  // What a copy of the dataset must have as well, or "" if there is nothing.
  std::string Lasting() const;

  // The key of a new pipeline, which makes this many passes over the dataset.
  StageKey Begin(int64_t passes, int64_t shard = kWhole);
  // Counts all passes up to `pass` as begun.
  void Reach(int64_t pass);
  // Sets State::kept, unless it is set. Returns whether it is `keys`.
  bool Keep(std::string_view keys);
  // Returns whether this completes the pair.
  bool Note(Selection selection);

 private:
  mutable Mutex mu_;
  State state_ ABSL_GUARDED_BY(mu_);
  int forks_ ABSL_GUARDED_BY(mu_) = 0;  // When the entropy was set.
  int selections_ ABSL_GUARDED_BY(mu_) = 0;
};

// A pass over a divided pipeline that does not count yet. One rank may look at
// an element, and must stay in the others' epoch.
struct PendingEpoch {
  Lineage* lineage = nullptr;
  int64_t number = 0;
  bool is_whole = false;  // Whether the pipeline ends only when that pass does.
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_LINEAGE_H_
