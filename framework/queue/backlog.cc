#include "headrace/framework/queue/backlog.h"

#include <algorithm>
#include <utility>

namespace headrace {

int64_t Backlog::bytes() const {
  int64_t total = 0;
  for (const Piece& piece : pieces_)
    total += sizeof(Piece) + piece.rows.bytes();
  return total;
}

void Backlog::Advance(int64_t count) {
  const Piece& piece = pieces_[piece_];
  row_ += count;
  position_ = piece.PositionOf(row_ - 1) + 1;
  if (row_ < piece.size()) return;
  row_ = 0;
  pieces_[piece_++].rows.columns.clear();
}

RowBlock Backlog::TakeBlock(int64_t count) {
  RowBlock& rows = pieces_[piece_].rows;
  RowBlock block = count == rows.size ? RowBlock{count, std::move(rows.columns),
                                                 rows.origins, rows.is_lasting}
                                      : rows.Slice(row_, row_ + count);
  Advance(count);
  return block;
}

absl::Status Backlog::Take(Element& element) {
  const Piece& piece = pieces_[piece_];
  absl::Status status =
      piece.status.ok() ? piece.rows.Get(row_, element) : piece.status;
  Advance(1);
  return status;
}

absl::Status Backlog::Take(int64_t limit, ElementRun& run) {
  while (limit > 0 && !empty()) {
    const int64_t count = std::min(limit, block_size());
    if (count == 0) {
      Advance(1);
      return pieces_[piece_ - 1].status;
    }
    run.Add(TakeBlock(count));
    limit -= count;
  }
  return absl::OkStatus();
}

int64_t Backlog::Drop(int64_t count) {
  int64_t dropped = 0;
  while (dropped < count && !empty()) {
    const int64_t some =
        std::min(count - dropped, pieces_[piece_].size() - row_);
    Advance(some);
    dropped += some;
  }
  return dropped;
}

bool RunReader::Read(IteratorBase& input, int64_t limit, Backlog& backlog) {
  if (most_ < limit) limit = std::exchange(most_, 2 * most_);
  backlog.mark_ = input.Save();
  backlog.position_ = backlog.begin_ = input.position();
  backlog.pieces_.clear();
  backlog.piece_ = backlog.row_ = 0;

  run_.Start(limit);
  absl::StatusOr<bool> result = true;
  while (result.value_or(false) && run_.size() < limit && !run_.is_full()) {
    result = input.GetRun(limit - run_.size(), run_);
  }
  run_.Join();
  int64_t position = backlog.begin_;
  for (RowBlock& block : run_.blocks()) {
    const int64_t first = std::exchange(position, position + block.size);
    backlog.pieces_.push_back({.rows = std::move(block), .first = first});
  }
  if (!result.ok()) {
    backlog.pieces_.push_back({.status = result.status(), .first = position++});
  }
  backlog.end_ = position;
  // A mark lacks a refusal that came later. This state is the next run's mark
  // too, and so costs nothing more.
  if (IteratorState after = input.Save(); !after.refusal().ok()) {
    backlog.mark_ = std::move(after);
  }
  return !backlog.empty();
}

}  // namespace headrace
