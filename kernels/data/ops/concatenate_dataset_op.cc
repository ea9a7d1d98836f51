#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/ops/element_specs.h"

namespace headrace {
namespace {

// Yields the results of its first input, and then those of its second, which
// is not opened before.
class ConcatenateDataset final : public DatasetBase {
  int64_t ComputeCardinality() const override {
    const int64_t first = inputs()[0]->cardinality();
    const int64_t second = inputs()[1]->cardinality();
    if (first == kInfiniteCardinality || second == kInfiniteCardinality) {
      return kInfiniteCardinality;
    }
    if (first < 0 || second < 0) return kUnknownCardinality;
    const int64_t total = AddDims(first, second);
    return total < 0 ? kUnknownCardinality : total;
  }

  class Iterator final : public DatasetIterator<ConcatenateDataset> {
    absl::Status Initialize() override { return Open(false); }

    absl::StatusOr<bool> Next(Element& element) override {
      absl::StatusOr<bool> result = input_->GetNext(element);
      if (!result.ok() || *result || in_second_) return result;
      HR_RETURN_IF_ERROR(Open(true));
      return input_->GetNext(element);
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      for (int64_t skipped = 0;;) {
        const int64_t before = input_->position();
        HR_RETURN_IF_ERROR(input_->Discard(count - skipped));
        skipped += input_->position() - before;
        if (skipped == count || in_second_) return skipped;
        HR_RETURN_IF_ERROR(Open(true));
      }
    }

    void State(Archive& archive) override {
      archive.Field("in_second", in_second_);
      if (archive.restoring() && in_second_) archive.Update(Open(true));
      archive.Input(*input_);
    }

    absl::Status Open(bool second) {
      in_second_ = second;
      HR_ASSIGN_OR_RETURN(
          input_, Create(dataset().inputs()[second], InputContext(second)));
      return absl::OkStatus();
    }

    bool in_second_ = false;
    std::unique_ptr<IteratorBase> input_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> ConcatenatedElement(InferenceContext& c) {
  return CommonElement(InputElement(c, 0), InputElement(c, 1));
}

HR_REGISTER_OP(
    "ConcatenateDataset(input_dataset: variant, another_dataset: variant) -> "
    "(handle: variant)")
    .Traits(kRearranges)
    .With(DatasetOp<ConcatenateDataset>(ConcatenatedElement));

}  // namespace
}  // namespace headrace
