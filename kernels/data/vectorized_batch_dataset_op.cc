// Maps and filters followed by a batch or a padded batch, with the functions
// called on runs of elements. A run that fails is done again element by
// element, so results, errors and batch boundaries are those of the separate
// ops.

#include <memory>
#include <optional>
#include <utility>

#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/chain_stream.h"

namespace headrace {
namespace {

class VectorizedBatchDataset final : public BatchingDataset {
 public:
  explicit VectorizedBatchDataset(ChainPlan plan) : plan_(std::move(plan)) {}

 private:
  absl::Status Initialize() override {
    if (!arguments("padded_shapes").empty()) {
      HR_RETURN_IF_ERROR(padder_.emplace().Initialize(*this));
    }
    return BatchingDataset::Initialize();
  }

  int64_t ComputeCardinality() const override {
    return plan_.chain->has_filter() ? kUnknownCardinality
                                     : BatchingDataset::ComputeCardinality();
  }

  class Iterator final : public DatasetIterator<VectorizedBatchDataset> {
    absl::Status Initialize() override {
      const VectorizedBatchDataset& op = dataset();
      batcher_ = op.padder_ ? RowBatcher::Padding(*op.padder_, context())
                            : RowBatcher::Stacking();
      return stream_.Open(op.plan_, op.inputs()[0], *this, model_node());
    }

    absl::StatusOr<bool> Next(Element& batch) override {
      const int64_t size = dataset().batch_size();
      int64_t count = 0;
      batcher_->Start();
      while (count < size) {
        const int64_t lacking = size - count;
        HR_ASSIGN_OR_RETURN(const ChainStream::Part part,
                            stream_.Take(lacking, /*ahead=*/lacking));
        if (part.size() == 0) break;
        batcher_->Add(*part.rows, part.begin, part.end, *part.run);
        count += part.size();
      }
      if (count < (dataset().drop_remainder() ? size : 1)) return false;
      HR_RETURN_IF_ERROR(Describe(batcher_->Finish(batch)));
      // Then the batch is the only holder of its tensors.
      stream_.Release();
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      if (!KnowsOfNoErrors() || dataset().plan_.chain->has_filter()) {
        return IteratorBase::Skip(count);
      }
      HR_ASSIGN_OR_RETURN(const int64_t rows,
                          stream_.Discard(dataset().RowsOf(count), context()));
      return dataset().BatchesOf(rows);
    }

    void State(Archive& archive) override {
      stream_.State(*this, /*later=*/1, archive);
    }

    ChainStream stream_;
    std::unique_ptr<RowBatcher> batcher_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  const ChainPlan plan_;
  std::optional<Padder> padder_;
};

absl::StatusOr<ElementSpec> BatchedResult(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, StageChain::ResultElement(c));
  return BatchedElement(c, std::move(element));
}

absl::StatusOr<ElementSpec> PaddedResult(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, StageChain::ResultElement(c));
  return PaddedElement(c, std::move(element));
}

HR_REGISTER_OP(
    "_VectorizedBatchDataset(input_dataset: variant, batch_size: int64, "
    "drop_remainder: bool) -> (handle: variant)")
    .Traits(kReadsToEnd)
    .With(VectorizedOp<VectorizedBatchDataset>(BatchedResult));

HR_REGISTER_OP(
    "_VectorizedPaddedBatchDataset(input_dataset: variant, batch_size: int64, "
    "padded_shapes: N*int64, padding_values: [Toutput_types], "
    "drop_remainder: bool) -> (handle: variant)")
    .Traits(kReadsToEnd)
    .With(VectorizedOp<VectorizedBatchDataset>(PaddedResult));

}  // namespace
}  // namespace headrace
