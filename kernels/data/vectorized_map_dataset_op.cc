// Maps and filters whose functions are called on runs of elements: by a queue's
// workers, or by the consumer. The state is the input's after the last result
// that was taken, as if the stages were apart.

#include <memory>
#include <utility>

#include "headrace/framework/model/model.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/kernels/data/stage_chain.h"

namespace headrace {
namespace {

class VectorizedMapDataset final : public DatasetBase {
 public:
  explicit VectorizedMapDataset(std::shared_ptr<const StageChain> chain)
      : chain_(std::move(chain)) {}

  const StageChain& chain() const { return *chain_; }
  int64_t parallelism() const { return attr("parallelism").i(); }

 private:
  absl::Status Initialize() override {
    if (parallelism() >= kAutoTune) return absl::OkStatus();
    return InvalidArgument("parallelism must be at least 0 or AUTOTUNE, not ",
                           parallelism());
  }

  int64_t ComputeCardinality() const override {
    return chain_->has_filter() ? kUnknownCardinality : input().cardinality();
  }

  std::unique_ptr<IteratorBase> NewIterator() const override;

  const std::shared_ptr<const StageChain> chain_;
};

class ChainIterator final : public DatasetIterator<VectorizedMapDataset> {
  absl::Status Initialize() override {
    OrderedQueue::Options options = {
        .make_transform = [&chain = dataset().chain(),
                           random = random()](const IteratorContext& context) {
          return std::make_unique<ChainCaller>(chain, random, context);
        }};
    if (dataset().parallelism() != 0 && MayBeReadAhead(dataset().input())) {
      model::Node& node = model_node().Input(0, "/map");
      options.node = &node;
      options.parallelism =
          &node.AddParameter(model::kParallelism, dataset().parallelism(), 1,
                             node.model().budgets().cpus);
    }
    HR_ASSIGN_OR_RETURN(
        calls_, OrderedQueue::Create(dataset().inputs()[0], InputContext(),
                                     std::move(options)));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(Element& element) override {
    return calls_->GetNext(element);
  }
  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
    return calls_->GetRun(limit, run);
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (dataset().chain().has_filter()) return IteratorBase::Skip(count);
    const int64_t before = calls_->position();
    HR_RETURN_IF_ERROR(calls_->Discard(count));
    return calls_->position() - before;
  }

  // Maps alone have no state but their input's.
  bool has_own_state() const {
    return dataset().chain().has_filter() || context().has_layout_1;
  }
  IteratorState Save() override {
    return has_own_state() ? IteratorBase::Save() : calls_->Save();
  }
  absl::Status Restore(const IteratorState& state) override {
    if (has_own_state()) return IteratorBase::Restore(state);
    HR_RETURN_IF_ERROR(calls_->Restore(state));
    set_position(calls_->position());
    return absl::OkStatus();
  }
  void State(Archive& archive) override {
    archive.Within(
        context().has_layout_1 ? 0 : dataset().chain().num_filters() - 1,
        position(), [this](Archive& own) { own.Input(*calls_); });
  }

  std::unique_ptr<OrderedQueue> calls_;
};

std::unique_ptr<IteratorBase> VectorizedMapDataset::NewIterator() const {
  return std::make_unique<ChainIterator>();
}

// The functions are vectorized once for the node, though a function that holds
// it makes a dataset at each call.
absl::StatusOr<Kernel> MakeKernel(const Node& node) {
  HR_ASSIGN_OR_RETURN(auto chain, StageChain::Compile(node));
  return [chain](KernelContext& ctx) {
    return DatasetBase::Build(std::make_shared<VectorizedMapDataset>(chain),
                              ctx);
  };
}

// `batch_size` is that of the batch which takes its runs, if there is one.
HR_REGISTER_OP(
    "_VectorizedMapDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("functions: list(func)")
    .Attr("filters: list(bool)")
    .Attr("parallelism: int = 0")
    .Attr("batch_size: int = 0")
    .Traits(kMakesRuns)
    .With([](OpBuilder& op) {
      DeclareDatasetOp(op, StageChain::ResultElement);
    })
    .Factory(MakeKernel);

}  // namespace
}  // namespace headrace
