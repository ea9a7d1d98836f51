#include <utility>

#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/function_stage.h"

namespace headrace {
namespace {

class ParallelMapDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(parallelism_,
                        Positive("num_parallel_calls", /*tunable=*/true));
    return function_.Initialize(*this, "f");
  }

  class Iterator final : public QueueIterator<ParallelMapDataset> {
    absl::Status Initialize() override {
      OrderedQueue::Options options = ParallelCalls(
          dataset().function_, *this, model_node(), dataset().parallelism_);
      options.ordered = KeepsOrder(dataset().node());
      return OpenQueue(std::move(options));
    }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return MappedAccess(*this, function_, options);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction function_;
  int64_t parallelism_ = 1;
};

HR_REGISTER_OP(
    "ParallelMapDatasetV2(input_dataset: variant, other_arguments: "
    "[Targuments], num_parallel_calls: int64) -> (handle: variant)")
    .Attr("f: func")
    .Attr("use_inter_op_parallelism: bool = true")
    .Attr("preserve_cardinality: bool = false")
    .Attr("use_unbounded_threadpool: bool = false")
    .With(DeterministicAttr)
    .Traits(kAsync | kMaps | kOneToOne | kBuffers | kPerElement)
    .Sequential("MapDataset")
    .With(DatasetOp<ParallelMapDataset>(MappedElement));

}  // namespace
}  // namespace headrace
