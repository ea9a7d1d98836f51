#include "headrace/kernels/data/batch_util.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {

int64_t BatchingDataset::expected_rows() const {
  const int64_t available = input().cardinality();
  return available > 0 ? std::min(available, batch_size_) : batch_size_;
}

absl::Status BatchingDataset::Initialize() {
  HR_ASSIGN_OR_RETURN(batch_size_, Positive("batch_size"));
  HR_ASSIGN_OR_RETURN(drop_remainder_, Scalar<bool>("drop_remainder"));
  return absl::OkStatus();
}

int64_t BatchingDataset::ComputeCardinality() const {
  return BatchesOf(input().cardinality());
}

int64_t BatchingDataset::BatchesOf(int64_t rows) const {
  if (rows < 0) return rows;
  return rows / batch_size_ + (!drop_remainder_ && rows % batch_size_ != 0);
}

absl::StatusOr<RandomAccessPtr> BatchingDataset::StackedAccess(
    const RandomAccessOptions& options) const {
  HR_ASSIGN_OR_RETURN(RandomAccessPtr rows,
                      OpenRandomAccess(input(), options.InOrder()));
  const int64_t size = BatchesOf(rows->size());
  const int64_t end =
      size < 0 ? std::numeric_limits<int64_t>::max() : rows->size();
  return MakeAccess(
      size,
      [this, end,
       rows = std::move(rows)](const IteratorContext& context) -> ReadFunction {
        return [this, end, reader = rows->NewReader(context)](int64_t index,
                                                              Element& batch) {
          const int64_t first = MultiplyDims(index, batch_size_);
          if (first < 0 || first == end)
            return OutOfRange("the index is too large");
          const int64_t count = std::min(batch_size_, end - first);
          ElementRun run;
          run.Start(count);
          Element row;
          while (run.size() < count) {
            HR_RETURN_IF_ERROR(reader->Read(first + run.size(), row));
            run.Add(row);
          }
          return run.Stack(batch);
        };
      });
}

ElementSpec BatchedElement(const InferenceContext& c, ElementSpec element) {
  const Tensor* drop =
      c.input_constant(c.node().input_range("drop_remainder").begin);
  const int64_t size =
      c.input_int(c.node().input_range("batch_size").begin).value_or(0);
  const bool fixed =
      size > 0 && drop != nullptr && drop->size() == 1 && drop->scalar<bool>();
  for (TensorSpec& component : element) {
    component.shape.InsertDim(0, fixed ? size : kUnknownDim);
  }
  return element;
}

}  // namespace headrace
