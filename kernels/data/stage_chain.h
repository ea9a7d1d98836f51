// A chain of maps and filters that takes one element or a run of them.

#ifndef HEADRACE_KERNELS_DATA_STAGE_CHAIN_H_
#define HEADRACE_KERNELS_DATA_STAGE_CHAIN_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/op_sampler.h"
#include "headrace/framework/ordered_queue.h"

namespace headrace {

// The stages are a node's `functions`. Those marked in its `filters` are
// predicates, and the others are maps. Each draws by the position that the
// element had in the chain's input. Thread-safe.
class StageChain {
 public:
  // The ElementFunction of the chain.
  static absl::StatusOr<ElementSpec> ResultElement(InferenceContext& c);

  static absl::StatusOr<std::shared_ptr<const StageChain>> Compile(
      const Node& node);

  int64_t num_filters() const {
    return std::ranges::count(stages_, true, &Stage::filters);
  }
  bool has_filter() const { return num_filters() > 0; }
  // How many results to read at `position`. Runs end where batches do, if
  // nothing fails or is dropped.
  int64_t RunLength(int64_t position) const;

 private:
  friend class ChainCaller;

  struct Stage {
    bool filters;
    FunctionPtr on_element;
    FunctionPtr on_run = nullptr;
    std::vector<bool> ragged_results = {};
  };

  void Vectorize(const ElementSpec& element);
  // Whether the vectorized functions can take these rows.
  bool Takes(const RowBlock& rows) const;
  // Adjusts `max_rows_` to a run for which this much was allocated.
  void NoteRun(int64_t rows, uint64_t bytes) const;

  std::vector<Stage> stages_;
  int64_t batch_size_ = 0;
  // The shapes that the rows of a run must have. Empty if the functions cannot
  // be vectorized.
  ElementSpec row_spec_;
  bool makes_strings_ = false;
  int64_t max_rows_by_shapes_ = 1;
  // The most rows for which a run and what is computed from it stay in a cache.
  // If the functions make strings, it follows the sizes of the latest runs.
  mutable std::atomic<int64_t> max_rows_{1};
};

// Calls a chain, on one thread at a time.
class ChainCaller final : public RunTransform {
 public:
  // `random` is the stage's own. The chain must outlive the caller.
  ChainCaller(const StageChain& chain, const RandomState& random,
              const IteratorContext& context);

  int64_t RunLength(int64_t position) const override {
    return chain_.RunLength(position);
  }
  // If a block fails as a whole, its elements go through the functions one by
  // one. So results and errors are those of the stages as they were written.
  void ApplyToRun(Backlog& run) override;

 private:
  using Components = ElementRun::Components;
  using Piece = Backlog::Piece;

  // Each leaves `out` without rows if the filters let nothing pass.
  absl::Status ApplyToElement(const Piece& in, int64_t row, Piece& out);
  absl::Status ApplyToBlock(const Piece& in, Piece& out);

  // Replaces the components with the results, or returns false if a filter
  // drops the element.
  absl::StatusOr<bool> CallStages(Components& components);
  absl::Status MapRun(const StageChain::Stage& stage, Frame& frame,
                      Piece& piece);
  absl::Status FilterRun(Frame& frame, Piece& piece);

  const StageChain& chain_;
  const RandomState random_;
  OpSampler sampler_;
  CallContext call_;
  std::deque<Frame> element_frames_;
  std::deque<Frame> run_frames_;
  std::vector<Piece> inputs_;
  Element element_;
  std::vector<Tensor> results_;
  std::vector<int64_t> kept_;
  Compactor compactor_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_STAGE_CHAIN_H_
