#include "headrace/kernels/data/row_iterator.h"

#include <algorithm>

namespace headrace {

absl::StatusOr<ElementSpec> RowElement(InferenceContext& c) {
  ElementSpec element = InputElement(c);
  if (element.empty()) return InvalidArgument("there is nothing to split");
  for (TensorSpec& component : element) {
    if (component.shape.is_scalar()) {
      return InvalidArgument("a scalar has no rows, and the elements are (",
                             ToString(InputElement(c)), ")");
    }
    component.shape.RemoveDim(0);
  }
  return element;
}

int64_t RowCardinality(const DatasetBase& dataset) {
  const int64_t batches = dataset.cardinality();
  int64_t rows = kUnknownDim;
  for (const TensorSpec& component : *dataset.element_spec()) {
    rows = std::max(rows, component.shape.dim(0));
  }
  if (batches < 0) return rows == 0 ? kUnknownCardinality : batches;
  const int64_t total = MultiplyDims(batches, rows);
  return rows <= 0 || total < 0 ? kUnknownCardinality : total;
}

absl::StatusOr<int64_t> CountRows(const Element& batch) {
  for (const Tensor& component : batch.components) {
    if (component.rank() == 0) return InvalidArgument("a scalar has no rows");
    if (component.dim(0) != batch.components[0].dim(0)) {
      return InvalidArgument("the components must have equally many rows, not ",
                             batch.components[0].dim(0), " and ",
                             component.dim(0));
    }
  }
  return batch.components[0].dim(0);
}

}  // namespace headrace
