#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/kernels/data/element_specs.h"
#include "headrace/kernels/data/keys.h"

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

  class Iterator final : public UnaryIterator<GroupByReducerDataset> {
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
      ++finalized_;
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
      table_ = {};
      return absl::OkStatus();
    }

    // The specs of a state's components.
    absl::Span<const Output> parts() const {
      const auto all = dataset().attr("finalize_func").function()->parameters();
      return absl::MakeConstSpan(
          all.data(),
          all.size() - dataset().arguments(CapturesOf("finalize_func")).size());
    }

    // A state that holds a dataset cannot be stored, and so is computed again.
    IteratorState Save() override {
      const bool is_storable =
          std::ranges::none_of(parts(), [](const Output& part) {
            return part.spec().element != nullptr ||
                   part.dtype() == DataType::kResource;
          });
      if (is_storable) return IteratorBase::Save();
      IteratorState state = input().Save();
      return state.refusal().ok() ? IteratorState{nullptr, position()} : state;
    }

    void State(Archive& archive) override {
      if (!archive.restoring() && table_.fields == nullptr) Tabulate();
      archive.Field("states", table_);
      archive.Counter("finalized", finalized_);
      if (archive.restoring() && !archive.Check("states", Load())) return;
      archive.Input(input());
    }

    void Tabulate() {
      auto fields = std::make_shared<IteratorState::Fields>();
      for (const auto& [key, state] : states_) {
        fields->numbers.push_back(key);
        fields->tensors.insert(fields->tensors.end(), state.components.begin(),
                               state.components.end());
      }
      table_ = {std::move(fields)};
      finalized_ = 0;
    }

    bool Load() {
      const IteratorState::Fields* const table = table_.fields.get();
      const size_t width = parts().size();
      if (table == nullptr || finalized_ < 0 ||
          table->tensors.size() != table->numbers.size() * width) {
        return false;
      }
      for (size_t i = finalized_; i < table->numbers.size(); ++i) {
        Element state;
        for (const Output& part : parts()) {
          const Tensor& value =
              table->tensors[i * width + state.components.size()];
          if (value.dtype() != part.dtype() ||
              !part.shape().IsCompatibleWith(value.shape())) {
            return false;
          }
          state.components.push_back(value);
        }
        states_[table->numbers[i]] = std::move(state);
      }
      return true;
    }

    std::optional<FunctionCaller> key_;
    std::optional<FunctionCaller> init_;
    std::optional<FunctionCaller> reduce_;
    std::optional<FunctionCaller> finalize_;
    std::map<int64_t, Element> states_;
    // The keys and states as they were before the last `finalized_` were
    // yielded. It has no fields if they have changed since.
    IteratorState table_;
    int64_t finalized_ = 0;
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
