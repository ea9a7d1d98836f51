// Yields what window | flat_map(batch) would: a batch of the input's results
// i * shift + j * stride, for j < batch_size, or the first error among those.

#include <algorithm>
#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/kernels/data/batch_util.h"
#include "headrace/kernels/data/marker.h"
#include "headrace/kernels/data/row_tape.h"

namespace headrace {
namespace {

// Overlapping windows share memory of this many times their size. More would
// save copies, but a window that a shuffle kept long would keep it all.
constexpr int64_t kSharedWindows = 4;
constexpr int64_t kMaxSpan = std::numeric_limits<int64_t>::max() / 8;

class WindowAndBatchDataset final : public BatchingDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(BatchingDataset::Initialize());
    HR_ASSIGN_OR_RETURN(shift_, Positive("shift"));
    HR_ASSIGN_OR_RETURN(stride_, Positive("stride"));
    whole_windows_ = attr("whole_windows").b();
    span_ = AddDims(MultiplyDims(batch_size() - 1, stride_), 1);
    if (span_ < 0 || span_ > kMaxSpan) span_ = kMaxSpan;
    return absl::OkStatus();
  }

  // As for any flat_map.
  int64_t ComputeCardinality() const override { return kUnknownCardinality; }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  int64_t shift_ = 1;
  int64_t stride_ = 1;
  int64_t span_ = 1;  // From a window's first result to its last.
  bool whole_windows_ = false;
};

class WindowAndBatchDataset::Iterator final
    : public UnaryIterator<WindowAndBatchDataset> {
  struct Result {
    IteratorState mark;  // The input's state before it.
    Origin origin;
    // Null if it is on the tape. Otherwise it is an error, or has another shape
    // than those that are.
    std::unique_ptr<absl::StatusOr<Element>> odd;
  };

  absl::Status Initialize() override {
    const WindowAndBatchDataset& op = dataset();
    tape_.emplace(op.shift_ < op.span_ ? kSharedWindows * op.span_ : op.span_);
    HR_RETURN_IF_ERROR(UnaryIterator::Initialize());
    // Overlapping windows use every result, and so leave no gap.
    if (op.shift_ < op.span_) {
      source_ = dynamic_cast<const RowSource*>(&input());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(Element& batch) override {
    const WindowAndBatchDataset& op = dataset();
    while (true) {
      HR_RETURN_IF_ERROR(Fill());
      const int64_t held = std::ssize(results_);
      if (held < (op.whole_windows_ ? op.span_ : 1)) return false;
      const int64_t count = (held - 1) / op.stride_ + 1;
      const bool wanted = held == op.span_ || !op.drop_remainder();
      absl::Status status = FirstError(count);
      if (status.ok() && wanted) status = Describe(Stack(count, batch));
      Advance();
      HR_RETURN_IF_ERROR(status);
      if (wanted) return true;
    }
  }

  absl::Status Fill() {
    while (std::ssize(results_) < dataset().span_) {
      if (ahead_ > 0) {
        results_.emplace_back(ahead_mark_);
        ++ahead_mark_.skip;
        --ahead_;
        continue;
      }
      IteratorState mark = marker_.Mark(input());
      const absl::StatusOr<bool> found = input().GetNext(row_);
      if (found.ok() ? !*found : cancelled()) return found.status();
      if (gap_ > 0) {
        --gap_;
        continue;
      }
      Result& result = results_.emplace_back(std::move(mark), row_.origin);
      if (found.ok() && tape_->Push(row_)) {
        if (source_ != nullptr) HR_RETURN_IF_ERROR(ReadAhead());
        continue;
      }
      result.odd = std::make_unique<absl::StatusOr<Element>>(row_);
      if (!found.ok()) *result.odd = found.status();
    }
    return absl::OkStatus();
  }

  absl::Status ReadAhead() {
    ahead_mark_ = marker_.Mark(input());
    ahead_ = tape_->PushPeeked(*source_);
    return input().Discard(ahead_);
  }

  bool AllOnTape() const {
    return tape_->size() - ahead_ == std::ssize(results_);
  }

  absl::Status FirstError(int64_t count) const {
    for (int64_t i = 0; i < count && !AllOnTape(); ++i) {
      const Result& result = results_[i * dataset().stride_];
      if (result.odd != nullptr) HR_RETURN_IF_ERROR(result.odd->status());
    }
    return absl::OkStatus();
  }

  absl::Status Stack(int64_t count, Element& batch) {
    if (!AllOnTape()) return StackOneByOne(count, batch);
    batch.origin = results_.front().origin;
    batch.origin.batch_size = MultiplyDims(batch.origin.batch_size, count);
    batch.origin.rows = nullptr;
    return tape_->Batch(count, dataset().stride_, batch);
  }

  absl::Status StackOneByOne(int64_t count, Element& batch) {
    BatchBuilder builder;
    builder.Start(count);
    int64_t on_tape = 0;
    for (int64_t i = 0; builder.rows() < count; ++i) {
      const auto& [mark, origin, odd] = results_[i];
      if (i % dataset().stride_ == 0) {
        if (odd != nullptr) {
          row_ = **odd;
        } else {
          tape_->Get(on_tape, row_);
          row_.origin = origin;
        }
        builder.Add(row_);
      }
      on_tape += odd == nullptr;
    }
    return builder.Finish(batch);
  }

  void Advance() {
    for (gap_ = dataset().shift_; gap_ > 0 && !results_.empty(); --gap_) {
      if (results_.front().odd == nullptr) tape_->Pop(1);
      results_.pop_front();
    }
  }

  // That of the flat_map, between two windows. It has a turn, a count within
  // the turn, whether its input has ended, and a list of the open windows.
  void State(Archive& archive) override {
    if (context().has_layout_1) return WindowState(archive);
    for (int field = 0; field < 4; ++field) {
      int64_t none = 0;
      archive.Field("flat_map", none);
      if (!archive.Check("flat_map", none == 0)) return;
    }
    int64_t windows = position();
    archive.Counter("end", windows);
    archive.Within(1, windows, [this](Archive& own) { WindowState(own); });
  }

  // A restored iterator reads the next window from its start.
  void WindowState(Archive& archive) {
    archive.Field("gap", gap_);
    if (results_.empty()) return archive.Input(input());
    archive.Field("input", results_.front().mark);
    archive.Update(input().Save().refusal());
  }

  std::deque<Result> results_;  // From the start of the next window.
  std::optional<RowTape> tape_;
  int64_t gap_ = 0;  // The results still to drop before that window.
  // The input, if it can write rows straight onto the tape. Those that are
  // there beyond `results_` are counted here, with the mark of the first.
  const RowSource* source_ = nullptr;
  int64_t ahead_ = 0;
  IteratorState ahead_mark_;
  Element row_;
  Marker marker_;
};

std::unique_ptr<IteratorBase> WindowAndBatchDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> BatchedWindow(InferenceContext& c) {
  return BatchedElement(c, InputElement(c));
}

// `whole_windows` is the window's `drop_remainder`. The batch's differs from it
// in that a short window still reports its error.
HR_REGISTER_OP(
    "_WindowAndBatchDataset(input_dataset: variant, batch_size: int64, "
    "shift: int64, stride: int64, drop_remainder: bool) -> (handle: variant)")
    .Attr("whole_windows: bool = false")
    .Traits(kReadsToEnd)
    .With(DatasetOp<WindowAndBatchDataset>(BatchedWindow));

}  // namespace
}  // namespace headrace
