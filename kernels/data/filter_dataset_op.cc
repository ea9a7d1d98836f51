#include <optional>

#include "headrace/kernels/data/function_stage.h"

namespace headrace {
namespace {

class FilterDataset final : public DatasetBase {
  absl::Status Initialize() override {
    return predicate_.Initialize(*this, "predicate");
  }

  class Iterator final : public UnaryIterator<FilterDataset> {
    absl::Status Initialize() override {
      caller_.emplace(dataset().predicate_, *this);
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        const int64_t position = input().position();
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) return false;
        absl::StatusOr<bool> keep = caller_->Test(position, element);
        if (!keep.ok() || *keep) return keep;
      }
    }

    void State(Archive& archive) override {
      FilterState(dataset().node(), *this, archive,
                  [this](Archive& own) { own.Input(input()); });
    }

    std::optional<FunctionCaller> caller_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction predicate_;
};

HR_REGISTER_OP(
    "FilterDataset(input_dataset: variant, other_arguments: [Targuments]) -> "
    "(handle: variant)")
    .Attr("predicate: func")
    .Traits(kRearranges | kPerElement)
    .With(DatasetOp<FilterDataset>(FilteredElement));

}  // namespace
}  // namespace headrace
