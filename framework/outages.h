// Errors that may pass, and how a restore copes with them.
//
// A restore goes over some results again, and counts on finding what it found
// before. An outage would not come again by itself, and all that follows would
// shift. So a checkpoint holds the places of the latest ones, and after a
// restore each recurs in its place.

#ifndef HEADRACE_FRAMEWORK_OUTAGES_H_
#define HEADRACE_FRAMEWORK_OUTAGES_H_

#include <cstdint>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/mutex.h"

namespace headrace {

// A reader's `step`: a record of a file, or by default opening it.
inline uint64_t FileStep(int64_t file, int64_t record = -1) {
  return ~((static_cast<uint64_t>(file) << 40) + record + 1);
}

// Those of one pipeline. Thread-safe.
class Outages {
 public:
  struct Record {
    struct Entry {
      uint64_t place = 0;
      absl::StatusCode code = absl::StatusCode::kUnavailable;
    };
    std::vector<Entry> latest = {};
    bool is_whole = true;  // Whether there were no others.
  };

  explicit Outages(Record earlier);

  // For a stage that reaches outside, before and after it does. `step` tells
  // apart the calls that are made with one context.
  static absl::Status Recurring(const IteratorContext& context, uint64_t step) {
    if (context.outages == nullptr || context.outages->earlier_.empty()) {
      return absl::OkStatus();
    }
    return context.outages->Find(context, step);
  }
  static absl::Status Tag(const IteratorContext& context, uint64_t step,
                          absl::Status error);

  // For whoever drops an error or hands it to the user. One that is still on
  // its way when a checkpoint is taken has had no effect, and need not recur.
  void Settle(const absl::Status& error);

  Record Save() const;
  // An outage that shifted the results which a restore went over, or OK.
  absl::Status upset() const;

 private:
  absl::Status Find(const IteratorContext& context, uint64_t step) const;
  void NoteIfRestoring(uint64_t place, const absl::Status& error)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  absl::flat_hash_map<uint64_t, absl::StatusCode> earlier_;
  mutable Mutex mu_;
  Record record_ ABSL_GUARDED_BY(mu_);
  absl::Status upset_ ABSL_GUARDED_BY(mu_);
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_OUTAGES_H_
