// Gives each lane the same number of batches, where its input has that many or
// one off. With `split` a lane that is one short cuts one of its last batches
// in two. Without, a lane that has one more drops it.

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

// 0 unless all the components have that many.
int64_t RowsOf(const absl::StatusOr<Element>& batch) {
  if (!batch.ok() || batch->components.empty()) return 0;
  const auto rows = [](const Tensor& component) {
    return component.rank() == 0 ? 0 : component.shape().dims()[0];
  };
  const auto [least, most] = std::ranges::minmax(batch->components, {}, rows);
  return rows(least) == rows(most) ? rows(least) : 0;
}

class EvenStepsDataset final : public DatasetBase {
  absl::Status Initialize() override {
    steps_ = attr("steps").i();
    return steps_ < 0 ? InvalidArgument("steps must not be negative")
                      : absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return steps_; }

  class Dropper final : public UnaryIterator<EvenStepsDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (position() < dataset().steps_) return input().GetNext(element);
      // Unlike take(), it lets a cache before it become complete.
      HR_RETURN_IF_ERROR(input().Discard(2));
      return false;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      HR_RETURN_IF_ERROR(
          input().Discard(std::min(count, dataset().steps_ - position())));
      return std::min(input().position(), dataset().steps_) - position();
    }
  };

  class Splitter final : public UnaryIterator<EvenStepsDataset> {
    // The last batch may have a single row, but then the one before has more.
    int64_t tail_start() const {
      return std::max<int64_t>(dataset().steps_ - 3, 0);
    }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= tail_start() && !has_tail_) ReadTail();
      if (tail_.empty()) return input().GetNext(element);
      absl::StatusOr<Element> next = std::move(tail_.front());
      tail_.pop_front();
      HR_ASSIGN_OR_RETURN(element, std::move(next));
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (position() < tail_start()) {
        HR_RETURN_IF_ERROR(
            input().Discard(std::min(count, tail_start() - position())));
        if (input().position() - position() == count ||
            input().position() < tail_start()) {
          return input().position() - position();
        }
      }
      int64_t skipped = 0;
      if (!has_tail_) {
        skipped = input().position() - position();
        ReadTail();
      }
      HR_ASSIGN_OR_RETURN(const int64_t more,
                          IteratorBase::Skip(count - skipped));
      return skipped + more;
    }

    void ReadTail() {
      has_tail_ = true;
      before_tail_ = input().Save();
      const int64_t wanted = dataset().steps_ - tail_start();
      while (std::ssize(tail_) < wanted) {
        Element element;
        const absl::StatusOr<bool> result = input().GetNext(element);
        if (result.ok() && !*result) break;
        tail_.push_back(result.ok()
                            ? absl::StatusOr<Element>(std::move(element))
                            : result.status());
      }
      if (std::ssize(tail_) < wanted) SplitLargest();
    }

    void SplitLargest() {
      const auto largest = std::ranges::max_element(tail_, {}, RowsOf);
      const int64_t rows = largest == tail_.end() ? 0 : RowsOf(*largest);
      if (rows < 2) return;
      Element first = **largest;
      for (Tensor& part : first.components) part = part.Rows(0, rows / 2);
      for (Tensor& part : (*largest)->components) {
        part = part.Rows(rows / 2, rows);
      }
      tail_.insert(largest, std::move(first));
    }

    void State(Archive& archive) override {
      IteratorState state =
          archive.restoring() || has_tail_ ? before_tail_ : input().Save();
      archive.Field("input", state);
      if (!archive.restoring() || !archive.Update(input().Restore(state)) ||
          position() <= tail_start()) {
        return;
      }
      ReadTail();
      archive.Update(IteratorBase::Skip(position() - tail_start()).status());
    }

    bool has_tail_ = false;
    IteratorState before_tail_;
    std::deque<absl::StatusOr<Element>> tail_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    if (attr("split").b()) return std::make_unique<Splitter>();
    return std::make_unique<Dropper>();
  }

  int64_t steps_ = 0;
};

HR_REGISTER_OP("_EvenStepsDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("steps: int")
    .Attr("split: bool")
    .Traits(kReadsToEnd)
    .With(DatasetOp<EvenStepsDataset>(SameElement));

}  // namespace
}  // namespace headrace
