#include "headrace/framework/row_block.h"

#include <algorithm>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/base/prefetch.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace {
namespace {

using Column = RowBlock::Column;

absl::StatusOr<Column> PickRows(const Column& from,
                                absl::Span<const int64_t> rows) {
  Column to;
  TensorShape shape = from.values.shape();
  if (!from.is_ragged()) {
    shape.set_dim(0, std::ssize(rows));
    HR_RETURN_IF_ERROR(to.values.Reallocate(from.values.dtype(), shape));
    CopyRows(from.values, rows, to.values, 0);
    return to;
  }
  HR_RETURN_IF_ERROR(
      to.splits.Reallocate(DataType::kInt64, {std::ssize(rows) + 1}));
  const absl::Span<const int64_t> splits = from.splits.flat<int64_t>();
  const absl::Span<int64_t> kept = to.splits.mutable_flat<int64_t>();
  kept[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    kept[i + 1] = kept[i] + splits[rows[i] + 1] - splits[rows[i]];
  }
  const int64_t width = shape.Subshape(1).num_elements();
  shape.set_dim(0, kept.back());
  HR_RETURN_IF_ERROR(to.values.Reallocate(from.values.dtype(), shape));
  for (size_t i = 0; i < rows.size(); ++i) {
    CopyElements(from.values, splits[rows[i]] * width, to.values,
                 kept[i] * width, (kept[i + 1] - kept[i]) * width);
  }
  return to;
}

}  // namespace

void CopyRows(const Tensor& from, absl::Span<const int64_t> rows, Tensor& to,
              int64_t first) {
  const int64_t width = from.size() / from.dim(0);
  DispatchBySize(from.dtype(), [&]<typename T>() {
    const T* in = from.bits<T>().data();
    T* out = to.mutable_bits<T>().data() + first * width;
    if (width == 1) {
      for (const int64_t row : rows) *out++ = in[row];
    } else {
      for (const int64_t row : rows) {
        out = std::copy_n(in + row * width, width, out);
      }
    }
  });
}

Tensor Column::Values(int64_t begin, int64_t end) const {
  if (!is_ragged()) return values.Rows(begin, end);
  return values.Rows(splits.flat<int64_t>()[begin],
                     splits.flat<int64_t>()[end]);
}

TensorShape Column::ShapeOf(int64_t row) const {
  if (!is_ragged()) return values.shape().Subshape(1);
  TensorShape shape = values.shape();
  const int64_t* const split = &splits.flat<int64_t>()[row];
  shape.set_dim(0, split[1] - split[0]);
  return shape;
}

void RowBlock::Take(Element& element) {
  size = 1;
  origins.common = element.origin;
  for (Tensor& component : element.components) {
    component.AddFirstDim();
    columns.emplace_back(std::move(component));
  }
}

bool RowBlock::is_ragged() const {
  return std::ranges::any_of(columns, &Column::is_ragged);
}

int64_t RowBlock::bytes() const {
  size_t total = 0;
  for (const Column& column : columns) {
    total += MemorySize(column.Values(0, size)) + column.splits.byte_size();
  }
  return static_cast<int64_t>(total);
}

RowBlock RowBlock::Slice(int64_t begin, int64_t end) const {
  RowBlock slice = {end - begin, {}, origins, is_lasting};
  slice.origins.first += begin;
  for (const Column& column : columns) {
    slice.columns.push_back(
        column.is_ragged()
            ? Column{column.values, column.splits.Rows(begin, end + 1)}
            : Column{column.values.Rows(begin, end)});
  }
  return slice;
}

absl::StatusOr<RowBlock> RowBlock::Pick(absl::Span<const int64_t> rows) const {
  RowBlock picked = {.size = std::ssize(rows), .origins = {origins.common}};
  for (const Column& column : columns) {
    HR_ASSIGN_OR_RETURN(picked.columns.emplace_back(), PickRows(column, rows));
  }
  if (origins.each != nullptr) {
    BatchOrigin each;
    each.Start({}, picked.size);
    for (const int64_t row : rows) each.Add(origins, row, 1);
    picked.origins = each.FinishRows();
  }
  return picked;
}

absl::Status RowBlock::Get(int64_t row, Element& element) const {
  element.components.resize(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    Tensor& component = element.components[i];
    TensorShape shape = column.ShapeOf(row);
    const int64_t first = column.is_ragged()
                              ? column.splits.flat<int64_t>()[row] *
                                    shape.Subshape(1).num_elements()
                              : row * shape.num_elements();
    if (is_lasting || size == 1) {
      component = column.values.View(first, std::move(shape));
      continue;
    }
    HR_RETURN_IF_ERROR(
        component.Reallocate(column.values.dtype(), std::move(shape)));
    CopyElements(column.values, first, component, 0, component.size());
  }
  if (origins.empty()) {
    element.origin.Clear();
  } else {
    element.origin = origins.At(row);
  }
  return absl::OkStatus();
}

void RowBlock::Prefetch(int64_t row) const {
  // From there on the processor follows a copy by itself.
  constexpr size_t kMostBytes = 1024;
  for (const Column& column : columns) {
    if (column.is_ragged()) continue;
    const size_t bytes = column.values.byte_size() / size;
    const char* const data = column.values.data() + row * bytes;
    for (size_t i = 0; i < std::min(bytes, kMostBytes);
         i += ABSL_CACHELINE_SIZE) {
      absl::PrefetchToLocalCache(data + i);
    }
  }
}

}  // namespace headrace
