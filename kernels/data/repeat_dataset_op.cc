#include "headrace/kernels/data/repeat_dataset_op.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {

absl::Status RepeatingDataset::Initialize() {
  HR_ASSIGN_OR_RETURN(count_, Scalar<int64_t>("count"));
  scattered_ = node().attrs().Find(kScatteredAttr) != nullptr;
  has_spare_ = node().attrs().Find(kSparePassAttr) != nullptr;
  return absl::OkStatus();
}

RandomState RepeatingDataset::InEpoch(const RandomState& random,
                                      int64_t epoch) const {
  // A single epoch draws as it would with no repeat at all.
  if (count_ == 1) return random;
  RandomState state =
      random.InPass(epoch, scattered_ ? -1 : count_ + has_spare_);
  if (scattered_ && epoch != 0) state.round = MixKeys(state.round, epoch) | 1;
  return state;
}

int64_t RepeatingDataset::ComputeCardinality() const {
  const int64_t size = epoch()->cardinality();
  if (count_ == 0 || size == 0) return 0;
  if (count_ < 0) return kInfiniteCardinality;
  if (size < 0) return size;
  const int64_t total = MultiplyDims(size, count_);
  return total < 0 ? kUnknownCardinality : total;
}

bool Repeats(const DatasetBase& dataset) {
  const DatasetBase* stage = &dataset;
  const auto repeats = [&] {
    return stage->node().op().Is(kRepeats) && !stage->IsNoOp();
  };
  while (!repeats() && !stage->inputs().empty() &&
         !stage->node().op().Is(kMixes)) {
    stage = &stage->input();
  }
  return repeats();
}

void CountEpoch(const IteratorContext& context) {
  if (context.epochs != nullptr && !RestoreScope::IsActive()) {
    context.epochs->Add(1.0 / context.lanes_here);
  }
}

absl::Status RepeatIterator::Initialize() {
  HR_ASSIGN_OR_RETURN(current_, Open(epoch_));
  return absl::OkStatus();
}

absl::StatusOr<bool> RepeatIterator::Next(Element& element) {
  if (dataset().count() == 0) return false;
  while (true) {
    absl::StatusOr<bool> result = current_->GetNext(element);
    if (!result.ok()) return result;
    if (*result) return has_yielded_ = true;
    HR_ASSIGN_OR_RETURN(const bool more, EndEpoch());
    if (!more) return false;
  }
}

absl::StatusOr<bool> RepeatIterator::NextRun(int64_t limit, ElementRun& run) {
  if (dataset().count() == 0) return false;
  for (const int64_t before = run.size();;) {
    absl::StatusOr<bool> result = current_->GetRun(limit, run);
    has_yielded_ |= run.size() > before;
    if (!result.ok()) return result;
    if (run.size() > before) return true;
    HR_ASSIGN_OR_RETURN(const bool more, EndEpoch());
    if (!more) return false;
  }
}

absl::StatusOr<bool> RepeatIterator::EndEpoch() {
  if (context().epochs != nullptr && !Repeats(*dataset().epoch())) {
    CountEpoch(context());
  }
  if (dataset().count() < 0 && !has_yielded_ && has_discarded_) {
    has_yielded_ = EpochHasElements();
  }
  return NextEpoch();
}

absl::StatusOr<int64_t> RepeatIterator::Skip(int64_t count) {
  if (dataset().count() == 0) return 0;
  for (int64_t skipped = 0;;) {
    const int64_t before = current_->position();
    HR_RETURN_IF_ERROR(current_->Discard(count - skipped));
    has_discarded_ |= current_->position() > before;
    skipped += current_->position() - before;
    if (skipped == count) return skipped;
    // A position that is being returned to lies beyond this epoch.
    has_yielded_ |= has_discarded_;
    HR_ASSIGN_OR_RETURN(const bool more, NextEpoch());
    if (!more) return skipped;
    HR_ASSIGN_OR_RETURN(const int64_t passed, SkipEpochs(count - skipped));
    skipped += passed;
  }
}

absl::StatusOr<int64_t> RepeatIterator::SkipEpochs(int64_t count) {
  const DatasetBase& source = *dataset().epoch();
  const int64_t size = source.cardinality();
  if (size <= 0 || !source.inputs().empty() ||
      source.Involves(kInheritedTraits)) {
    return 0;
  }
  int64_t epochs = count / size;
  if (dataset().count() > 0) {
    epochs = std::min(epochs, dataset().count() - 1 - epoch_);
  }
  if (epochs == 0) return 0;
  epoch_ += epochs;
  HR_RETURN_IF_ERROR(Initialize());
  return epochs * size;
}

