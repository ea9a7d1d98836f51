// For graphs from TensorFlow. The Python package composes this from other ops.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/ragged/packed_tensors.h"

namespace headrace {
namespace {

// Stacks dense tensors that fit in `row_shape` into a sparse one, in which
// every value of theirs is present. A size of -1 stands for the largest.
class DenseToSparseBatchDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(batch_size_, Positive("batch_size"));
    const Tensor& shape = arguments("row_shape")[0];
    if (shape.rank() != 1 || shape.size() >= kMaxRank ||
        std::ranges::any_of(shape.flat<int64_t>(),
                            [](int64_t size) { return size < -1; })) {
      return InvalidArgument("row_shape cannot be ", SummarizeValues(shape));
    }
    limits_ = TensorShape(shape.flat<int64_t>());
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t size = input().cardinality();
    return size <= 0 ? size : (size - 1) / batch_size_ + 1;
  }

  absl::StatusOr<Variant> Stack(absl::Span<const Tensor> rows) const {
    const int rank = limits_.rank();
    TensorShape::Dims dims = {std::ssize(rows)};
    for (int64_t size : limits_.dims()) dims.push_back(size);
    int64_t count = 0;
    for (const Tensor& row : rows) {
      bool fits = row.rank() == rank;
      for (int axis = 0; fits && axis < rank; ++axis) {
        fits = limits_.dim(axis) < 0 || row.dim(axis) <= limits_.dim(axis);
        dims[axis + 1] = std::max(dims[axis + 1], row.dim(axis));
      }
      if (!fits) {
        return InvalidArgument("an element of shape ", row.shape(),
                               " does not fit in row_shape ", limits_);
      }
      count += row.size();
    }
    HR_ASSIGN_OR_RETURN(Tensor indices,
                        Tensor::Allocate(DataType::kInt64, {count, rank + 1}));
    HR_ASSIGN_OR_RETURN(Tensor values,
                        Tensor::Allocate(rows[0].dtype(), {count}));
    int64_t at = 0;
    for (const Tensor& row : rows) {
      CopyElements(row, 0, values, at, row.size());
      for (int64_t i = 0; i < row.size(); ++i, ++at) {
        int64_t* index = &indices.mutable_flat<int64_t>()[at * (rank + 1)];
        index[0] = &row - rows.data();
        for (int64_t axis = rank, rest = i; axis > 0; --axis) {
          index[axis] = rest % row.dim(axis - 1);
          rest /= row.dim(axis - 1);
        }
      }
    }
    HR_ASSIGN_OR_RETURN(Tensor shape,
                        IndexTensor(DataType::kInt64, {rank + 1}, dims));
    return LoadPacked<PackedSparse>({indices, values, shape});
  }

  class Iterator final : public UnaryIterator<DenseToSparseBatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      std::vector<Tensor> rows;
      while (std::ssize(rows) < dataset().batch_size_) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) break;
        rows.push_back(std::move(element.components[0]));
      }
      if (rows.empty()) return false;
      const absl::StatusOr<Variant> batch = dataset().Stack(rows);
      HR_RETURN_IF_ERROR(Describe(batch.status()));
      element.components = {Tensor::Scalar(*batch)};
      return true;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t batch_size_ = 1;
  TensorShape limits_;
};

absl::StatusOr<ElementSpec> SparseElement(InferenceContext& c) {
  if (InputElement(c).size() != 1) {
    return InvalidArgument("the elements must have one component, not ",
                           InputElement(c).size());
  }
  return ElementSpec{{DataType::kVariant, TensorShape()}};
}

HR_REGISTER_OP(
    "DenseToSparseBatchDataset(input_dataset: variant, batch_size: int64, "
    "row_shape: int64) -> (handle: variant)")
    .Traits(kBatching)
    .With(DatasetOp<DenseToSparseBatchDataset>(SparseElement));

}  // namespace
}  // namespace headrace
