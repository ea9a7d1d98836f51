#include <utility>

#include "headrace/kernels/data/function_stage.h"
#include "headrace/kernels/data/stream.h"

namespace headrace {
namespace {

// Appends the predicate's verdict to each element.
class Judge final : public ElementTransform {
 public:
  Judge(const CapturedFunction& predicate, const RandomState& random,
        const IteratorContext& context)
      : caller_(predicate, random, context) {}

  absl::Status Apply(int64_t position, Element& element) override {
    HR_ASSIGN_OR_RETURN(const bool keep, caller_.Test(position, element));
    if (!keep) element.components.clear();
    element.components.push_back(Tensor::Scalar(keep));
    return absl::OkStatus();
  }

 private:
  FunctionCaller caller_;
};

class ParallelFilterDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(parallelism_,
                        Positive("num_parallel_calls", /*tunable=*/true));
    return predicate_.Initialize(*this, "predicate");
  }

  class Iterator final : public DatasetIterator<ParallelFilterDataset> {
    absl::Status Initialize() override {
      OrderedQueue::Options options = ParallelCalls(
          dataset().predicate_, *this, model_node().Input(0, "/predicate"),
          dataset().parallelism_);
      options.ordered = KeepsOrder(dataset().node());
      options.make_transform = [this](const IteratorContext& context) {
        return std::make_unique<Judge>(dataset().predicate_, random(), context);
      };
      return input_.Open(dataset().inputs()[0], InputContext(),
                         std::move(options));
    }

    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        HR_ASSIGN_OR_RETURN(const bool found, input_.GetNext(element));
        if (!found) return false;
        const bool keep = element.components.back().scalar<bool>();
        element.components.pop_back();
        if (keep) return true;
      }
    }

    void State(Archive& archive) override {
      FilterState(dataset().node(), *this, archive,
                  [this](Archive& own) { own.Input(input_); });
    }

    Stream input_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction predicate_;
  int64_t parallelism_ = 1;
};

HR_REGISTER_OP(
    "ParallelFilterDataset(input_dataset: variant, other_arguments: "
    "[Targuments], num_parallel_calls: int64) -> (handle: variant)")
    .Attr("predicate: func")
    .With(DeterministicAttr)
    .Traits(kAsync | kRearranges | kPerElement)
    .Sequential("FilterDataset")
    .With(DatasetOp<ParallelFilterDataset>(FilteredElement));

}  // namespace
}  // namespace headrace
