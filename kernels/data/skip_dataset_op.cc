#include <algorithm>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

// Drops the first `count` elements, or all if `count` is negative. Errors among
// them are passed on, and do not count.
class SkipDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(count_, Scalar<int64_t>("count"));
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t available = input().cardinality();
    if (available < 0) return available;
    return count_ < 0 ? 0 : std::max<int64_t>(0, available - count_);
  }

  bool IsNoOp() const override { return count_ == 0; }

  class Iterator final : public UnaryIterator<SkipDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (dataset().count_ < 0) return false;
      for (; skipped_ < dataset().count_; ++skipped_) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) return false;
      }
      return input().GetNext(element);
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      constexpr int64_t kMostAtOnce = 1024;
      if (dataset().count_ < 0) return false;
      while (skipped_ < dataset().count_) {
        const int64_t count =
            std::min(dataset().count_ - skipped_, kMostAtOnce);
        ElementRun dropped(ElementRun::Use::kHandOver);
        dropped.Start(count);
        absl::StatusOr<bool> result = input().GetRun(count, dropped);
        skipped_ += dropped.size();
        if (!result.value_or(false)) return result;
      }
      return input().GetRun(limit, run);
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors() || dataset().count_ < 0)
        return IteratorBase::Skip(count);
      HR_RETURN_IF_ERROR(input().Discard(dataset().count_ - skipped_));
      skipped_ = dataset().count_;
      const int64_t before = input().position();
      HR_RETURN_IF_ERROR(input().Discard(count));
      return input().position() - before;
    }

    void State(Archive& archive) override {
      archive.Counter("skipped", skipped_);
      archive.Input(input());
    }

    int64_t skipped_ = 0;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return StridedAccess(input(), options, std::max<int64_t>(count_, 0),
                         /*stride=*/1, /*limit=*/count_ < 0 ? 0 : -1);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t count_ = 0;
};

HR_REGISTER_OP(
    "SkipDataset(input_dataset: variant, count: int64) -> (handle: variant)")
    .Traits(kRearranges | kByPosition | kPassesRuns | kReadsToEnd)
    .With(DatasetOp<SkipDataset>(SameElement));

}  // namespace
}  // namespace headrace
