#include <algorithm>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

// Yields the first `count` elements, or all if `count` is negative. Errors are
// passed on, and do not count.
class TakeDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(count_, Scalar<int64_t>("count"));
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t available = input().cardinality();
    if (count_ < 0 || available == kUnknownCardinality) return available;
    return available == kInfiniteCardinality ? count_
                                             : std::min(count_, available);
  }

  bool IsNoOp() const override { return count_ < 0; }

  class Iterator final : public UnaryIterator<TakeDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (taken_ >= dataset().count_) return false;
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      ++taken_;
      return found;
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      if (taken_ >= dataset().count_) return false;
      const int64_t before = run.size();
      absl::StatusOr<bool> result =
          input().GetRun(std::min(limit, dataset().count_ - taken_), run);
      taken_ += run.size() - before;
      return result;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors()) return IteratorBase::Skip(count);
      const int64_t before = input().position();
      HR_RETURN_IF_ERROR(
          input().Discard(std::min(count, dataset().count_ - taken_)));
      taken_ += input().position() - before;
      return input().position() - before;
    }

    void State(Archive& archive) override {
      archive.Counter("taken", taken_);
      archive.Input(input());
    }

    int64_t taken_ = 0;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return StridedAccess(input(), options, /*first=*/0, /*stride=*/1, count_);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t count_ = 0;
};

HR_REGISTER_OP(
    "TakeDataset(input_dataset: variant, count: int64) -> (handle: variant)")
    .Traits(kRearranges | kByPosition | kPassesRuns)
    .With(DatasetOp<TakeDataset>(SameElement));

}  // namespace
}  // namespace headrace
