// An iterator's position, from which another iterator can carry on.

#ifndef HEADRACE_FRAMEWORK_ITERATOR_STATE_H_
#define HEADRACE_FRAMEWORK_ITERATOR_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "headrace/framework/tensor.h"

namespace headrace {

struct Source;

// "Take these fields, then discard `skip` results." So a queue that has run
// ahead of its consumer needs only the state from before the run that the
// consumer is in. Immutable, and cheap to copy.
//
// Stages that map results one to one (maps, prefetching, options) have no state
// but their input's. Adding, removing, fusing or parallelizing them therefore
// leaves the state of a pipeline as it was. A stage that stands for several
// others saves the state that those would have had (see Archive::Within). So a
// state is laid out as the graph that was written, whatever the optimizer did.
struct IteratorState {
  struct Fields;

  // Why this state cannot be resumed from exactly, or OK.
  absl::Status refusal() const;
  // The state `count` results later.
  IteratorState After(int64_t count) const { return {fields, skip + count}; }

  std::shared_ptr<const Fields> fields;  // Null for an iterator that is new.
  int64_t skip = 0;
};

struct IteratorState::Fields {
  absl::InlinedVector<int64_t, 6> numbers;
  absl::InlinedVector<IteratorState, 1> states;
  std::vector<Tensor> tensors;
  absl::Status refusal;
  std::shared_ptr<const Source> file = nullptr;  // See Archive::InFile.
};

// Saves or restores an iterator's fields, so that one method describes both.
// Fields are found by their order; their names are for messages.
class Archive {
 public:
  explicit Archive(IteratorState::Fields& saved) : out_(&saved) {}
  explicit Archive(const IteratorState::Fields& saved) : in_(&saved) {}

  bool restoring() const { return in_ != nullptr; }

  void Field(std::string_view name, int64_t& value);
  void Field(std::string_view name, bool& value);
  void Field(std::string_view name, std::vector<int64_t>& values);
  void Field(std::string_view name, Tensor& value);
  void Field(std::string_view name, IteratorState& value);
  // A field that is counted on from, and so is refused if that could overflow.
  void Counter(std::string_view name, int64_t& value);
  // For an iterator, or whatever else has its Save and Restore. When restoring,
  // `input` must not have been used yet.
  template <typename Saved>
  void Input(Saved& input) {
    IteratorState state = restoring() ? IteratorState() : input.Save();
    Field("input", state);
    if (restoring() && status_.ok()) Update(input.Restore(state));
  }
  // Says that the state is a position in this file, which may be null. Then a
  // checkpoint notes the file, however far a queue has read beyond it.
  void InFile(const std::shared_ptr<const Source>& file) {
    if (!restoring()) out_->file = file;
  }

  // For a fused stage, which is at `position`. Runs `inner` on the state of the
  // written stage that is `levels` inputs further back. Those in between must
  // have no state but their input's, and nothing may depend on their positions.
  // Restoring fails if they have more, and the pipeline is then run unfused.
  void Within(int64_t levels, int64_t position,
              absl::FunctionRef<void(Archive&)> inner);

  // Records a failure: to restore, or when saving, the reason why the state
  // cannot be resumed from. Returns whether everything is OK so far.
  bool Update(const absl::Status& status);
  // Fails unless a restored field is `valid`. Stored state is a user's input.
  bool Check(std::string_view name, bool valid);

  const absl::Status& status() const { return status_; }

 private:
  IteratorState::Fields* out_ = nullptr;
  const IteratorState::Fields* in_ = nullptr;
  size_t next_number_ = 0;
  size_t next_state_ = 0;
  size_t next_tensor_ = 0;
  absl::Status status_;
};

// While it lives, the queues that this thread reads do not start to work ahead.
// Restoring reads some results again and discards the many between them, which
// would otherwise all be computed. Very wide queues of work that waits still
// start, since their width gains more than that costs. So does one whose every
// result is needed, as before a filter.
class RestoreScope {
 public:
  // If it `is_exact`, no stage reads more than the restore needs.
  explicit RestoreScope(bool is_exact = false);
  RestoreScope(const RestoreScope&) = delete;
  RestoreScope& operator=(const RestoreScope&) = delete;
  ~RestoreScope();

  static bool IsActive();
  static bool IsExact();

 private:
  const RestoreScope* const outer_;
  const bool is_exact_;
};

// The state of a stage whose order depends on timing, which is a refusal.
IteratorState UnorderedState();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ITERATOR_STATE_H_
