#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/element_specs.h"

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

    // The source of the next result: none if that is an error, and kNoMore if
    // the choices have ended.
    static constexpr int64_t kNoMore = -1;
    std::optional<int64_t> Choose() {
      const absl::StatusOr<bool> chosen = input().GetNext(choice_);
      if (!chosen.ok()) return std::nullopt;
      if (!*chosen) return kNoMore;
      const absl::StatusOr<int64_t> index = ChosenIndex();
      return index.ok() ? std::optional(*index) : std::nullopt;
    }

    // An endless repeat ends if it is empty.
    bool NoneCanEnd() const {
      for (size_t i = 0; i < sources_.size(); ++i) {
        if (sources_[i] == nullptr || sources_[i]->position() == 0 ||
            dataset().sources()[i]->cardinality() != kInfiniteCardinality) {
          return false;
        }
      }
      return true;
    }

    // Counts each source's turns, and has it discard as many.
    absl::StatusOr<int64_t> Skip(int64_t count) override {
      constexpr int64_t kTurnsAtOnce = 4096;
      int64_t skipped = 0;
      for (bool more = true; more && open_ > 0 && skipped < count;) {
        HR_RETURN_IF_ERROR(context().cancellation->Check());
        // The first source to end would decide how many there were.
        const bool may_stop = dataset().stop_on_empty_ && !NoneCanEnd();
        std::vector<int64_t> turns(sources_.size());
        for (int64_t left = may_stop ? 1
                                     : std::min(count - skipped, kTurnsAtOnce);
             more && left > 0; --left) {
          const std::optional<int64_t> index = Choose();
          more = index != kNoMore;
          if (more) ++(index ? turns[*index] : skipped);
        }
        for (size_t i = 0; i < sources_.size(); ++i) {
          if (sources_[i] == nullptr) continue;
          const int64_t before = sources_[i]->position();
          HR_RETURN_IF_ERROR(sources_[i]->Discard(turns[i]));
          const int64_t dropped = sources_[i]->position() - before;
          skipped += dropped;
          if (dropped == turns[i]) continue;
          more &= !dataset().stop_on_empty_;
          Close(sources_[i]);
        }
      }
      return skipped;
    }

    absl::Status PickAll(absl::Span<const int64_t> positions,
                         std::vector<Element>& picked) override {
      if (!NoneCanEnd()) return IteratorBase::PickAll(positions, picked);
      struct Part {
        int64_t end;
        std::vector<int64_t> positions = {};
        std::vector<size_t> places = {};  // In `picked`.
      };
      std::vector<Part> parts;
      for (const auto& source : sources_) parts.push_back({source->position()});
      int64_t at = position();
      size_t place = picked.size();
      for (; !positions.empty(); ++at) {
        const std::optional<int64_t> index = Choose();
        HR_RETURN_IF_ERROR(context().cancellation->Check());
        if (index == kNoMore) break;
        if (at == positions[0]) {
          if (!index) return Changed();
          parts[*index].positions.push_back(parts[*index].end);
          parts[*index].places.push_back(place++);
          positions.remove_prefix(1);
        }
        if (index) ++parts[*index].end;
      }
      picked.resize(place);
      for (size_t i = 0; i < parts.size(); ++i) {
        std::vector<Element> own;
        HR_RETURN_IF_ERROR(sources_[i]->Pick(parts[i].positions, own));
        HR_RETURN_IF_ERROR(
            sources_[i]->Discard(parts[i].end - sources_[i]->position()));
        if (sources_[i]->position() != parts[i].end) return Changed();
        for (size_t j = 0; j < own.size(); ++j) {
          picked[parts[i].places[j]] = std::move(own[j]);
        }
      }
      set_position(at);
      return absl::OkStatus();
    }

    absl::Status Changed() const {
      return Describe(FailedPrecondition(
          "an input is not what it was when the state was saved"));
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
    .Traits(kRearranges | kMixes | kHasSelector)
    .With(DatasetOp<DirectedInterleaveDataset>(ChosenElement));

}  // namespace
}  // namespace headrace