absl::Status RepeatIterator::PickAll(absl::Span<const int64_t> positions,
                                     std::vector<Element>& picked) {
  for (bool more = dataset().count() != 0; more;) {
    const int64_t start = position() - current_->position();
    std::vector<int64_t> within;
    for (const int64_t position : positions) within.push_back(position - start);
    const size_t before = picked.size();
    HR_RETURN_IF_ERROR(current_->Pick(within, picked));
    set_position(start + current_->position());
    positions.remove_prefix(picked.size() - before);
    // A position that is being returned to lies at or beyond these results.
    has_yielded_ |= current_->position() > 0;
    if (positions.empty()) break;
    HR_ASSIGN_OR_RETURN(more, NextEpoch());
  }
  return absl::OkStatus();
}

bool RepeatIterator::EpochHasElements() const {
  if (dataset().Involves(kSideEffect | kBlocking)) return true;
  const auto again = Open(epoch_);
  if (!again.ok()) return true;
  for (Element element; !cancelled();) {
    const absl::StatusOr<bool> result = (*again)->GetNext(element);
    if (result.ok()) return *result;
  }
  return true;
}

void RepeatIterator::State(Archive& archive) {
  archive.Counter("epoch", epoch_);
  archive.Field("has_yielded", has_yielded_);
  archive.Field("has_discarded", has_discarded_);
  if (archive.restoring() && !archive.Update(Initialize())) return;
  archive.Input(*current_);
}

absl::StatusOr<std::unique_ptr<IteratorBase>> RepeatIterator::Open(
    int64_t epoch) const {
  IteratorContext context = InputContext();
  context.random = dataset().InEpoch(context.random, epoch);
  return Create(dataset().epoch(), context);
}

bool RepeatIterator::HasNextEpoch() const {
  const int64_t count = dataset().count();
  return count < 0 ? has_yielded_ : epoch_ + 1 < count;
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
  has_yielded_ = has_discarded_ = false;
  if (next_ == nullptr) {
    HR_ASSIGN_OR_RETURN(next_, Open(epoch_));
  }
  current_ = std::move(next_);
  return true;
}

namespace {

class EpochReader {
 public:
  EpochReader(const RepeatingDataset& repeat, const RandomAccess& input,
              const IteratorContext& context)
      : repeat_(repeat), input_(input), context_(context) {}

  absl::Status operator()(int64_t index, Element& element) {
    const int64_t epoch = input_.size() < 0 ? 0 : index / input_.size();
    if (reader_ == nullptr || epoch != epoch_) {
      IteratorContext context = context_;
      context.random = repeat_.InEpoch(context.random, epoch);
      reader_ = input_.NewReader(context);
      epoch_ = epoch;
    }
    return reader_->Read(index - epoch * input_.size(), element);
  }

 private:
  const RepeatingDataset& repeat_;
  const RandomAccess& input_;
  const IteratorContext context_;
  int64_t epoch_ = 0;
  std::unique_ptr<ElementReader> reader_;
};

class RepeatDataset final : public RepeatingDataset {
  bool IsNoOp() const override { return count() == 1; }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    HR_ASSIGN_OR_RETURN(RandomAccessPtr epoch,
                        OpenRandomAccess(input(), options));
    const int64_t size = count() == 0 ? 0 : epoch->size();
    if (count() == 1) return epoch;
    // What is too long to count is endless for every purpose.
    const int64_t total =
        size == 0 ? 0
        : size < 0 || count() < 0
            ? kInfiniteCardinality
            : std::max(MultiplyDims(size, count()), kInfiniteCardinality);
    return MakeAccess(total,
                      [this, epoch = std::move(epoch)](
                          const IteratorContext& context) -> ReadFunction {
                        return EpochReader(*this, *epoch, context);
                      });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<RepeatIterator>();
  }
};

HR_REGISTER_OP(
    "RepeatDataset(input_dataset: variant, count: int64) -> (handle: variant)")
    .Traits(kRearranges | kRepeats | kByPosition | kPerElement | kPassesRuns)
    .With(DatasetOp<RepeatDataset>(SameElement));

}  // namespace
}  // namespace headrace
