#include <optional>

#include "headrace/kernels/data/function_stage.h"

namespace headrace {
namespace {

// Ends at the first element for which the predicate is false. An error does not
// end it.
class TakeWhileDataset final : public DatasetBase {
  absl::Status Initialize() override {
    return predicate_.Initialize(*this, "predicate");
  }

  class Iterator final : public UnaryIterator<TakeWhileDataset> {
    absl::Status Initialize() override {
      caller_.emplace(dataset().predicate_, *this);
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t position = input().position();
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      if (!found) return false;
      return caller_->Test(position, element);
    }

    std::optional<FunctionCaller> caller_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction predicate_;
};

HR_REGISTER_OP(
    "TakeWhileDataset(input_dataset: variant, other_arguments: [Targuments]) "
    "-> (handle: variant)")
    .Attr("predicate: func")
    .Traits(kRearranges)
    .With(DatasetOp<TakeWhileDataset>(FilteredElement));

}  // namespace
}  // namespace headrace
