// What the ops that make batches have in common.

#ifndef HEADRACE_KERNELS_DATA_BATCH_UTIL_H_
#define HEADRACE_KERNELS_DATA_BATCH_UTIL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/dataset_op.h"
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

// A copy of at least this many bytes is worth splitting over threads.
inline constexpr size_t kMinSplitBytes = size_t{1} << 20;

// Calls `copy(begin, end)` on ranges that cover [0, count), on as many threads
// as `context` allows. Each of the `count` items has `item_bytes`.
void SplitCopy(const IteratorContext& context, int64_t count, size_t item_bytes,
               absl::FunctionRef<void(int64_t, int64_t)> copy);

// Stacks elements as they come, so that each is copied once and then freed.
class BatchBuilder {
 public:
  using Components = decltype(Element::components);

  // Lets large rows be copied by several threads, within the context's limit.
  void SplitCopies(const IteratorContext& context) { splitter_ = &context; }

  // Begins a batch that will probably have `expected_rows`.
  void Start(int64_t expected_rows);
  // Before the first Add: the tensors to fill, one for each component; an empty
  // Tensor leaves that to the builder. A component that already is the next row
  // of its tensor is not copied.
  void Adopt(Components storage) { batch_ = std::move(storage); }

  // Takes the element's components. If they do not fit, the row still counts
  // and Finish fails, so that later batches begin where they should.
  void Add(Element& element);
  int64_t rows() const { return rows_; }

  // Requires rows() > 0.
  absl::Status Finish(Element& batch);

 private:
  absl::Status AddComponent(size_t index, const Tensor& row);
  absl::Status Grow(Tensor& batch, const Tensor& row) const;

  const IteratorContext* splitter_ = nullptr;
  int64_t expected_rows_ = 0;
  int64_t rows_ = 0;
  Components batch_;
  BatchOrigin origin_;
  Compactor compactor_;
  absl::Status status_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_BATCH_UTIL_H_
