#include <algorithm>

#include "headrace/kernels/data/row_iterator.h"

namespace headrace {
namespace {

// Yields the rows of each element, as views.
class UnbatchDataset final : public DatasetBase {
  int64_t ComputeCardinality() const override {
    return RowCardinality(input());
  }

  class Iterator final : public RowIterator<UnbatchDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (rows_left() == 0) {
        HR_ASSIGN_OR_RETURN(const bool found, FindRows());
        if (!found) return false;
      }
      const int64_t row = TakeRows(1);
      element.components.clear();
      for (const Tensor& component : batch().components) {
        element.components.push_back(component.Row(row));
      }
      const Origin& origin = batch().origin;
      if (origin.rows == nullptr) {
        element.origin = origin;
      } else {
        element.origin = origin.Row(row, row + 1 + rows_left());
      }
      return true;
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      return GetRows(limit, run);
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      int64_t skipped = 0;
      while (skipped < count) {
        const absl::StatusOr<bool> found = FindRows();
        HR_RETURN_IF_ERROR(context().cancellation->Check());
        if (!found.ok()) {
          ++skipped;
        } else if (*found) {
          const int64_t rows = std::min(count - skipped, rows_left());
          TakeRows(rows);
          skipped += rows;
        } else {
          break;
        }
      }
      return skipped;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP("UnbatchDataset(input_dataset: variant) -> (handle: variant)")
    .Traits(kRearranges | kSplits | kPerElement | kMakesRuns)
    .With(DatasetOp<UnbatchDataset>(RowElement));

}  // namespace
}  // namespace headrace
