// What the ops that make batches have in common.

#ifndef HEADRACE_KERNELS_DATA_BATCH_UTIL_H_
#define HEADRACE_KERNELS_DATA_BATCH_UTIL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/random_access.h"

namespace headrace {

// The base of a dataset with the arguments `batch_size` and `drop_remainder`.
class BatchingDataset : public DatasetBase {
 public:
  int64_t batch_size() const { return batch_size_; }
  bool drop_remainder() const { return drop_remainder_; }
  // The batch size, or the input's size if that is known to be less.
  int64_t expected_rows() const;
  int64_t BatchesOf(int64_t rows) const;
  // The rows of that many whole batches, or else more than any input has.
  int64_t RowsOf(int64_t batches) const {
    constexpr int64_t kMost = int64_t{1} << 61;
    return batches > kMost / batch_size_ ? kMost : batches * batch_size_;
  }

 protected:
  absl::Status Initialize() override;
  int64_t ComputeCardinality() const override;
  // For NewRandomAccess, in an op that does nothing to its rows but stack them.
  absl::StatusOr<RandomAccessPtr> StackedAccess(
      const RandomAccessOptions& options) const;

 private:
  int64_t batch_size_ = 1;
  bool drop_remainder_ = false;
};

// Adds the first dimension that the node's `batch_size` and `drop_remainder`
// imply to each component.
ElementSpec BatchedElement(const InferenceContext& c, ElementSpec element);

// The iterator of an op that makes a batch of each `batch_size` elements. An
// error ends the batch that it falls in, whose earlier rows are dropped.
template <typename Dataset>
class BatchingIterator : public UnaryIterator<Dataset> {
 protected:
  // Reads the elements of the next batch into `run`, which is empty. Returns
  // whether there is one.
  absl::StatusOr<bool> Collect(ElementRun& run) {
    const int64_t size = this->dataset().batch_size();
    for (bool more = true; more && run.size() < size;) {
      HR_ASSIGN_OR_RETURN(more, this->input().GetRun(size - run.size(), run));
    }
    return run.size() >= (this->dataset().drop_remainder() ? size : 1);
  }

 private:
  absl::StatusOr<int64_t> Skip(int64_t count) final {
    if (!this->KnowsOfNoErrors()) return IteratorBase::Skip(count);
    const int64_t before = this->input().position();
    HR_RETURN_IF_ERROR(this->input().Discard(this->dataset().RowsOf(count)));
    return this->dataset().BatchesOf(this->input().position() - before);
  }
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_BATCH_UTIL_H_
