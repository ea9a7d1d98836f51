#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "headrace/framework/captured_function.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

// Its function turns a state and an element into the next state and the element
// to yield. An element that fails leaves the state as it was.
class ScanDataset final : public DatasetBase {
  absl::Status Initialize() override {
    return function_.Initialize(*this, "f");
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }

  class Iterator final : public UnaryIterator<ScanDataset> {
    absl::Status Initialize() override {
      const auto initial = dataset().arguments("initial_state");
      state_.assign(initial.begin(), initial.end());
      caller_.emplace(dataset().function_, *this);
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      const int64_t position = input().position();
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      if (!found) return false;
      auto& values = element.components;
      values.insert(values.begin(), state_.begin(), state_.end());
      HR_RETURN_IF_ERROR(caller_->Apply(position, element));
      const auto state_end = values.begin() + state_.size();
      std::move(values.begin(), state_end, state_.begin());
      values.erase(values.begin(), state_end);
      return true;
    }

    void State(Archive& archive) override {
      for (Tensor& value : state_) archive.Field("state", value);
      if (archive.restoring()) archive.Check("state", StateFits());
      archive.Input(input());
    }

    bool StateFits() const {
      const FunctionPtr function = dataset().attr("f").function();
      ElementSpec specs;
      for (size_t i = 0; i < state_.size(); ++i) {
        specs.push_back(function->parameters()[i].spec());
      }
      return CheckValues(state_, specs).ok();
    }

    std::optional<FunctionCaller> caller_;
    std::vector<Tensor> state_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction function_;
};

absl::StatusOr<ElementSpec> ScannedElement(InferenceContext& c) {
  const ElementSpec state = ArgumentSpecs(c, "initial_state");
  HR_ASSIGN_OR_RETURN(const ElementSpec results,
                      CheckCall(c, "f", JoinedElement(state, InputElement(c))));
  const auto next_state = absl::MakeConstSpan(results).subspan(0, state.size());
  HR_RETURN_IF_ERROR(CommonElement(state, next_state).status());
  return ElementSpec(results.begin() + std::ssize(state), results.end());
}

HR_REGISTER_OP(
    "ScanDataset(input_dataset: variant, initial_state: [Tstate], "
    "other_arguments: [Targuments]) -> (handle: variant)")
    .Attr("f: func")
    .Attr("preserve_cardinality: bool = false")
    .Attr("use_default_device: bool = true")
    .Traits(kReadsToEnd)
    .With(DatasetOp<ScanDataset>(ScannedElement));

}  // namespace
}  // namespace headrace
