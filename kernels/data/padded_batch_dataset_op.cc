#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/padder.h"

namespace headrace {
namespace {

class PaddedBatchDataset final : public BatchingDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(padder_.Initialize(*this));
    return BatchingDataset::Initialize();
  }

  class Iterator final : public BatchingIterator<PaddedBatchDataset> {
    absl::StatusOr<bool> Next(Element& batch) override {
      run_.Start(0);
      HR_ASSIGN_OR_RETURN(const bool found, Collect(run_));
      if (found) {
        HR_RETURN_IF_ERROR(
            Describe(dataset().padder_.Pad(context(), run_, batch)));
      }
      return found;
    }

    ElementRun run_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  Padder padder_;
};

absl::StatusOr<ElementSpec> PaddedBatchElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec row, PaddedElement(c, InputElement(c)));
  return BatchedElement(c, std::move(row));
}

HR_REGISTER_OP(
    "PaddedBatchDatasetV2(input_dataset: variant, batch_size: int64, "
    "padded_shapes: N*int64, padding_values: [Toutput_types], "
    "drop_remainder: bool) -> (handle: variant)")
    .Attr("parallel_copy: bool = false")
    .Traits(kBatching)
    .With(DatasetOp<PaddedBatchDataset>(PaddedBatchElement));

}  // namespace
}  // namespace headrace
