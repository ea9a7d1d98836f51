// Yields a batch of the input's results i * shift + j * stride, for each i and
// j < size, or the first error among those. That is what window and then a
// flat_map of batch yield, and it has their state.

#include <algorithm>
#include <deque>
#include <iterator>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/queue/backlog.h"

namespace headrace {
namespace {

constexpr int64_t kMaxSpan = std::numeric_limits<int64_t>::max() / 8;
constexpr int64_t kMaxRun = 4096;
// Overlapping windows share memory of this many times their size. More would
// save copies, but a window that a shuffle kept long would keep it all.
constexpr int64_t kSharedWindows = 4;

class SlidingWindowDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(const int64_t size, Positive("window_size"));
    HR_ASSIGN_OR_RETURN(shift_, Positive("window_shift"));
    HR_ASSIGN_OR_RETURN(stride_, Positive("window_stride"));
    drops_short_ = attr("drop_remainder").b();
    reads_short_ = !drops_short_ || attr("check_remainder").b();
    span_ = AddDims(MultiplyDims(size - 1, stride_), 1);
    if (span_ < 0 || span_ > kMaxSpan) span_ = kMaxSpan;
    // A file may be a pipe, whose next record is long in coming.
    reads_ahead_ = shift_ < span_ && MayBeReadAhead(*this) &&
                   (input().yields_runs() || !Involves(kExternal));
    return absl::OkStatus();
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  int64_t shift_ = 1;
  int64_t stride_ = 1;
  int64_t span_ = 1;  // From a window's first result to its last.
  bool drops_short_ = false;
  bool reads_short_ = false;
  bool reads_ahead_ = false;
};

class SlidingWindowDataset::Iterator final
    : public UnaryIterator<SlidingWindowDataset> {
  using Piece = Backlog::Piece;
  struct Mark {
    int64_t position;
    IteratorState state;
  };

  absl::StatusOr<bool> Next(Element& batch) override {
    const SlidingWindowDataset& op = dataset();
    if (marks_.empty()) start_ = AddClamped(input().position(), gap_);
    while (true) {
      for (bool more = true; more && held() < op.span_;) {
        HR_ASSIGN_OR_RETURN(more, Read());
      }
      const int64_t count = std::min(held(), op.span_);
      if (count < (op.reads_short_ ? 1 : op.span_)) return false;
      const bool wanted = count == op.span_ || !op.drops_short_;
      JoinPieces();
      absl::Status status;
      if (!Share(count, batch)) {
        status = Collect(start_ + count);
        if (status.ok() && wanted) status = Describe(window_.Stack(batch));
      }
      start_ = AddClamped(start_, op.shift_);
      DropStale();
      HR_RETURN_IF_ERROR(status);
      if (wanted) return true;
    }
  }

  static int64_t AddClamped(int64_t position, int64_t count) {
    return position + std::clamp<int64_t>(count, 0, kMaxSpan);
  }
  // Below 0 while results before the next window are still to come.
  int64_t held() { return input().position() - start_; }

  // Returns false at the end.
  absl::StatusOr<bool> Read() {
    const bool reads_ahead = dataset().reads_ahead_ && !RestoreScope::IsExact();
    const int64_t span = (reads_ahead ? kSharedWindows : 1) * dataset().span_;
    const int64_t position = input().position();
    const bool found =
        reader_.Read(input(), std::min(span - held(), kMaxRun), read_);
    if (cancelled()) return context().cancellation->Check();
    marks_.push_back({position, read_.Save()});
    std::ranges::move(read_.pieces(), std::back_inserter(pieces_));
    DropStale();
    return found;
  }

  void DropStale() {
    while (!pieces_.empty() && pieces_[0].first + pieces_[0].size() <= start_) {
      pieces_.pop_front();
    }
    while (marks_.size() > 1 && marks_[1].position <= start_)
      marks_.pop_front();
  }

  // Joins small pieces, so that a window takes few steps however it was read.
  void JoinPieces() {
    const size_t most = dataset().reads_ahead_ ? 1 : 8;
    if (pieces_.size() <= most ||
        !std::ranges::all_of(pieces_, &absl::Status::ok, &Piece::status)) {
      return;
    }
    window_.Start(0);
    for (const Piece& piece : pieces_) {
      window_.Add(piece.rows.Slice(std::max<int64_t>(0, start_ - piece.first),
                                   piece.size()));
    }
    window_.Join();
    if (window_.blocks().size() > 1) return;
    pieces_.assign(1,
                   {.rows = std::move(window_.blocks()[0]), .first = start_});
  }

  // Makes the window of `count` a view of the only piece, if it may be.
  bool Share(int64_t count, Element& batch) const {
    const auto& [status, rows, first, positions] = pieces_[0];
    if (!dataset().reads_ahead_ || dataset().stride_ > 1 ||
        pieces_.size() > 1 || !status.ok() || rows.is_ragged()) {
      return false;
    }
    const int64_t row = start_ - first;
    batch.components.resize(rows.columns.size());
    for (size_t i = 0; i < rows.columns.size(); ++i) {
      batch.components[i] = rows.columns[i].values.Rows(row, row + count);
    }
    batch.origin = OriginOfBatch(rows.origins.At(row), count);
    return true;
  }

  // Puts the window, which ends before `end`, into `window_`.
  absl::Status Collect(int64_t end) {
    const int64_t stride = std::min(dataset().stride_, kMaxSpan);
    window_.Start((end - start_ - 1) / stride + 1);
    int64_t next = start_;
    for (const Piece& piece : pieces_) {
      const int64_t last = std::min(end, piece.first + piece.size());
      if (next >= last) continue;
      HR_RETURN_IF_ERROR(piece.status);
      if (stride == 1) {
        window_.Add(piece.rows.Slice(next - piece.first, last - piece.first));
        next = last;
        continue;
      }
      for (rows_.clear(); next < last; next += stride) {
        rows_.push_back(next - piece.first);
      }
      window_.Add(piece.rows, rows_);
    }
    return absl::OkStatus();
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
    if (!marks_.empty()) gap_ = std::max<int64_t>(0, -held());
    archive.Field("gap", gap_);
    if (marks_.empty() || held() <= 0) return archive.Input(input());
    IteratorState mark = marks_[0].state.After(start_ - marks_[0].position);
    archive.Field("input", mark);
    archive.Update(input().Save().refusal());
  }

  int64_t start_ = 0;  // The input's position at which the next window starts.
  int64_t gap_ = 0;    // In a state: how far that is beyond the input's own.
  std::deque<Piece> pieces_;  // What has been read, from there on.
  std::deque<Mark> marks_;    // One for each read.
  RunReader reader_;
  Backlog read_;
  ElementRun window_;
  std::vector<int64_t> rows_;
};

std::unique_ptr<IteratorBase> SlidingWindowDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> WindowElement(InferenceContext& c) {
  ElementSpec element = InputElement(c);
  const int64_t size = c.input_int(1).value_or(0);
  const bool fixed = size > 0 && c.attr("drop_remainder").b();
  for (TensorSpec& component : element) {
    component.shape.InsertDim(0, fixed ? size : kUnknownDim);
  }
  return element;
}

// With `check_remainder`, a short window that is dropped still yields its
// error.
HR_REGISTER_OP(
    "SlidingWindowDataset(input_dataset: variant, window_size: int64, "
    "window_shift: int64, window_stride: int64) -> (handle: variant)")
    .Attr("drop_remainder: bool = true")
    .Attr("check_remainder: bool = false")
    .Traits(kGroups | kReadsToEnd)
    .With(DatasetOp<SlidingWindowDataset>(WindowElement));

}  // namespace
}  // namespace headrace
