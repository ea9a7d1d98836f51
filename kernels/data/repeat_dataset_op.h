// What repeat and its fused forms have in common.

#ifndef HEADRACE_KERNELS_DATA_REPEAT_DATASET_OP_H_
#define HEADRACE_KERNELS_DATA_REPEAT_DATASET_OP_H_

#include <cstdint>
#include <memory>

#include "headrace/framework/dataset.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// Reads epoch() `count` times, or if that is negative until an epoch has no
// elements: errors alone would be repeated for ever.
class RepeatingDataset : public DatasetBase {
 public:
  int64_t count() const { return count_; }
  virtual const DatasetPtr& epoch() const { return inputs()[0]; }
  // The state in which it reads that, given its own iterator's.
  RandomState InEpoch(const RandomState& random, int64_t epoch) const;

 protected:
  absl::Status Initialize() override;

 private:
  int64_t ComputeCardinality() const final;

  int64_t count_ = 0;
  bool scattered_ = false;  // See kScatteredAttr.
  bool has_spare_ = false;  // See kSparePassAttr.
};

// Whether the dataset is a repeat, or one lies along its first inputs before
// any mixture.
bool Repeats(const DatasetBase& dataset);
// Tells IteratorContext::epochs of a pass that has ended.
void CountEpoch(const IteratorContext& context);

class RepeatIterator : public DatasetIterator<RepeatingDataset> {
 protected:
  absl::StatusOr<bool> Next(Element& element) override;
  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override;

  IteratorBase& current() { return *current_; }
  // The iterator of the coming epoch, or null if there is none to be had.
  IteratorBase* PeekNextEpoch();

 private:
  absl::Status Initialize() final;
  absl::StatusOr<int64_t> Skip(int64_t count) final;
  absl::Status PickAll(absl::Span<const int64_t> positions,
                       std::vector<Element>& picked) final;
  void State(Archive& archive) final;

  absl::StatusOr<std::unique_ptr<IteratorBase>> Open(int64_t epoch) const;
  // Finds out by reading it again, if that would go unnoticed.
  bool EpochHasElements() const;
  bool HasNextEpoch() const;
  // At the start of an epoch, passes over whole ones that have at most `count`
  // results in all, if those need not be read. Returns how many they have.
  absl::StatusOr<int64_t> SkipEpochs(int64_t count);
  absl::StatusOr<bool> NextEpoch();
  // The same for an epoch that has been read to its end.
  absl::StatusOr<bool> EndEpoch();

  int64_t epoch_ = 0;
  // Whether this epoch has given an element, and results that may have been.
  bool has_yielded_ = false;
  bool has_discarded_ = false;
  std::unique_ptr<IteratorBase> current_;
  std::unique_ptr<IteratorBase> next_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_REPEAT_DATASET_OP_H_
