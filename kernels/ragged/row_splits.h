#ifndef HEADRACE_KERNELS_RAGGED_ROW_SPLITS_H_
#define HEADRACE_KERNELS_RAGGED_ROW_SPLITS_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

// A checked view of an int32 or int64 vector that cuts values into rows: row i
// is [splits[i], splits[i + 1]). The tensor must outlive the view.
class RowSplits {
 public:
  // Requires that the splits start at 0 and never decrease.
  static absl::StatusOr<RowSplits> Of(const Tensor& splits);
  // And that they end at `num_values`.
  static absl::StatusOr<RowSplits> Of(const Tensor& splits, int64_t num_values);

  int64_t operator[](int64_t index) const { return IndexAt(*splits_, index); }
  int64_t num_rows() const { return splits_->size() - 1; }
  int64_t num_values() const { return (*this)[num_rows()]; }
  int64_t LongestRow() const;

 private:
  explicit RowSplits(const Tensor& splits) : splits_(&splits) {}

  const Tensor* splits_;
};

// Outermost first: the values of each level are the rows of the next.
using NestedSplits = absl::InlinedVector<RowSplits, 4>;

// Checks each level against the next, and the last against the rows of
// `values`.
absl::StatusOr<NestedSplits> CheckNestedSplits(
    absl::Span<const Tensor* const> splits, const Tensor& values);

// The splits for sorted row numbers below `num_rows`, in their dtype.
absl::StatusOr<Tensor> SplitsFromRowIds(const Tensor& row_ids,
                                        int64_t num_rows);

// Fails if `value` is too large for `dtype`, which is int32 or int64.
absl::Status CheckSplitFits(DataType dtype, int64_t value);

// Sets an element of an int32 or int64 tensor to a value that fits.
inline void SetIndex(Tensor& tensor, int64_t index, int64_t value) {
  if (tensor.dtype() == DataType::kInt32) {
    tensor.mutable_flat<int32_t>()[index] = static_cast<int32_t>(value);
  } else {
    tensor.mutable_flat<int64_t>()[index] = value;
  }
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_RAGGED_ROW_SPLITS_H_
