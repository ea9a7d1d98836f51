#ifndef HEADRACE_KERNELS_DATA_STREAM_H_
#define HEADRACE_KERNELS_DATA_STREAM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/framework/iterator.h"
#include "headrace/framework/ordered_queue.h"

namespace headrace {

// An iterator, or a queue over one.
class Stream {
 public:
  absl::Status Open(DatasetPtr dataset, const IteratorContext& context,
                    std::optional<OrderedQueue::Options> queue) {
    if (queue) {
      HR_ASSIGN_OR_RETURN(
          queue_,
          OrderedQueue::Create(std::move(dataset), context, *std::move(queue)));
    } else {
      HR_ASSIGN_OR_RETURN(iterator_,
                          IteratorBase::Create(std::move(dataset), context));
    }
    return absl::OkStatus();
  }

  bool is_open() const { return queue_ != nullptr || iterator_ != nullptr; }
  bool works_ahead() const { return queue_ != nullptr && queue_->started(); }
  OrderedQueue& queue() { return *queue_; }

  absl::StatusOr<bool> GetNext(Element& element) {
    return queue_ ? queue_->GetNext(element) : iterator_->GetNext(element);
  }
  int64_t position() const {
    return queue_ ? queue_->position() : iterator_->position();
  }
  absl::Status DiscardUpTo(int64_t end) {
    const int64_t count = end - position();
    return queue_ ? queue_->Discard(count) : iterator_->Discard(count);
  }
  IteratorState Save() { return queue_ ? queue_->Save() : iterator_->Save(); }
  absl::Status Restore(const IteratorState& state) {
    return queue_ ? queue_->Restore(state) : iterator_->Restore(state);
  }

 private:
  std::unique_ptr<IteratorBase> iterator_;
  std::unique_ptr<OrderedQueue> queue_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_STREAM_H_
