// Maps and filters whose functions are called on runs of elements: by a queue's
// workers, or by the consumer. The state is the input's after the last result
// that was taken, as if the stages were apart.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/framework/model/model.h"
#include "headrace/framework/queue/run_input.h"
#include "headrace/kernels/data/stage_chain.h"

namespace headrace {
namespace {

// A run could hold a result back for an element that is not needed and does not
// come, or bring effects forward.
constexpr OpTraits kNoReadingAhead = kBlocking | kSideEffect;

// Calls the chain on its consumer's thread. It has the methods of a queue.
class OwnCalls {
 public:
  OwnCalls(const StageChain& chain, const IteratorBase& stage)
      : caller_(chain, stage.random(), stage.context()) {}

  absl::Status Open(DatasetPtr input, const IteratorContext& context) {
    reads_ahead_ = !input->Involves(kNoReadingAhead);
    return input_.Open(std::move(input), context);
  }

  absl::StatusOr<bool> GetNext(Element& element) {
    return Hold(1) ? input_.GetNext(element) : false;
  }
  absl::StatusOr<bool> GetRun(int64_t limit, ElementRun& run) {
    if (!Hold(limit)) return false;
    HR_RETURN_IF_ERROR(input_.held().Take(limit, run));
    return true;
  }
  absl::Status Discard(int64_t count) { return input_.Discard(count); }
  int64_t position() const { return input_.position(); }
  IteratorState Save() { return input_.Save(); }
  absl::Status Restore(const IteratorState& state) {
    return input_.Restore(state);
  }

 private:
  bool Hold(int64_t needed) {
    while (input_.held().empty()) {
      const int64_t length = caller_.RunLength(input_.position());
      if (!input_.Fill(reads_ahead_ ? length : std::min(length, needed))) {
        return false;
      }
      caller_.ApplyToRun(input_.held());
    }
    return true;
  }

  ChainCaller caller_;
  RunInput input_;
  bool reads_ahead_ = false;
};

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

// `Calls` is OwnCalls or OrderedQueue.
template <typename Calls>
class ChainIterator : public DatasetIterator<VectorizedMapDataset> {
 protected:
  std::unique_ptr<Calls> calls_;

 private:
  absl::StatusOr<bool> Next(Element& element) final {
    return calls_->GetNext(element);
  }
  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) final {
    return calls_->GetRun(limit, run);
  }

  absl::StatusOr<int64_t> Skip(int64_t count) final {
    if (dataset().chain().has_filter()) return IteratorBase::Skip(count);
    const int64_t before = calls_->position();
    HR_RETURN_IF_ERROR(calls_->Discard(count));
    return calls_->position() - before;
  }

  // Maps alone have no state but their input's.
  bool has_own_state() const {
    return dataset().chain().has_filter() || context().has_layout_1;
  }
  IteratorState Save() final {
    return has_own_state() ? IteratorBase::Save() : calls_->Save();
  }
  absl::Status Restore(const IteratorState& state) final {
    if (has_own_state()) return IteratorBase::Restore(state);
    HR_RETURN_IF_ERROR(calls_->Restore(state));
    set_position(calls_->position());
    return absl::OkStatus();
  }
  void State(Archive& archive) final {
    archive.Within(
        context().has_layout_1 ? 0 : dataset().chain().num_filters() - 1,
        position(), [this](Archive& own) { own.Input(*calls_); });
  }
};

class SequentialIterator final : public ChainIterator<OwnCalls> {
  absl::Status Initialize() override {
    calls_ = std::make_unique<OwnCalls>(dataset().chain(), *this);
    return calls_->Open(dataset().inputs()[0], InputContext());
  }
};

class ParallelIterator final : public ChainIterator<OrderedQueue> {
  absl::Status Initialize() override {
    model::Node& node = model_node().Input(0, "/map");
    OrderedQueue::Options options = {
        .node = &node,
        .make_transform =
            [&chain = dataset().chain(),
             random = random()](const IteratorContext& context) {
              return std::make_unique<ChainCaller>(chain, random, context);
            },
        .parallelism =
            &node.AddParameter(model::kParallelism, dataset().parallelism(), 1,
                               node.model().budgets().cpus)};
    HR_ASSIGN_OR_RETURN(
        calls_, OrderedQueue::Create(dataset().inputs()[0], InputContext(),
                                     std::move(options)));
    return absl::OkStatus();
  }
};

std::unique_ptr<IteratorBase> VectorizedMapDataset::NewIterator() const {
  if (parallelism() == 0 || input().Involves(kNoReadingAhead)) {
    return std::make_unique<SequentialIterator>();
  }
  return std::make_unique<ParallelIterator>();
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
