#include <algorithm>
#include <vector>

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

  // One iterator serves a whole chain a.concatenate(b).concatenate(c), which
  // a loop may have made thousands long.
  class Iterator final : public DatasetIterator<ConcatenateDataset> {
    absl::Status Initialize() override {
      const ConcatenateDataset* link = &dataset();
      while (true) {
        parts_.push_back(&link->inputs()[1]);
        const auto* before =
            dynamic_cast<const ConcatenateDataset*>(&link->input());
        if (before == nullptr) break;
        link = before;
      }
      parts_.push_back(&link->inputs()[0]);
      std::ranges::reverse(parts_);
      return Open(0);
    }

    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        absl::StatusOr<bool> result = input_->GetNext(element);
        if (!result.ok() || *result || in_last_part()) return result;
        HR_RETURN_IF_ERROR(Open(part_ + 1));
      }
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      for (int64_t skipped = 0;;) {
        const int64_t before = input_->position();
        HR_RETURN_IF_ERROR(input_->Discard(count - skipped));
        skipped += input_->position() - before;
        if (skipped == count || in_last_part()) return skipped;
        HR_RETURN_IF_ERROR(Open(part_ + 1));
      }
    }

    void State(Archive& archive) override {
      archive.Field("part", part_);
      if (archive.restoring() &&
          archive.Check("part", 0 <= part_ && part_ < std::ssize(parts_))) {
        archive.Update(Open(part_));
      }
      archive.Input(*input_);
    }

    bool in_last_part() const { return part_ + 1 == std::ssize(parts_); }

    absl::Status Open(int64_t part) {
      part_ = part;
      HR_ASSIGN_OR_RETURN(
          input_, Create(*parts_[part], InputContext(static_cast<int>(part))));
      return absl::OkStatus();
    }

    std::vector<const DatasetPtr*> parts_;
    int64_t part_ = 0;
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
