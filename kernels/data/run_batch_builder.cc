#include "headrace/kernels/data/run_batch_builder.h"

#include <memory>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// Rows without contents cost no memory, so there can be any number of them.
// Beyond this many, a batch keeps only the origin of its first.
constexpr int64_t kMaxRowOrigins = int64_t{1} << 22;

}  // namespace

void RunBatchBuilder::Start() {
  rows_ = 0;
  pieces_.clear();
  stretches_.clear();
  status_ = absl::OkStatus();
}

void RunBatchBuilder::Add(absl::Span<const Tensor> components, int64_t first,
                          int64_t count, const Origin& origin) {
  AddRows(components, first, count);
  AddOrigin(origin, count);
}

void RunBatchBuilder::AddRows(absl::Span<const Tensor> components,
                              int64_t first, int64_t count) {
  width_ = components.size();
  for (size_t i = 0; i < width_ && status_.ok(); ++i) {
    pieces_.push_back(components[i].Rows(first, first + count));
    const TensorShape& wanted = pieces_[i].shape();
    const TensorShape& found = pieces_.back().shape();
    if (found.dims().subspan(1) == wanted.dims().subspan(1)) continue;
    status_ = InvalidArgument(
        "cannot batch tensors of different shapes: in component ", i,
        ", the first element has shape ", wanted.Subshape(1), " and element ",
        rows_, " has shape ", found.Subshape(1),
        ". Use padded_batch or ragged_batch, or give them one size");
  }
  rows_ += count;
}

void RunBatchBuilder::AddOrigin(const Origin& origin, int64_t count) {
  if (!status_.ok()) status_ = origin.Blame(status_);
  if (stretches_.empty()) origins_.Start(origin, 1);
  origins_.Add(origin);
  stretches_.push_back(count);
}

absl::Status RunBatchBuilder::Finish(Element& batch) {
  batch.origin = FinishOrigin(/*with_rows=*/true);
  return JoinAll(batch, {});
}

absl::Status RunBatchBuilder::FinishAsRow(Element& batch,
                                          absl::Span<Tensor> places) {
  batch.origin = FinishOrigin(/*with_rows=*/false);
  return JoinAll(batch, places);
}

absl::Status RunBatchBuilder::JoinAll(Element& batch,
                                      absl::Span<Tensor> places) {
  HR_RETURN_IF_ERROR(status_);
  batch.components.resize(width_);
  for (size_t i = 0; i < width_; ++i) {
    HR_ASSIGN_OR_RETURN(
        batch.components[i],
        Join(i, places.empty() ? Tensor() : std::move(places[i])));
  }
  pieces_.clear();
  return absl::OkStatus();
}

absl::StatusOr<Tensor> RunBatchBuilder::Join(size_t component,
                                             Tensor place) const {
  const Tensor& first = pieces_[component];
  if (pieces_.size() == width_) return first;
  TensorShape shape = first.shape();
  shape.set_dim(0, rows_);
  if (place.dtype() != first.dtype() || place.shape() != shape) {
    HR_RETURN_IF_ERROR(place.Reallocate(first.dtype(), std::move(shape)));
  }
  int64_t offset = 0;
  for (size_t i = component; i < pieces_.size(); i += width_) {
    CopyElements(pieces_[i], 0, place, offset, pieces_[i].size());
    offset += pieces_[i].size();
  }
  return place;
}

Origin RunBatchBuilder::FinishOrigin(bool with_rows) {
  const int64_t elements_per_row = origins_.first().batch_size;
  Origin origin = origins_.Finish();
  if (std::ssize(stretches_) == rows_) return origin;
  if (__builtin_mul_overflow(elements_per_row, rows_, &origin.batch_size)) {
    origin.batch_size = -1;
  }
  const auto by_stretch = std::exchange(origin.rows, nullptr);
  if (!with_rows || by_stretch == nullptr || rows_ > kMaxRowOrigins)
    return origin;
  auto by_row = std::make_shared<Origin::Rows>();
  by_row->files = by_stretch->files;
  by_row->rows.reserve(rows_);
  for (size_t i = 0; i < stretches_.size(); ++i) {
    by_row->rows.insert(by_row->rows.end(), stretches_[i], by_stretch->rows[i]);
  }
  origin.rows = std::move(by_row);
  return origin;
}

}  // namespace headrace
