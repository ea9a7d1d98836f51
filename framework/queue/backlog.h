#ifndef HEADRACE_FRAMEWORK_QUEUE_BACKLOG_H_
#define HEADRACE_FRAMEWORK_QUEUE_BACKLOG_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/iterator.h"

namespace headrace {

// A run that has been read from an input, and is handed on in any steps. It is
// no part of a saved state, but is read again. So the state depends only on the
// results that were taken, and not on where runs end.
class Backlog {
 public:
  // Consecutive results: a block of elements, or one error.
  struct Piece {
    int64_t size() const { return status.ok() ? rows.size : 1; }
    int64_t PositionOf(int64_t row) const {
      return positions.size() > 0 ? positions.flat<int64_t>()[row]
                                  : first + row;
    }

    absl::Status status = {};
    RowBlock rows = {};
    // Where its rows were in the input: from `first` on, unless some were
    // dropped. Then `positions` has an entry for each.
    int64_t first = 0;
    Tensor positions = {};
  };

  bool empty() const { return piece_ == pieces_.size(); }
  // How many results of the input it stands for.
  int64_t span() const { return end_ - begin_; }
  // The input's position and, unless it is empty, its state, after the last
  // result that was taken.
  int64_t position() const { return empty() ? end_ : position_; }
  IteratorState Save() const { return mark_.After(position_ - begin_); }
  int64_t bytes() const;

  // Before any is taken, a transform may replace these with what they yield.
  std::vector<Piece>& pieces() { return pieces_; }

  // The rest require that it is not empty.
  //
  // How many elements come next side by side; 0 before an error.
  int64_t block_size() const {
    return pieces_[piece_].status.ok() ? pieces_[piece_].rows.size - row_ : 0;
  }
  // Takes from 1 to block_size() elements.
  RowBlock TakeBlock(int64_t count);
  // These take one result, and up to `limit` as IteratorBase::GetRun does.
  absl::Status Take(Element& element);
  absl::Status Take(int64_t limit, ElementRun& run);
  // Drops up to `count` results, and returns how many.
  int64_t Drop(int64_t count);

 private:
  friend class RunReader;

  void Advance(int64_t count);

  IteratorState mark_;  // The input's state at `begin_`.
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int64_t position_ = 0;
  std::vector<Piece> pieces_;
  size_t piece_ = 0;  // The next result is row `row_` of this piece.
  int64_t row_ = 0;
};

// Fills backlogs from one input.
class RunReader {
 public:
  // Reads up to `limit` results in place of what `backlog` had. Returns false
  // if there are none, since the input has ended.
  bool Read(IteratorBase& input, int64_t limit, Backlog& backlog);
  // After results were discarded, the next ones may be too. So runs start short
  // again.
  void Restart() { most_ = 1; }

 private:
  ElementRun run_{ElementRun::Use::kHandOver};
  int64_t most_ = std::numeric_limits<int64_t>::max();
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_BACKLOG_H_
