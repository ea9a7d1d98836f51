#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

// Reads its input `count` times, or if that is negative until an epoch is
// empty.
class RepeatDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(count_, Scalar<int64_t>("count"));
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t epoch = input().cardinality();
    if (count_ == 0 || epoch == 0) return 0;
    if (count_ < 0) return kInfiniteCardinality;
    if (epoch < 0) return epoch;
    const int64_t total = MultiplyDims(epoch, count_);
    return total < 0 ? kUnknownCardinality : total;
  }

  bool IsNoOp() const override { return count_ == 1; }

  class Iterator final : public UnaryIterator<RepeatDataset> {
    absl::Status Initialize() override {
      IteratorContext context = InputContext();
      context.random = context.random.InEpoch(epoch_);
      return OpenInput(context);
    }

    absl::StatusOr<bool> Next(Element& element) override {
      if (dataset().count_ == 0) return false;
      while (true) {
        absl::StatusOr<bool> result = input().GetNext(element);
        if (!result.ok() || *result) return result;
        HR_ASSIGN_OR_RETURN(const bool more, NextEpoch());
        if (!more) return false;
      }
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (dataset().count_ == 0) return 0;
      for (int64_t skipped = 0;;) {
        const int64_t before = input().position();
        HR_RETURN_IF_ERROR(input().Discard(count - skipped));
        skipped += input().position() - before;
        if (skipped == count) return skipped;
        HR_ASSIGN_OR_RETURN(const bool more, NextEpoch());
        if (!more) return skipped;
      }
    }

    void State(Archive& archive) override {
      archive.Field("epoch", epoch_);
      if (archive.restoring() && !archive.Update(Initialize())) return;
      archive.Input(input());
    }

    absl::StatusOr<bool> NextEpoch() {
      const int64_t count = dataset().count_;
      if (count < 0 ? input().position() == 0 : epoch_ + 1 >= count)
        return false;
      ++epoch_;
      HR_RETURN_IF_ERROR(Initialize());
      return true;
    }

    int64_t epoch_ = 0;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t count_ = 0;
};

HR_REGISTER_OP(
    "RepeatDataset(input_dataset: variant, count: int64) -> (handle: variant)")
    .With(DatasetOp<RepeatDataset>(SameElement));

}  // namespace
}  // namespace headrace
