#ifndef HEADRACE_FRAMEWORK_QUEUE_RUN_INPUT_H_
#define HEADRACE_FRAMEWORK_QUEUE_RUN_INPUT_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/queue/backlog.h"

namespace headrace {

// An input whose consumer may read more of it than it uses at once.
class RunInput {
 public:
  absl::Status Open(DatasetPtr dataset, const IteratorContext& context) {
    HR_ASSIGN_OR_RETURN(input_,
                        IteratorBase::Create(std::move(dataset), context));
    return absl::OkStatus();
  }

  // What has been read and not taken.
  Backlog& held() { return held_; }
  // Reads up to `limit` results if it holds none. Returns false at the end.
  bool Fill(int64_t limit) {
    return !held_.empty() || reader_.Read(*input_, limit, held_);
  }

  // These are as for an iterator, and concern the results that were taken.
  absl::StatusOr<bool> GetNext(Element& element) {
    if (held_.empty()) return input_->GetNext(element);
    HR_RETURN_IF_ERROR(held_.Take(element));
    return true;
  }
  absl::Status Discard(int64_t count) {
    if (!held_.empty()) count -= held_.Drop(count);
    if (count > 0) reader_.Restart();
    return input_->Discard(count);
  }
  int64_t position() const {
    return held_.empty() ? input_->position() : held_.position();
  }
  IteratorState Save() { return held_.empty() ? input_->Save() : held_.Save(); }
  absl::Status Restore(const IteratorState& state) {
    return input_->Restore(state);
  }

 private:
  std::unique_ptr<IteratorBase> input_;
  RunReader reader_;
  Backlog held_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_RUN_INPUT_H_
