#include <map>
#include <optional>

#include "headrace/kernels/data/ops/element_specs.h"
#include "headrace/kernels/data/ops/keys.h"

namespace headrace {
namespace {

// Reads all of its input, with a state for each key. Then yields the finalized
// states in the order of their keys. An element that fails changes no state.
class GroupByReducerDataset final : public DatasetBase {
  absl::Status Initialize() override {
    for (const auto& [function, name] :
         {std::pair(&key_, "key_func"), std::pair(&init_, "init_func"),
          std::pair(&reduce_, "reduce_func"),
          std::pair(&finalize_, "finalize_func")}) {
      HR_RETURN_IF_ERROR(function->Initialize(*this, name, CapturesOf(name)));
    }
    return absl::OkStatus();
  }

  class Iterator final : public Replayed<UnaryIterator<GroupByReducerDataset>> {
    absl::Status Initialize() override {
      key_.emplace(dataset().key_, random().Within(0), InputContext());
      init_.emplace(dataset().init_, random().Within(1), InputContext());
      reduce_.emplace(dataset().reduce_, random().Within(2), InputContext());
      finalize_.emplace(dataset().finalize_, random().Within(3),
                        InputContext());
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        const int64_t position = input().position();
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) break;
        HR_RETURN_IF_ERROR(Add(position, element));
      }
      if (states_.empty()) return false;
      const auto entry = states_.extract(states_.begin());
      element = std::move(entry.mapped());
      element.origin.Clear();
      HR_RETURN_IF_ERROR(finalize_->Apply(entry.key(), element));
      return true;
    }

    absl::Status Add(int64_t position, Element& element) {
      HR_ASSIGN_OR_RETURN(const int64_t key,
                          CallForInt64(*key_, position, element));
      Element state = {{Tensor::Scalar(key)}, element.origin};
      if (const auto known = states_.find(key); known != states_.end()) {
        state.components = known->second.components;
      } else {
        HR_RETURN_IF_ERROR(init_->Apply(position, state));
      }
      for (Tensor& component : element.components) {
        state.components.push_back(std::move(component));
      }
      HR_RETURN_IF_ERROR(reduce_->Apply(position, state));
      states_[key] = std::move(state);
      return absl::OkStatus();
    }

    std::optional<FunctionCaller> key_;
    std::optional<FunctionCaller> init_;
    std::optional<FunctionCaller> reduce_;
    std::optional<FunctionCaller> finalize_;
    std::map<int64_t, Element> states_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction key_;
  CapturedFunction init_;
  CapturedFunction reduce_;
  CapturedFunction finalize_;
};

absl::StatusOr<ElementSpec> FinalizedElement(InferenceContext& c) {
  HR_RETURN_IF_ERROR(CheckInt64Call(c, "key_func", InputElement(c)));
  HR_ASSIGN_OR_RETURN(
      const ElementSpec first,
      CheckCall(c, "init_func", {KeySpec()}, CapturesOf("init_func")));
  HR_ASSIGN_OR_RETURN(
      const ElementSpec next,
      CheckCall(c, "reduce_func", JoinedElement(first, InputElement(c)),
                CapturesOf("reduce_func")));
  HR_ASSIGN_OR_RETURN(ElementSpec state, CommonElement(first, next));
  return CheckCall(c, "finalize_func", std::move(state),
                   CapturesOf("finalize_func"));
}

HR_REGISTER_OP(
    "GroupByReducerDataset(input_dataset: variant, "
    "key_func_other_arguments: [Tkey_func_other_arguments], "
    "init_func_other_arguments: [Tinit_func_other_arguments], "
    "reduce_func_other_arguments: [Treduce_func_other_arguments], "
    "finalize_func_other_arguments: [Tfinalize_func_other_arguments]) -> "
    "(handle: variant)")
    .Attr("key_func: func")
    .Attr("init_func: func")
    .Attr("reduce_func: func")
    .Attr("finalize_func: func")
    .Traits(kReadsToEnd)
    .With(DatasetOp<GroupByReducerDataset>(FinalizedElement));

}  // namespace
}  // namespace headrace
