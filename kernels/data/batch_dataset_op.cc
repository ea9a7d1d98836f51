#include "headrace/kernels/data/batch_util.h"

namespace headrace {
namespace {

// An error ends the batch that it falls in, whose earlier rows are dropped.
class BatchDataset final : public BatchingDataset {
  class Iterator final : public UnaryIterator<BatchDataset> {
    absl::Status Initialize() override {
      model_node().SetRatio(dataset().expected_rows());
      if (dataset().attr("parallel_copy").b()) builder_.SplitCopies(context());
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& batch) override {
      builder_.Start(dataset().expected_rows());
      while (builder_.rows() < dataset().batch_size()) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(row_));
        if (found) {
          builder_.Add(row_);
        } else if (builder_.rows() == 0 || dataset().drop_remainder()) {
          return false;
        } else {
          break;
        }
      }
      HR_RETURN_IF_ERROR(Describe(builder_.Finish(batch)));
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors()) return IteratorBase::Skip(count);
      const int64_t before = input().position();
      HR_RETURN_IF_ERROR(input().Discard(dataset().RowsOf(count)));
      return dataset().BatchesOf(input().position() - before);
    }

    BatchBuilder builder_;
    Element row_;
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
    .Traits(kBatching)
    .With(DatasetOp<BatchDataset>(BatchElement));

}  // namespace
}  // namespace headrace
