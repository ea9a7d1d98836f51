#include <algorithm>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/row_iterator.h"

namespace headrace {
namespace {

// Yields what unbatching and then batching would, errors included. Successive
// batches take their sizes from `batch_sizes`, in a cycle.
class RebatchDataset final : public DatasetBase {
  absl::Status Initialize() override {
    const Tensor& sizes = arguments("batch_sizes")[0];
    sizes_ = sizes.flat<int64_t>();
    if (sizes.rank() > 1 || sizes_.empty() || std::ranges::min(sizes_) <= 0) {
      return InvalidArgument(
          "batch_sizes must be one or more numbers greater than zero, not ",
          SummarizeValues(sizes));
    }
    HR_ASSIGN_OR_RETURN(drop_remainder_, Scalar<bool>("drop_remainder"));
    return absl::OkStatus();
  }

  class Iterator final : public RowIterator<RebatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t wanted = dataset().sizes_[turn_];
      if (++turn_ == std::ssize(dataset().sizes_)) turn_ = 0;
      run_.Start(0);
      for (bool more = true; more && run_.size() < wanted;) {
        HR_ASSIGN_OR_RETURN(more, GetRows(wanted - run_.size(), run_));
      }
      if (run_.size() < (dataset().drop_remainder_ ? wanted : 1)) return false;
      HR_RETURN_IF_ERROR(Describe(run_.Stack(element)));
      return true;
    }

    void State(Archive& archive) override {
      archive.Field("turn", turn_);
      archive.Check("turn", 0 <= turn_ && turn_ < std::ssize(dataset().sizes_));
      RowIterator::State(archive);
    }

    int64_t turn_ = 0;
    ElementRun run_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::Span<const int64_t> sizes_;
  bool drop_remainder_ = false;
};

// The number of rows in every batch, if that is known.
int64_t FixedRows(const InferenceContext& c) {
  const Tensor* sizes = c.input_constant(1);
  if (sizes == nullptr || sizes->size() == 0) return kUnknownDim;
  const auto [size, largest] = std::ranges::minmax(sizes->flat<int64_t>());
  if (size != largest || size <= 0) return kUnknownDim;
  const Tensor* drop = c.input_constant(2);
  if (drop != nullptr && drop->size() == 1 && drop->scalar<bool>()) return size;
  for (const TensorSpec& component : InputElement(c)) {
    const int64_t rows = component.shape.dim(0);
    if (rows >= 0 && rows % size == 0) return size;
  }
  return kUnknownDim;
}

absl::StatusOr<ElementSpec> RebatchedElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, RowElement(c));
  const int64_t rows = FixedRows(c);
  for (TensorSpec& component : element) component.shape.InsertDim(0, rows);
  return element;
}

HR_REGISTER_OP(
    "RebatchDatasetV2(input_dataset: variant, batch_sizes: int64, "
    "drop_remainder: bool) -> (handle: variant)")
    .Traits(kGroups | kSplits | kReadsToEnd)
    .With(DatasetOp<RebatchDataset>(RebatchedElement));

}  // namespace
}  // namespace headrace
