// Datasets of tensors that are in memory: whole, or row by row.

#include <algorithm>
#include <utility>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

class TensorDataset final : public DatasetBase {
 public:
  void Get(int64_t /*index*/, Element& element) const {
    element.components.assign(arguments().begin(), arguments().end());
    element.origin.Clear();
  }

 private:
  int64_t ComputeCardinality() const override { return 1; }

  class Iterator final : public IndexedIterator<TensorDataset> {
    int64_t size() const override { return 1; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() > 0) return false;
      dataset().Get(0, element);
      return true;
    }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions&) const override {
    return AccessByGet(*this, 1);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> WholeElement(InferenceContext& c) {
  ElementSpec element;
  for (int i = 0; i < c.num_inputs(); ++i) element.push_back(c.input_spec(i));
  return element;
}

HR_REGISTER_OP(
    "TensorDataset(components: [Toutput_types]) -> (handle: variant)")
    .With(DatasetOp<TensorDataset>(WholeElement));

// Checks that the shape has a first dimension, which agrees with `rows`.
absl::Status MergeRows(const TensorShape& shape, int64_t& rows) {
  if (shape.is_scalar()) return InvalidArgument("a scalar has no slices");
  if (rows != kUnknownDim && shape.dim(0) != kUnknownDim &&
      shape.dim(0) != rows) {
    return InvalidArgument("the components must have equally many rows, not ",
                           rows, " and ", shape.dim(0));
  }
  rows = std::max(rows, shape.dim(0));
  return absl::OkStatus();
}

class TensorSliceDataset final : public DatasetBase {
 public:
  void Get(int64_t index, Element& element) const {
    element.components.clear();
    for (const Tensor& component : arguments()) {
      element.components.push_back(component.Row(index));
    }
    element.origin.Clear();
  }

 private:
  absl::Status Initialize() override {
    for (const Tensor& component : arguments()) {
      HR_RETURN_IF_ERROR(MergeRows(component.shape(), rows_));
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return rows_; }

  class Iterator final : public IndexedIterator<TensorSliceDataset> {
    int64_t size() const override { return dataset().rows_; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= dataset().rows_) return false;
      dataset().Get(position(), element);
      return true;
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      RowBlock block = {.size = std::min(limit, size() - position()),
                        .is_lasting = true};
      if (block.size == 0) return false;
      for (const Tensor& whole : dataset().arguments()) {
        block.columns.push_back(
            {whole.Rows(position(), position() + block.size)});
      }
      run.Add(std::move(block));
      return true;
    }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions&) const override {
    return AccessByGet(*this, rows_);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t rows_ = kUnknownDim;
};

absl::StatusOr<ElementSpec> SliceElement(InferenceContext& c) {
  if (c.num_inputs() == 0) return InvalidArgument("there is nothing to slice");
  HR_ASSIGN_OR_RETURN(ElementSpec element, WholeElement(c));
  int64_t rows = kUnknownDim;
  for (TensorSpec& component : element) {
    HR_RETURN_IF_ERROR(MergeRows(component.shape, rows));
    component.shape.RemoveDim(0);
  }
  return element;
}

HR_REGISTER_OP(
    "TensorSliceDataset(components: [Toutput_types]) -> (handle: variant)")
    .Attr("is_files: bool = false")
    .Attr("replicate_on_split: bool = false")
    .Traits(kMakesRuns)
    .With(DatasetOp<TensorSliceDataset>(SliceElement));

}  // namespace
}  // namespace headrace
