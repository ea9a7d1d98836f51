#include "headrace/kernels/json/column_builder.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "headrace/framework/errors.h"

namespace headrace::json {

void ColumnBuilder::Clear() {
  size_ = 0;
  strings_.clear();
  for (std::vector<int64_t>& lengths : lengths_) lengths.clear();
}

absl::Status ColumnBuilder::EndList(int depth, int64_t length) {
  const int64_t wanted = column_->shape.dim(depth);
  if (wanted != kUnknownDim && wanted != length) {
    return InvalidArgument("the column '", column_->name, "' has a list of ",
                           length, " items, but its shape is ", column_->shape);
  }
  lengths_[depth].push_back(length);
  return absl::OkStatus();
}

absl::Status ColumnBuilder::AddDefault(int depth, std::string_view is) {
  const int rank = column_->shape.rank() - depth;
  const auto value =
      std::ranges::find_if(column_->defaults, [&](const Tensor& each) {
        return each.rank() == rank ||
               (rank > 0 && each.shape() == TensorShape{0});
      });
  if (value == column_->defaults.end()) {
    return InvalidArgument("the column '", column_->name, "' is ", is,
                           depth > 0 ? " within a list" : "", ". Give a ",
                           rank > 0 ? "list" : "value",
                           " for it in `defaults`");
  }
  int64_t lists = 1;
  for (const int64_t length : value->shape().dims()) {
    for (int64_t i = 0; i < lists; ++i) {
      HR_RETURN_IF_ERROR(EndList(depth, length));
    }
    lists *= length;
    ++depth;
  }
  if (column_->dtype == DataType::kString) {
    const absl::Span<const String> strings = value->flat<String>();
    strings_.insert(strings_.end(), strings.begin(), strings.end());
  } else {
    bytes_.resize(std::max(bytes_.size(), size_ + value->byte_size()));
    std::copy_n(value->data(), value->byte_size(), bytes_.data() + size_);
    size_ += value->byte_size();
  }
  return absl::OkStatus();
}

absl::Status ColumnBuilder::Finish(std::optional<int64_t> rows,
                                   absl::Span<Tensor> splits, Tensor& values) {
  TensorShape shape;
  if (!rows && lengths_.empty()) return Fill(std::move(shape), values);
  int depth = rows ? 0 : 1;
  int64_t count = rows ? *rows : lengths_[0][0];
  for (Tensor& tensor : splits) {
    const std::vector<int64_t>& lengths = lengths_[depth++];
    HR_RETURN_IF_ERROR(tensor.Reallocate(DataType::kInt64, {count + 1}));
    const absl::Span<int64_t> ends = tensor.mutable_flat<int64_t>();
    ends[0] = 0;
    std::partial_sum(lengths.begin(), lengths.end(), ends.begin() + 1);
    count = ends.back();
  }
  shape.AddDim(count);
  for (; depth < std::ssize(lengths_); ++depth) {
    const std::vector<int64_t>& lengths = lengths_[depth];
    const auto uneven =
        std::ranges::adjacent_find(lengths, std::not_equal_to());
    if (uneven != lengths.end()) {
      return InvalidArgument("the column '", column_->name, "' has lists of ",
                             uneven[0], " and ", uneven[1],
                             " items side by side, so it must be ragged");
    }
    shape.AddDim(lengths.empty()
                     ? std::max<int64_t>(column_->shape.dim(depth), 0)
                     : lengths[0]);
  }
  return Fill(std::move(shape), values);
}

absl::Status ColumnBuilder::Fill(TensorShape shape, Tensor& values) {
  HR_RETURN_IF_ERROR(values.Reallocate(column_->dtype, std::move(shape)));
  if (column_->dtype == DataType::kString) {
    std::ranges::move(strings_, values.mutable_flat<String>().begin());
  } else {
    std::copy_n(bytes_.data(), size_, values.mutable_data());
  }
  return absl::OkStatus();
}

}  // namespace headrace::json
