#ifndef HEADRACE_FRAMEWORK_QUEUE_MARKER_H_
#define HEADRACE_FRAMEWORK_QUEUE_MARKER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// Gives an input's state cheaply enough to take it before every element, for
// an op that reads its buffered elements again rather than store them. The
// state is a recent one, plus a number of results to discard.
class Marker {
 public:
  // Always pass the same input. A mark may lack a refusal that came later, so
  // whoever saves one also records that of input.Save().
  IteratorState Mark(IteratorBase& input) {
    if (input.position() - position_ >= kStride) {
      state_ = input.Save();
      position_ = input.position();
    }
    return state_.After(input.position() - position_);
  }

 private:
  static constexpr int64_t kStride = 32;

  IteratorState state_;
  // The first mark is the input's own state, so none lies before a restore.
  int64_t position_ = -kStride;
};

// Reads an element that the input yielded before the state was saved.
inline absl::Status ReadAgain(IteratorBase& input, Element& element) {
  HR_ASSIGN_OR_RETURN(const bool found, input.GetNext(element));
  if (found) return absl::OkStatus();
  return FailedPrecondition(
      "the input is shorter than when the state was saved");
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_MARKER_H_
