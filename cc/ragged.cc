#include "headrace/cc/ragged.h"

#include <algorithm>
#include <string>
#include <vector>

#include "headrace/cc/internal/composing.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/raw_ops.h"

namespace headrace::data {

namespace {

Value Size(const Value& x, int axis) {
  return raw::GatherV2(raw::Shape(x, {.out_type = DataType::kInt64}), axis, 0);
}

Value Checked(const Value& splits, const Value& values) {
  return Apply("_RaggedCheckSplits",
               {splits.As(DataType::kInt64), Size(values, 0)});
}

}  // namespace

Ragged Ragged::FromSplits(const Value& values, const Value& row_splits) {
  return {values, {Checked(row_splits, values)}};
}

Ragged Ragged::FromLengths(const Value& values, const Value& row_lengths) {
  return FromSplits(values, Apply("_RaggedLengthsToSplits",
                                  {row_lengths.As(DataType::kInt64)}));
}

Ragged Ragged::FromDense(const Value& dense, int ragged_rank) {
  const int rank =
      dense.status().ok() ? dense.graph()->spec().shape.rank() : -1;
  if (ragged_rank < 0 || ragged_rank >= rank) {
    const Value mistake = InvalidArgument(
        "the ragged rank must be below a known rank, and is ", ragged_rank);
    return {dense.status().ok() ? mistake : dense, {mistake}};
  }
  Values splits, sizes = {Size(dense, 0)};
  for (int axis = 1; axis <= ragged_rank; ++axis) {
    splits.push_back(raw::Range(0, sizes[0] + 1, 1) * Size(dense, axis));
    sizes[0] = sizes[0] * Size(dense, axis);
  }
  for (int axis = ragged_rank + 1; axis < rank; ++axis)
    sizes.push_back(Size(dense, axis));
  return {raw::Reshape(dense, Stack(sizes)), splits};
}

Ragged Ragged::FromComponent(const Value& component, DataType dtype,
                             int ragged_rank) {
  const auto [splits, values] = raw::RaggedTensorFromVariant(
      component, ragged_rank, dtype, /*input_ragged_rank=*/-1);
  return {values, OrMistake(std::max(ragged_rank, 0), splits)};
}

Ragged Ragged::WithValues(const Value& values) const {
  Ragged other(values, splits_);
  if (!splits_.empty()) other.splits_.back() = Checked(splits_.back(), values);
  return other;
}

Value Ragged::ToDense(const Value& padding, const TensorShape& shape) const {
  HR_ASSIGN_OR_RETURN(const Output values, values_.graph());
  const Value sizes = shape.has_rank() ? Tensor::Vector<int64_t>(shape.dims())
                                       : Tensor::Scalar(int64_t{-1});
  return raw::RaggedTensorToTensor(
      sizes, values_, padding.As(values.dtype()), splits_,
      std::vector<std::string>(splits_.size(), "ROW_SPLITS"));
}

Value Ragged::AsComponent() const {
  return raw::RaggedTensorToVariant(splits_, values_, /*batched_input=*/false);
}

Value Ragged::AsRows() const {
  return raw::RaggedTensorToVariant(splits_, values_, /*batched_input=*/true);
}

Ragged StringSplit(const Value& strings, const Value& separator,
                   int64_t max_splits) {
  const Value vector =
      strings.status().ok() && strings.graph()->spec().shape.rank() == 0
          ? raw::ExpandDims(strings, 0)
          : strings;
  const Value parts =
      Apply("_StringSplitToRagged",
            {raw::EnsureShape(vector, {kUnknownDim}), separator},
            {{"maxsplit", max_splits}});
  return {parts, {parts.output(1)}};
}

}  // namespace headrace::data
