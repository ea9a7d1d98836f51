#include "headrace/kernels/ragged/row_splits.h"

#include <algorithm>
#include <limits>

#include "headrace/framework/errors.h"

namespace headrace {

absl::StatusOr<RowSplits> RowSplits::Of(const Tensor& splits) {
  if (!IsIn(splits.dtype(), kIndexTypes) || splits.rank() != 1 ||
      splits.size() == 0) {
    return InvalidArgument(
        "row splits must be a vector of integers that is "
        "not empty, not ",
        DebugString(splits));
  }
  const RowSplits view(splits);
  if (view[0] != 0) {
    return InvalidArgument("row splits must start at 0, not ", view[0]);
  }
  for (int64_t row = 0; row < view.num_rows(); ++row) {
    if (view[row + 1] < view[row]) {
      return InvalidArgument("row ", row, " starts at ", view[row],
                             " and ends before that, at ", view[row + 1]);
    }
  }
  return view;
}

absl::StatusOr<RowSplits> RowSplits::Of(const Tensor& splits,
                                        int64_t num_values) {
  HR_ASSIGN_OR_RETURN(const RowSplits view, Of(splits));
  if (view.num_values() != num_values) {
    return InvalidArgument("the rows hold ", view.num_values(),
                           " values, but there are ", num_values);
  }
  return view;
}

int64_t RowSplits::LongestRow() const {
  int64_t longest = 0;
  for (int64_t row = 0; row < num_rows(); ++row) {
    longest = std::max(longest, (*this)[row + 1] - (*this)[row]);
  }
  return longest;
}

absl::StatusOr<NestedSplits> CheckNestedSplits(
    absl::Span<const Tensor* const> splits, const Tensor& values) {
  NestedSplits nested;
  if (splits.empty()) return nested;
  if (values.rank() == 0 || splits.size() + values.rank() > kMaxRank) {
    return InvalidArgument("values of shape ", values.shape(), " cannot have ",
                           splits.size(), " levels of rows");
  }
  for (size_t level = 0; level < splits.size(); ++level) {
    const int64_t count = level + 1 < splits.size()
                              ? splits[level + 1]->size() - 1
                              : values.dim(0);
    HR_ASSIGN_OR_RETURN(RowSplits view, RowSplits::Of(*splits[level], count));
    nested.push_back(view);
  }
  return nested;
}

absl::StatusOr<Tensor> SplitsFromRowIds(const Tensor& row_ids,
                                        int64_t num_rows) {
  if (row_ids.rank() != 1) {
    return InvalidArgument("row ids must be a vector, but have shape ",
                           row_ids.shape());
  }
  if (num_rows < 0 || num_rows == std::numeric_limits<int64_t>::max()) {
    return InvalidArgument("there cannot be ", num_rows, " rows");
  }
  HR_RETURN_IF_ERROR(CheckSplitFits(row_ids.dtype(), row_ids.size()));
  HR_ASSIGN_OR_RETURN(Tensor splits,
                      Tensor::Allocate(row_ids.dtype(), {num_rows + 1}));
  int64_t row = 0;
  SetIndex(splits, 0, 0);
  for (int64_t i = 0; i < row_ids.size(); ++i) {
    const int64_t id = IndexAt(row_ids, i);
    if (id < row || id >= num_rows) {
      return InvalidArgument("row ids must be sorted and in [0, ", num_rows,
                             "), but id ", i, " is ", id);
    }
    while (row < id) SetIndex(splits, ++row, i);
  }
  while (row < num_rows) SetIndex(splits, ++row, row_ids.size());
  return splits;
}

absl::Status CheckSplitFits(DataType dtype, int64_t value) {
  if (dtype == DataType::kInt32 &&
      value > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument(value, " values are too many for int32 row splits");
  }
  return absl::OkStatus();
}

}  // namespace headrace
