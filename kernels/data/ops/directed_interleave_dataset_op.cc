#include <algorithm>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/ops/element_specs.h"

namespace headrace {
namespace {

// Each element of its first input says which of the others to read next.
class DirectedInterleaveDataset final : public DatasetBase {
  absl::Status Initialize() override {
    stop_on_empty_ = attr("stop_on_empty_dataset").b();
    return absl::OkStatus();
  }

  absl::Span<const DatasetPtr> sources() const { return inputs().subspan(1); }

  int64_t ComputeCardinality() const override {
    const auto endless = [](const DatasetPtr& dataset) {
      return dataset->cardinality() == kInfiniteCardinality;
    };
    const bool never_ends =
        endless(inputs()[0]) &&
        (stop_on_empty_ ? std::ranges::all_of(sources(), endless)
                        : std::ranges::any_of(sources(), endless));
    return never_ends ? kInfiniteCardinality : kUnknownCardinality;
  }

  class Iterator final : public UnaryIterator<DirectedInterleaveDataset> {
    absl::Status Initialize() override {
      for (const DatasetPtr& source : dataset().sources()) {
        HR_ASSIGN_OR_RETURN(auto iterator,
                            Create(source, InputContext(1 + open_++)));
        sources_.push_back(std::move(iterator));
      }
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      while (open_ > 0) {
        HR_ASSIGN_OR_RETURN(const bool chosen, input().GetNext(choice_));
        if (!chosen) break;
        HR_ASSIGN_OR_RETURN(const int64_t index, ChosenIndex());
        if (sources_[index] == nullptr) continue;
        absl::StatusOr<bool> result = sources_[index]->GetNext(element);
        if (!result.ok() || *result || dataset().stop_on_empty_) return result;
        Close(sources_[index]);
      }
      return false;
    }

    absl::StatusOr<int64_t> ChosenIndex() const {
      const Tensor& choice = choice_.components[0];
      if (choice.rank() != 0) {
        return Describe(InvalidArgument(
            "a choice must be a scalar, not of shape ", choice.shape()));
      }
      const int64_t index = choice.scalar<int64_t>();
      if (0 <= index && index < std::ssize(sources_)) return index;
      return Describe(InvalidArgument("the choice ", index, " is not in [0, ",
                                      sources_.size(), ")"));
    }

    void Close(std::unique_ptr<IteratorBase>& source) {
      source.reset();
      --open_;
    }

    void State(Archive& archive) override {
      archive.Input(input());
      for (std::unique_ptr<IteratorBase>& source : sources_) {
        bool open = source != nullptr;
        archive.Field("open", open);
        if (open) {
          archive.Input(*source);
        } else if (archive.restoring()) {
          Close(source);
        }
      }
    }

    std::vector<std::unique_ptr<IteratorBase>> sources_;  // Null once ended.
    int open_ = 0;
    Element choice_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  bool stop_on_empty_ = false;
};

absl::StatusOr<ElementSpec> ChosenElement(InferenceContext& c) {
  const ElementSpec& choice = InputElement(c);
  if (choice.size() != 1 || choice[0].dtype != DataType::kInt64) {
    return AsTypeError(InvalidArgument("a choice must be an int64, not (",
                                       ToString(choice), ")"));
  }
  if (c.num_inputs() == 1) return InvalidArgument("there is nothing to choose");
  ElementSpec element = InputElement(c, 1);
  for (int i = 2; i < c.num_inputs(); ++i) {
    HR_ASSIGN_OR_RETURN(element,
                        CommonElement(std::move(element), InputElement(c, i)));
  }
  return element;
}

HR_REGISTER_OP(
    "DirectedInterleaveDataset(selector_input_dataset: variant, "
    "data_input_datasets: N*variant) -> (handle: variant)")
    .Attr("stop_on_empty_dataset: bool = false")
    .Traits(kRearranges | kMixes)
    .With(DatasetOp<DirectedInterleaveDataset>(ChosenElement));

}  // namespace
}  // namespace headrace
