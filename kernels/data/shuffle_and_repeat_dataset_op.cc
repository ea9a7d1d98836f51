// A shuffle and then a repeat, with their results and saved state. The next
// epoch's buffer fills while this one's drains, so the consumer does not stall
// between epochs.

#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/repeat_dataset_op.h"
#include "headrace/kernels/data/shuffle_dataset_op.h"

namespace headrace {
namespace {

class ShuffleAndRepeatDataset final : public RepeatingDataset {
  absl::Status Initialize() override {
    std::vector<Tensor> values(arguments().begin(), arguments().begin() + 4);
    values.push_back(Tensor::Resource(nullptr));
    std::vector<Output> inputs;
    for (const Tensor& value : values) inputs.push_back(Node::Constant(value));
    // With this node's attributes it has this node's draws.
    HR_ASSIGN_OR_RETURN(
        const NodePtr shuffle,
        Node::Create("ShuffleDatasetV3", std::move(inputs), node().attrs()));
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                        RunKernel(*shuffle, values, {}));
    HR_ASSIGN_OR_RETURN(shuffle_, FromTensor(results[0]));
    return RepeatingDataset::Initialize();
  }

  const DatasetPtr& epoch() const override { return shuffle_; }

  class Iterator final : public RepeatIterator {
    absl::StatusOr<bool> Next(Element& element) override {
      FillAhead(1);
      return RepeatIterator::Next(element);
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      FillAhead(limit);
      return RepeatIterator::NextRun(limit, run);
    }

    // Reading early must not be noticed, nor hold up what is ready.
    void FillAhead(int64_t count) {
      if (static_cast<ShuffleIterator&>(current()).is_draining() &&
          MayBeReadAhead(dataset()) && !RestoreScope::IsExact()) {
        if (IteratorBase* next = PeekNextEpoch()) {
          static_cast<ShuffleIterator*>(next)->FillAhead(count);
        }
      }
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  DatasetPtr shuffle_;
};

void ShuffleAndRepeatOp(OpBuilder& op) {
  op.AnewIf("reshuffle_each_iteration", true)
      .Traits(kRandom | kRearranges | kShuffles | kRepeats | kByPosition |
              kReadsToEnd | kPassesRuns)
      .With(DatasetOp<ShuffleAndRepeatDataset>(SameElement));
}

HR_REGISTER_OP(
    "ShuffleAndRepeatDataset(input_dataset: variant, buffer_size: int64, seed: "
    "int64, seed2: int64, count: int64) -> (handle: variant)")
    .With(ShuffleAndRepeatOp);

HR_REGISTER_OP(
    "ShuffleAndRepeatDatasetV2(input_dataset: variant, buffer_size: int64, "
    "seed: int64, seed2: int64, count: int64, seed_generator: resource) -> "
    "(handle: variant)")
    .With(ShuffleAndRepeatOp);

}  // namespace
}  // namespace headrace
