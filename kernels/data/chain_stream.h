// What the vectorized dataset ops have in common: their input goes through a
// StageChain in runs, on the caller's thread or on others.

#ifndef HEADRACE_KERNELS_DATA_CHAIN_STREAM_H_
#define HEADRACE_KERNELS_DATA_CHAIN_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/kernels/data/marker.h"
#include "headrace/kernels/data/stage_chain.h"

namespace headrace {

// How the iterators of one dataset call their chain.
struct ChainPlan {
  std::shared_ptr<const StageChain> chain;
  // How many runs other threads may work on at once.
  int64_t parallelism = 0;
  // The input, cut into runs for those threads. Null if there are none.
  DatasetPtr runs = nullptr;
};

// Adds the attributes `functions`, `filters` and `parallelism`, and a kernel
// that builds what `make` returns.
void DeclareVectorizedOp(OpBuilder& op, ElementFunction element,
                         std::shared_ptr<DatasetBase> (*make)(ChainPlan));

// For `.With(VectorizedOp<MyDataset>(MyElement))`.
template <typename Dataset>
auto VectorizedOp(ElementFunction element) {
  return [element](OpBuilder& op) {
    DeclareVectorizedOp(op, element,
                        [](ChainPlan plan) -> std::shared_ptr<DatasetBase> {
                          return std::make_shared<Dataset>(std::move(plan));
                        });
  };
}

// The length of the run at `position`, where no batch gives one. Runs start
// short, so that a consumer of a few elements does not wait for many.
int64_t GrowingRunLength(int64_t position);

// After results were discarded, the next ones may be too. So runs start short
// again.
class RunLimit {
 public:
  void Reset() { limit_ = 1; }
  int64_t Next(int64_t wanted) {
    if (limit_ >= wanted) return wanted;
    return std::exchange(limit_, 2 * limit_);
  }

 private:
  int64_t limit_ = std::numeric_limits<int64_t>::max();
};

// Yields a chain's results several at a time. Its state is the input's after
// the last result that was taken, so it does not depend on where runs end or on
// which threads work on them.
class ChainStream {
 public:
  // Elements [begin, end) of `rows`. The pointers last until the next call.
  struct Part {
    int64_t size() const { return end - begin; }

    const Rows* rows = nullptr;
    int64_t begin = 0;
    int64_t end = 0;
    InputRun* run = nullptr;
  };

  // A run, on its way through the chain.
  struct Run {
    IteratorState mark;    // The input's state before the run.
    absl::Status refusal;  // That of its state after the run, if it was queued.
    InputRun input;
    std::vector<Piece> pieces;
  };

  // `stage` is the iterator that has this stream, and `node` is its own.
  absl::Status Open(const ChainPlan& plan, DatasetPtr input,
                    const IteratorBase& stage, model::Node& node);

  // The next error, or from 1 to `most` elements, or none at the end. On its
  // own thread it reads at most `ahead` results of the input at a time.
  absl::StatusOr<Part> Take(int64_t most, int64_t ahead);

  // Lets go of the last part's tensors, if no later part needs them.
  void Release();

  // The state of the input after the last result that was taken.
  IteratorState Save();
  // Returns the input's position.
  absl::StatusOr<int64_t> Restore(const IteratorState& state);
  // That of the stage, whose `later` written stages with a state follow the
  // chain.
  void State(const IteratorBase& stage, int later, Archive& archive);

  // For a chain without filters: drops up to `count` results, and returns how
  // many. It computes them only if it works ahead anyway.
  absl::StatusOr<int64_t> Discard(int64_t count,
                                  const IteratorContext& context);

 private:
  absl::StatusOr<bool> NextRun(int64_t ahead);
  // At least one, unless it is at the end.
  absl::StatusOr<int64_t> DiscardSome(int64_t count);

  const StageChain* chain_ = nullptr;
  // There is either a queue, or the other three.
  std::unique_ptr<OrderedQueue> queue_;
  std::unique_ptr<IteratorBase> input_;
  std::optional<ChainCaller> caller_;
  Marker marker_;
  RunLimit limit_;

  Run run_;
  size_t piece_ = 0;  // The next result is row `row_` of this piece.
  int64_t row_ = 0;
  int64_t used_ = 0;  // How many of the run's inputs have been dealt with.
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHAIN_STREAM_H_
