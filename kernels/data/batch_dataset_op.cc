#include "headrace/kernels/data/batch_util.h"

namespace headrace {
namespace {

class BatchDataset final : public BatchingDataset {
  class Iterator final : public BatchingIterator<BatchDataset> {
    absl::Status Initialize() override {
      model_node().SetRatio(dataset().expected_rows());
      if (dataset().attr("parallel_copy").b()) run_.SplitCopies(context());
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& batch) override {
      run_.Start(dataset().expected_rows());
      HR_ASSIGN_OR_RETURN(const bool found, Collect(run_));
      if (found) HR_RETURN_IF_ERROR(Describe(run_.Stack(batch)));
      return found;
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& outer) override {
      do {
        run_.Start(dataset().expected_rows());
        HR_ASSIGN_OR_RETURN(const bool found, Collect(run_));
        if (!found) return false;
        HR_RETURN_IF_ERROR(Describe(run_.StackInto(outer)));
      } while (--limit > 0 && !outer.is_full());
      return true;
    }

    ElementRun run_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return StackedAccess(options);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> BatchElement(InferenceContext& c) {
  return BatchedElement(c, InputElement(c));
}

HR_REGISTER_OP(
    "BatchDatasetV2(input_dataset: variant, batch_size: int64, drop_remainder: "
    "bool) -> (handle: variant)")
    .Attr("parallel_copy: bool = false")
    .Traits(kBatching | kPassesRuns)
    .With(DatasetOp<BatchDataset>(BatchElement));

}  // namespace
}  // namespace headrace
