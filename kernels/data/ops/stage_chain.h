// A chain of maps and filters that takes one element or a run of them.

#ifndef HEADRACE_KERNELS_DATA_OPS_STAGE_CHAIN_H_
#define HEADRACE_KERNELS_DATA_OPS_STAGE_CHAIN_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element.h"
#include "headrace/framework/program.h"

namespace headrace {

// The stages are a node's `functions`. Those marked in its `filters` are
// predicates, and the others are maps. Immutable.
class StageChain {
 public:
  // The ElementFunction of the chain.
  static absl::StatusOr<ElementSpec> ResultElement(InferenceContext& c);

  static absl::StatusOr<std::shared_ptr<const StageChain>> Compile(
      const Node& node);

  bool has_filter() const;
  // The shapes that the rows of a run must have. Empty if the functions cannot
  // be vectorized, so that there are no runs.
  const ElementSpec& row_spec() const { return row_spec_; }

 private:
  friend class ChainCaller;

  struct Stage {
    bool filters;
    FunctionPtr on_element;
    FunctionPtr on_run = nullptr;
  };

  void Vectorize(const ElementSpec& element);

  std::vector<Stage> stages_;
  ElementSpec row_spec_;
};

// Calls a chain, on one thread at a time.
class ChainCaller {
 public:
  using Components = decltype(Element::components);

  // Both arguments must outlive the caller.
  ChainCaller(const StageChain& chain, const IteratorContext& context);

  // Replaces the components with the results, or returns false if a filter
  // drops the element.
  absl::StatusOr<bool> ApplyToElement(Element& element);

  // Replaces the components with the results of the rows that pass, of which
  // there may be none. Unless it is empty, `origins` has an entry for each row,
  // and keeps those of the rows that pass. An error does not say which failed.
  absl::Status ApplyToRun(Components& run, std::vector<Origin>& origins);

 private:
  absl::Status Map(Frame& frame, const Function& function, Components& values);
  absl::StatusOr<Tensor> Test(Frame& frame, const Components& values);
  absl::Status Keep(const Tensor& verdicts, Components& run,
                    std::vector<Origin>& origins);

  const StageChain& chain_;
  CallContext call_;
  std::deque<Frame> element_frames_;
  std::deque<Frame> run_frames_;
  std::vector<int64_t> kept_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_OPS_STAGE_CHAIN_H_
