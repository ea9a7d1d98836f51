// What the ops that split batches have in common.

#ifndef HEADRACE_KERNELS_DATA_ROW_ITERATOR_H_
#define HEADRACE_KERNELS_DATA_ROW_ITERATOR_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/queue/marker.h"

namespace headrace {

// The ElementFunction of an op that yields the rows of its input's elements.
absl::StatusOr<ElementSpec> RowElement(InferenceContext& c);

// The cardinality of the rows of a dataset's elements.
int64_t RowCardinality(const DatasetBase& dataset);

// The size of the first dimension, which all components must share.
absl::StatusOr<int64_t> CountRows(const Element& batch);

// Goes through the rows of its input's elements. The batch that it is in the
// middle of is no part of its state, but is read again.
template <typename Dataset>
class RowIterator : public UnaryIterator<Dataset> {
 protected:
  // Reads batches until one has rows left, or returns false at the end.
  absl::StatusOr<bool> FindRows() {
    while (next_row_ == rows_) {
      rows_ = next_row_ = 0;
      mark_ = marker_.Mark(this->input());
      HR_ASSIGN_OR_RETURN(const bool found, this->input().GetNext(batch_));
      if (!found) return false;
      HR_RETURN_IF_ERROR(CountBatch());
    }
    return true;
  }

  const Element& batch() const { return batch_; }
  int64_t rows_left() const { return rows_ - next_row_; }
  // Uses up `count` of the rows that are left. Returns the index of the first.
  int64_t TakeRows(int64_t count) {
    return std::exchange(next_row_, next_row_ + count);
  }

  // As IteratorBase::GetRun, for the rows of one batch.
  absl::StatusOr<bool> GetRows(int64_t limit, ElementRun& run) {
    HR_ASSIGN_OR_RETURN(const bool found, FindRows());
    if (!found) return false;
    RowBlock block = {.size = std::min(limit, rows_left()),
                      .origins = RowOrigins::Of(batch_.origin, rows_)};
    const int64_t first = block.origins.first = TakeRows(block.size);
    for (Tensor& component : batch_.components) {
      block.columns.push_back(
          {block.size == rows_ ? std::move(component)
                               : component.Rows(first, first + block.size)});
    }
    run.Add(std::move(block));
    return true;
  }

  void State(Archive& archive) override {
    bool within_batch = rows_left() > 0;
    archive.Field("within_batch", within_batch);
    if (!within_batch) return archive.Input(this->input());

    archive.Field("mark", mark_);
    archive.Field("next_row", next_row_);
    if (!archive.restoring()) {
      archive.Update(this->input().Save().refusal());
    } else if (archive.Update(this->input().Restore(mark_)) &&
               archive.Update(ReadAgain(this->input(), batch_)) &&
               archive.Update(CountBatch())) {
      archive.Check("next_row", 0 <= next_row_ && next_row_ < rows_);
    }
  }

 private:
  absl::Status CountBatch() {
    const absl::StatusOr<int64_t> rows = CountRows(batch_);
    if (!rows.ok()) return batch_.origin.Blame(this->Describe(rows.status()));
    rows_ = *rows;
    return absl::OkStatus();
  }

  Element batch_;
  int64_t rows_ = 0;
  int64_t next_row_ = 0;
  Marker marker_;
  IteratorState mark_;  // The input's state before `batch_`.
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ROW_ITERATOR_H_
