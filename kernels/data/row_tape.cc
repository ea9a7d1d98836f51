#include "headrace/kernels/data/row_tape.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// The capacity may be far more than the input ever yields, so it is approached
// in steps.
constexpr int64_t kFirstRows = 16;

}  // namespace

bool RowTape::Fits(const Element& element) const {
  return std::ranges::equal(
      stacks_, element.components, [](const Tensor& stack, const Tensor& row) {
        return stack.dtype() == row.dtype() &&
               stack.shape().dims().subspan(1) == row.shape().dims();
      });
}

bool RowTape::Move(const Element& like) {
  const int64_t wanted = std::max(kFirstRows, 2 * rows_);
  const int64_t rows = std::max(size() + 1, std::min(wanted, capacity_));
  std::vector<Tensor> stacks(like.components.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Tensor& row = like.components[i];
    if (!stacks[i]
             .Reallocate(row.dtype(),
                         TensorShape{rows}.Concatenate(row.shape()))
             .ok()) {
      return false;
    }
    if (size() == 0) continue;
    CopyElements(stacks_[i], begin_ * row.size(), stacks[i], 0,
                 size() * row.size());
  }
  stacks_ = std::move(stacks);
  rows_ = rows;
  end_ -= std::exchange(begin_, 0);
  return true;
}

bool RowTape::Push(const Element& element) {
  const bool fits = Fits(element);
  if (!fits && size() > 0) return false;
  if ((!fits || end_ == rows_) && !Move(element)) return false;
  for (size_t i = 0; i < stacks_.size(); ++i) {
    const Tensor& row = element.components[i];
    CopyElements(row, 0, stacks_[i], end_ * row.size(), row.size());
  }
  ++end_;
  return true;
}

int64_t RowTape::PushPeeked(const RowSource& source) {
  const int64_t count =
      source.PeekRows(absl::MakeSpan(stacks_), end_, rows_ - end_);
  end_ += count;
  return count;
}

void RowTape::Get(int64_t index, Element& element) const {
  element.components.clear();
  for (const Tensor& stack : stacks_) {
    element.components.push_back(stack.Row(begin_ + index));
  }
}

absl::Status RowTape::Batch(int64_t count, int64_t stride,
                            Element& batch) const {
  batch.components.resize(stacks_.size());
  for (size_t i = 0; i < stacks_.size(); ++i) {
    const Tensor& stack = stacks_[i];
    Tensor& rows = batch.components[i];
    rows = stack.Rows(begin_, begin_ + count);
    if (stride == 1) continue;
    HR_RETURN_IF_ERROR(rows.Reallocate(stack.dtype(), rows.shape()));
    const int64_t width = rows.size() / count;
    for (int64_t row = 0; row < count; ++row) {
      CopyElements(stack, (begin_ + row * stride) * width, rows, row * width,
                   width);
    }
  }
  return absl::OkStatus();
}

}  // namespace headrace
