// Makes padded batches of elements of like size. A batch's size is its number
// of rows times the size of the largest.
//
// Sizes that differ by less than an eighth share a bucket. A bucket becomes a
// batch when it can take no more, or when `max_wait` others have since it
// began. So a rare size does not wait for ever, nor hold a checkpoint back.

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "headrace/kernels/data/element_specs.h"
#include "headrace/kernels/data/holding_iterator.h"
#include "headrace/kernels/data/padder.h"

namespace headrace {
namespace {

// The size with all but its first four bits cleared.
int64_t BucketOf(int64_t size) {
  const int low =
      std::max<int>(4, std::bit_width(static_cast<uint64_t>(size))) - 4;
  return size >> low << low;
}

class BatchBySizeDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(max_size_, Positive("max_size"));
    HR_ASSIGN_OR_RETURN(max_wait_, Positive("max_wait"));
    return padder_.Initialize(*this);
  }

  int64_t ComputeCardinality() const override {
    return input().cardinality() == kInfiniteCardinality ? kInfiniteCardinality
                                                         : kUnknownCardinality;
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  int64_t max_size_ = 1;
  int64_t max_wait_ = 1;
  Padder padder_;
};

class BatchBySizeDataset::Iterator final
    : public HoldingIterator<BatchBySizeDataset> {
  struct Bucket {
    int64_t began = 0;  // How many batches had been made by then.
    int64_t largest = 1;
    int64_t total = 0;
    std::vector<HeldPtr> rows = {};
  };

  absl::Status Initialize() override {
    fill_ = &model_node().AddFigure("fill");
    return UnaryIterator::Initialize();
  }

  absl::StatusOr<bool> Next(Element& batch) override {
    if (Bucket* const oldest = Oldest();
        oldest != nullptr && batches_ - oldest->began >= dataset().max_wait_) {
      return Close(Empty(*oldest), batch);
    }
    while (true) {
      HR_ASSIGN_OR_RETURN(HeldPtr row, Hold());
      if (row == nullptr) {
        Bucket* const oldest = Oldest();
        return oldest == nullptr ? false : Close(Empty(*oldest), batch);
      }
      HR_ASSIGN_OR_RETURN(const int64_t size, SizeOf(row->element));
      Bucket& bucket = buckets_[BucketOf(size)];
      if (!HasRoom(bucket, size)) {
        const Bucket full = Empty(bucket);
        Add(std::move(row), size, batches_ + 1);
        return Close(full, batch);
      }
      Add(std::move(row), size, batches_);
      if (!HasRoom(bucket, 0)) return Close(Empty(bucket), batch);
    }
  }

  absl::StatusOr<int64_t> SizeOf(Element& element) const {
    absl::StatusOr<int64_t> size = TakeSize(element);
    if (size.ok() && *size > dataset().max_size_) {
      size = InvalidArgument("an element of size ", *size,
                             " is beyond max_size, which is ",
                             dataset().max_size_, ". Filter it out or cut it");
    }
    if (size.ok()) return size;
    return element.origin.Blame(Describe(size.status()));
  }

  bool HasRoom(const Bucket& bucket, int64_t size) const {
    return std::ssize(bucket.rows) <
           dataset().max_size_ / std::max(bucket.largest, size);
  }

  void Add(HeldPtr row, int64_t size, int64_t now) {
    Bucket& bucket = buckets_[BucketOf(size)];
    if (bucket.rows.empty()) bucket.began = now;
    bucket.largest = std::max(bucket.largest, size);
    bucket.total += size;
    bucket.rows.push_back(std::move(row));
    ++rows_;
  }

  Bucket Empty(Bucket& bucket) {
    rows_ -= std::ssize(bucket.rows);
    return std::exchange(bucket, {});
  }

  Bucket* Oldest() {
    Bucket* oldest = nullptr;
    for (auto& [key, bucket] : buckets_) {
      if (!bucket.rows.empty() &&
          (oldest == nullptr ||
           bucket.rows[0]->position < oldest->rows[0]->position)) {
        oldest = &bucket;
      }
    }
    return oldest;
  }

  absl::StatusOr<bool> Close(const Bucket& bucket, Element& batch) {
    ++batches_;
    if (!RestoreScope::IsActive()) {
      fill_->Sample(1.0 * bucket.total / bucket.largest /
                    std::ssize(bucket.rows));
    }
    run_.Start(0);
    for (const HeldPtr& row : bucket.rows) run_.Add(row->element);
    HR_RETURN_IF_ERROR(Describe(dataset().padder_.Pad(context(), run_, batch)));
    return true;
  }

  int64_t num_held() const override { return rows_; }

  void State(Archive& archive) override {
    std::vector<HeldPtr> held;
    std::vector<int64_t> began;  // For each bucket that has rows.
    for (const auto& [key, bucket] : buckets_) {
      held.insert(held.end(), bucket.rows.begin(), bucket.rows.end());
      if (!bucket.rows.empty()) began.push_back(bucket.began);
    }
    archive.Counter("batches", batches_);
    archive.Field("began", began);
    HeldState(archive, held);
    if (!archive.restoring() || !archive.status().ok()) return;
    for (HeldPtr& row : held) {
      // A row that is listed twice has lost its size.
      const bool has_size = row->element.components.size() ==
                            dataset().input().element_spec()->size();
      if (!archive.Check("positions", has_size)) return;
      const absl::StatusOr<int64_t> size = SizeOf(row->element);
      if (!archive.Update(size.status()) ||
          !archive.Check("positions",
                         HasRoom(buckets_[BucketOf(*size)], *size))) {
        return;
      }
      Add(std::move(row), *size, 0);
    }
    if (!archive.Check("began", began.size() == buckets_.size())) return;
    auto next = began.begin();
    for (auto& [key, bucket] : buckets_) {
      bucket.began = std::clamp<int64_t>(*next++, 0, std::max(batches_, {}));
    }
  }

  std::map<int64_t, Bucket> buckets_;
  int64_t rows_ = 0;  // In all of them.
  int64_t batches_ = 0;
  ElementRun run_;
  model::Figure* fill_ = nullptr;
};

std::unique_ptr<IteratorBase> BatchBySizeDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> BatchElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(ElementSpec element, WithoutSize(InputElement(c)));
  HR_ASSIGN_OR_RETURN(element, PaddedElement(c, std::move(element)));
  if (element.empty()) return InvalidArgument("there is nothing to batch");
  for (TensorSpec& part : element) part.shape.InsertDim(0, kUnknownDim);
  return element;
}

// The last component of the input's elements is their size.
HR_REGISTER_OP(
    "_BatchBySizeDataset(input_dataset: variant, max_size: int64, max_wait: "
    "int64, padded_shapes: N*int64, padding_values: [Toutput_types]) -> "
    "(handle: variant)")
    .Traits(kGroups | kPerElement)
    .With(DatasetOp<BatchBySizeDataset>(BatchElement));

}  // namespace
}  // namespace headrace
