#include <algorithm>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/ops/row_iterator.h"

namespace headrace {
namespace {

// Joins component `index` of the pieces, each of which has `width` components.
absl::StatusOr<Tensor> JoinPieces(absl::Span<const Tensor> pieces, size_t index,
                                  size_t width, int64_t rows) {
  const Tensor& first = pieces[index];
  for (size_t i = index; i < pieces.size(); i += width) {
    if (pieces[i].shape().dims().subspan(1) !=
        first.shape().dims().subspan(1)) {
      return InvalidArgument(
          "cannot batch rows of different shapes: component ", index, " has ",
          first.shape().Subshape(1), " and ", pieces[i].shape().Subshape(1));
    }
  }
  TensorShape shape = first.shape();
  shape.set_dim(0, rows);
  HR_ASSIGN_OR_RETURN(Tensor joined,
                      Tensor::Allocate(first.dtype(), std::move(shape)));
  int64_t offset = 0;
  for (size_t i = index; i < pieces.size(); i += width) {
    CopyElements(pieces[i], 0, joined, offset, pieces[i].size());
    offset += pieces[i].size();
  }
  return joined;
}

// Yields what unbatching and then batching would, errors included, but moves
// runs of rows. A batch that lies within one of the input's is a view of it.
// Successive batches take their sizes from `batch_sizes`, in a cycle.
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
      pieces_.clear();
      int64_t rows = 0;
      while (rows < wanted) {
        HR_ASSIGN_OR_RETURN(const bool found, FindRows());
        if (!found) break;
        if (rows == 0) element.origin = batch().origin;
        const int64_t count = std::min(wanted - rows, rows_left());
        const int64_t first = TakeRows(count);
        for (const Tensor& component : batch().components) {
          pieces_.push_back(component.Rows(first, first + count));
        }
        rows += count;
      }
      if (rows < (dataset().drop_remainder_ ? wanted : 1)) return false;
      HR_RETURN_IF_ERROR(element.origin.Blame(Describe(Join(rows, element))));
      pieces_.clear();
      return true;
    }

    absl::Status Join(int64_t rows, Element& element) {
      const size_t width = dataset().element_spec()->size();
      element.components.resize(width);
      for (size_t i = 0; i < width; ++i) {
        if (pieces_.size() == width) {
          element.components[i] = std::move(pieces_[i]);
        } else {
          HR_ASSIGN_OR_RETURN(element.components[i],
                              JoinPieces(pieces_, i, width, rows));
        }
      }
      return absl::OkStatus();
    }

    void State(Archive& archive) override {
      archive.Field("turn", turn_);
      archive.Check("turn", 0 <= turn_ && turn_ < std::ssize(dataset().sizes_));
      RowIterator::State(archive);
    }

    int64_t turn_ = 0;
    std::vector<Tensor> pieces_;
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
    .With(DatasetOp<RebatchDataset>(RebatchedElement));

}  // namespace
}  // namespace headrace
