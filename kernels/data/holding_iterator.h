#ifndef HEADRACE_KERNELS_DATA_HOLDING_ITERATOR_H_
#define HEADRACE_KERNELS_DATA_HOLDING_ITERATOR_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/queue/marker.h"

namespace headrace {

struct Held {
  int64_t position = 0;  // In the input.
  IteratorState mark;    // The input's state before it.
  Element element;
};
using HeldPtr = std::shared_ptr<Held>;

// The iterator of an op that holds elements of its input, and lets them go in
// any order. Its state has their positions, and restoring reads them again.
template <typename Dataset>
class HoldingIterator : public UnaryIterator<Dataset> {
 protected:
  // Reads the input's next element, or returns false at the end.
  absl::StatusOr<bool> Hold(Held& held) {
    held.position = this->input().position();
    held.mark = marker_.Mark(this->input());
    absl::StatusOr<bool> found = this->input().GetNext(held.element);
    if (found.value_or(false)) {
      compactor_.Keep(absl::MakeSpan(held.element.components));
    }
    return found;
  }
  // The same, with null for the end.
  absl::StatusOr<HeldPtr> Hold() {
    auto held = std::make_shared<Held>();
    HR_ASSIGN_OR_RETURN(const bool found, Hold(*held));
    return found ? held : nullptr;
  }

  // Saves or restores the input and `held`, in which an element may recur.
  void HeldState(Archive& archive, std::vector<HeldPtr>& held) {
    std::vector<int64_t> positions;
    for (const HeldPtr& each : held) positions.push_back(each->position);
    int64_t end = this->input().position();
    IteratorState mark = this->input().Save();
    archive.Update(mark.refusal());
    if (!held.empty()) mark = std::ranges::min(held, {}, &Held::position)->mark;
    archive.Field("positions", positions);
    archive.Counter("end", end);
    archive.Field("mark", mark);
    if (archive.restoring() && archive.status().ok()) {
      archive.Update(ReadAgain(mark, positions, end, held));
    }
  }

  // For a subclass that has opened its input anew.
  void ForgetMarks() { marker_ = {}; }

 private:
  // Saving lists no more than this many positions for each result since the
  // last time. Until then, the state is the last one and a count of results.
  static constexpr int64_t kPositionsPerResult = 128;

  virtual int64_t num_held() const = 0;

  IteratorState Save() final {
    const int64_t position = this->position();
    if (saved_at_ == 0 ||
        position - saved_at_ >= num_held() / kPositionsPerResult) {
      saved_ = IteratorBase::Save();
      saved_at_ = position;
    }
    return {saved_.fields, position - saved_at_};
  }

  absl::Status ReadAgain(const IteratorState& mark,
                         const std::vector<int64_t>& positions, int64_t end,
                         std::vector<HeldPtr>& held) {
    IteratorBase& input = this->input();
    HR_RETURN_IF_ERROR(input.Restore(mark));
    const int64_t begin = input.position();
    std::vector<int64_t> sorted = positions;
    std::ranges::sort(sorted);
    sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
    std::vector<Element> picked;
    if (begin <= end &&
        (sorted.empty() || (begin <= sorted[0] && sorted.back() < end))) {
      HR_RETURN_IF_ERROR(input.Pick(sorted, picked));
      HR_RETURN_IF_ERROR(input.Discard(end - input.position()));
    }
    if (picked.size() < sorted.size() || input.position() != end) {
      return this->Describe(FailedPrecondition(
          "the input is not what it was when the state was saved"));
    }
    std::vector<HeldPtr> all;
    for (size_t i = 0; i < sorted.size(); ++i) {
      compactor_.Keep(absl::MakeSpan(picked[i].components));
      all.push_back(std::make_shared<Held>(
          sorted[i], mark.After(sorted[i] - begin), std::move(picked[i])));
    }
    for (const int64_t position : positions) {
      held.push_back(
          all[std::ranges::lower_bound(sorted, position) - sorted.begin()]);
    }
    return absl::OkStatus();
  }

  Marker marker_;
  Compactor compactor_;
  IteratorState saved_;
  int64_t saved_at_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_HOLDING_ITERATOR_H_
