#ifndef HEADRACE_FRAMEWORK_ROW_BLOCK_H_
#define HEADRACE_FRAMEWORK_ROW_BLOCK_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"

namespace headrace {

// One or more consecutive elements that lie side by side, with a column for
// each component. Copies share the tensors.
struct RowBlock {
  struct Column {
    bool is_ragged() const { return splits.dtype() != DataType::kInvalid; }
    // The rows of `values` that make up the elements from `begin` to `end`.
    Tensor Values(int64_t begin, int64_t end) const;
    TensorShape ShapeOf(int64_t row) const;

    // Element i is row i or, if ragged, the rows from splits[i] to
    // splits[i + 1]. The first split need not be 0.
    Tensor values;
    Tensor splits = {};
  };

  // Makes a block that is new one of this element, whose components it takes.
  void Take(Element& element);

  bool is_ragged() const;
  // The memory that its own rows take, with strings' contents.
  int64_t bytes() const;

  // A view of the rows from `begin` to `end`.
  RowBlock Slice(int64_t begin, int64_t end) const;
  // A copy of these rows.
  absl::StatusOr<RowBlock> Pick(absl::Span<const int64_t> rows) const;
  // Overwrites `element`: with views if that keeps no other rows alive, and
  // otherwise with a copy.
  absl::Status Get(int64_t row, Element& element) const;
  // Asks for the start of a row's memory, ahead of its use.
  void Prefetch(int64_t row) const;

  int64_t size = 0;
  absl::InlinedVector<Column, 2> columns = {};
  RowOrigins origins = {};
  // Whether a dataset holds the tensors anyway, so that a view pins nothing.
  bool is_lasting = false;
};

// Copies `rows` of `from` to the rows of `to` from `first` on.
void CopyRows(const Tensor& from, absl::Span<const int64_t> rows, Tensor& to,
              int64_t first);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ROW_BLOCK_H_
