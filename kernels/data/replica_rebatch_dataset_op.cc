#include <algorithm>

#include "headrace/kernels/data/row_iterator.h"

namespace headrace {
namespace {

// Cuts each batch into `num_replicas` pieces of equal size, rounded up, so the
// last may be short or empty. The auto_shard pass makes this op.
class ReplicaRebatchDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(replicas_, Positive("num_replicas"));
    return absl::OkStatus();
  }

  class Iterator final : public UnaryIterator<ReplicaRebatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (piece_ == 0) {
        mark_ = input().Save();
        HR_ASSIGN_OR_RETURN(const bool found, ReadBatch());
        if (!found) return false;
      }
      element = batch_;
      for (Tensor& component : element.components) {
        const int64_t rows = component.dim(0);
        const int64_t size =
            rows == 0 ? 0 : (rows - 1) / dataset().replicas_ + 1;
        const int64_t begin = std::min(rows, piece_ * size);
        component = component.Rows(begin, std::min(rows, begin + size));
      }
      piece_ = (piece_ + 1) % dataset().replicas_;
      return true;
    }

    absl::StatusOr<bool> ReadBatch() {
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(batch_));
      if (found &&
          std::ranges::count(batch_.components, 0, &Tensor::rank) > 0) {
        return Describe(InvalidArgument("a scalar cannot be rebatched"));
      }
      return found;
    }

    void State(Archive& archive) override {
      archive.Field("piece", piece_);
      if (piece_ == 0) return archive.Input(input());
      archive.Field("mark", mark_);
      if (archive.restoring() &&
          archive.Check("piece", 0 < piece_ && piece_ < dataset().replicas_) &&
          archive.Update(input().Restore(mark_))) {
        archive.Check("mark", ReadBatch().value_or(false));
      }
    }

    int64_t piece_ = 0;
    IteratorState mark_;  // The input's state before `batch_`.
    Element batch_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t replicas_ = 1;
};

absl::StatusOr<ElementSpec> PieceElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, RowElement(c));
  for (TensorSpec& component : element)
    component.shape.InsertDim(0, kUnknownDim);
  return element;
}

HR_REGISTER_OP(
    "RebatchDataset(input_dataset: variant, num_replicas: int64) -> (handle: "
    "variant)")
    .Attr("use_fallback: bool = true")
    .Traits(kSplits | kPerElement)
    .With(DatasetOp<ReplicaRebatchDataset>(PieceElement));

}  // namespace
}  // namespace headrace
