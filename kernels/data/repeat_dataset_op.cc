#include "headrace/kernels/data/repeat_dataset_op.h"

#include <utility>

#include "headrace/framework/dataset_op.h"

namespace headrace {

absl::Status RepeatingDataset::Initialize() {
  HR_ASSIGN_OR_RETURN(count_, Scalar<int64_t>("count"));
  return absl::OkStatus();
}

int64_t RepeatingDataset::ComputeCardinality() const {
  const int64_t size = epoch()->cardinality();
  if (count_ == 0 || size == 0) return 0;
  if (count_ < 0) return kInfiniteCardinality;
  if (size < 0) return size;
  const int64_t total = MultiplyDims(size, count_);
  return total < 0 ? kUnknownCardinality : total;
}

absl::Status RepeatIterator::Initialize() {
  HR_ASSIGN_OR_RETURN(current_, Open(epoch_));
  return absl::OkStatus();
}

absl::StatusOr<bool> RepeatIterator::Next(Element& element) {
  if (dataset().count() == 0) return false;
  while (true) {
    absl::StatusOr<bool> result = current_->GetNext(element);
    if (!result.ok() || *result) return result;
    HR_ASSIGN_OR_RETURN(const bool more, NextEpoch());
    if (!more) return false;
  }
}

absl::StatusOr<int64_t> RepeatIterator::Skip(int64_t count) {
  if (dataset().count() == 0) return 0;
  for (int64_t skipped = 0;;) {
    const int64_t before = current_->position();
    HR_RETURN_IF_ERROR(current_->Discard(count - skipped));
    skipped += current_->position() - before;
    if (skipped == count) return skipped;
    HR_ASSIGN_OR_RETURN(const bool more, NextEpoch());
    if (!more) return skipped;
  }
}

int64_t RepeatIterator::PeekRows(absl::Span<Tensor> stacks, int64_t first,
                                 int64_t limit) const {
  const auto* source = dynamic_cast<const RowSource*>(current_.get());
  return source != nullptr ? source->PeekRows(stacks, first, limit) : 0;
}

void RepeatIterator::State(Archive& archive) {
  archive.Field("epoch", epoch_);
  if (archive.restoring() && !archive.Update(Initialize())) return;
  archive.Input(*current_);
}

absl::StatusOr<std::unique_ptr<IteratorBase>> RepeatIterator::Open(
    int64_t epoch) const {
  IteratorContext context = InputContext();
  // A single epoch draws as it would with no repeat at all.
  if (dataset().count() != 1) context.random = context.random.InEpoch(epoch);
  return Create(dataset().epoch(), context);
}

bool RepeatIterator::HasNextEpoch() const {
  const int64_t count = dataset().count();
  return count < 0 ? current_->position() > 0 : epoch_ + 1 < count;
}

IteratorBase* RepeatIterator::PeekNextEpoch() {
  if (next_ == nullptr && HasNextEpoch()) {
    next_ = Open(epoch_ + 1).value_or(nullptr);
  }
  return next_.get();
}

absl::StatusOr<bool> RepeatIterator::NextEpoch() {
  if (!HasNextEpoch()) return false;
  ++epoch_;
  if (next_ == nullptr) {
    HR_ASSIGN_OR_RETURN(next_, Open(epoch_));
  }
  current_ = std::move(next_);
  return true;
}

namespace {

class RepeatDataset final : public RepeatingDataset {
  bool IsNoOp() const override { return count() == 1; }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<RepeatIterator>();
  }
};

HR_REGISTER_OP(
    "RepeatDataset(input_dataset: variant, count: int64) -> (handle: variant)")
    .Traits(kRearranges)
    .With(DatasetOp<RepeatDataset>(SameElement));

}  // namespace
}  // namespace headrace
