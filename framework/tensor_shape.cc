#include "headrace/framework/tensor_shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "headrace/framework/errors.h"

namespace headrace {

TensorShape TensorShape::Unknown() {
  TensorShape shape;
  shape.has_rank_ = false;
  return shape;
}

TensorShape TensorShape::UnknownOfRank(int rank) {
  if (rank < 0) return Unknown();
  TensorShape shape;
  shape.dims_.assign(rank, kUnknownDim);
  return shape;
}

bool TensorShape::is_fully_defined() const {
  return has_rank_ &&
         std::ranges::all_of(dims_, [](int64_t size) { return size >= 0; });
}

int64_t TensorShape::num_elements() const {
  if (!has_rank_) return -1;
  // Zeros are left out, so that no part of an empty shape overflows either.
  int64_t product = 1;
  bool empty = false;
  for (int64_t size : dims_) {
    if (size == 0) {
      empty = true;
    } else if (size < 0 || __builtin_mul_overflow(product, size, &product)) {
      return -1;
    }
  }
  return empty ? 0 : product;
}

void TensorShape::set_dim(int axis, int64_t size) {
  if (has_rank_) dims_[axis < 0 ? axis + rank() : axis] = size;
}

void TensorShape::AddDim(int64_t size) {
  if (has_rank_) dims_.push_back(size);
}

void TensorShape::InsertDim(int axis, int64_t size) {
  if (has_rank_) dims_.insert(dims_.begin() + axis, size);
}

void TensorShape::RemoveDim(int axis) {
  if (has_rank_) dims_.erase(dims_.begin() + (axis < 0 ? axis + rank() : axis));
}

TensorShape TensorShape::Subshape(int begin, int end) const {
  if (!has_rank_) return Unknown();
  return TensorShape(dims().subspan(begin, end - begin));
}

TensorShape TensorShape::Concatenate(const TensorShape& other) const {
  if (!has_rank_ || !other.has_rank_) return Unknown();
  TensorShape joined = *this;
  joined.dims_.insert(joined.dims_.end(), other.dims_.begin(),
                      other.dims_.end());
  return joined;
}

bool TensorShape::IsCompatibleWith(const TensorShape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  return std::ranges::equal(dims_, other.dims_, [](int64_t a, int64_t b) {
    return a == b || a == kUnknownDim || b == kUnknownDim;
  });
}

absl::StatusOr<TensorShape> TensorShape::Merge(const TensorShape& other) const {
  if (!IsCompatibleWith(other)) {
    return InvalidArgument("shapes ", *this, " and ", other,
                           " are not compatible");
  }
  if (!has_rank_) return other;
  TensorShape merged = *this;
  for (int i = 0; i < other.rank(); ++i) {
    merged.dims_[i] = std::max(dims_[i], other.dims_[i]);
  }
  return merged;
}

TensorShape TensorShape::Relax(const TensorShape& other) const {
  if (rank() != other.rank()) return Unknown();
  TensorShape relaxed = *this;
  for (int i = 0; i < rank(); ++i) {
    if (dims_[i] != other.dims_[i]) relaxed.dims_[i] = kUnknownDim;
  }
  return relaxed;
}

std::string TensorShape::ToString() const {
  if (!has_rank_) return "<unknown>";
  const auto format = [](std::string* out, int64_t size) {
    absl::StrAppend(out, size == kUnknownDim ? "?" : absl::StrCat(size));
  };
  return absl::StrCat("[", absl::StrJoin(dims_, ",", format), "]");
}

}  // namespace headrace
