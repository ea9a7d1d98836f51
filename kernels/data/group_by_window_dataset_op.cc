// Gathers elements by key, and yields what a function makes of each group.
//
// The saved state has the positions of the gathered elements, and a mark in the
// input from before the oldest and from after each long gap. Restoring reads
// just those elements again.

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/kernels/data/function_stage.h"
#include "headrace/kernels/data/held_dataset.h"
#include "headrace/kernels/data/holding_iterator.h"
#include "headrace/kernels/data/keys.h"

namespace headrace {
namespace {

// The number of results whose discarding costs more than a restore does.
int64_t LongGap(const DatasetPtr& input) {
  constexpr int64_t kNever = int64_t{1} << 60;
  int64_t gap = 256;
  for (const DatasetPtr& stage : DatasetsWithin({input})) {
    const OpDef& op = stage->node().op();
    // One that is not complete is restored by filling it from its start.
    if (op.Is(kCaches)) return kNever;
    for (const Tensor& buffer : stage->arguments("buffer_size")) {
      if (!op.Is(kShuffles)) continue;
      const int64_t size = buffer.scalar<int64_t>();
      gap = std::min(gap + 2 * std::min(size < 0 ? kNever : size, kNever),
                     kNever);
    }
  }
  return gap;
}

class GroupByWindowDataset final : public DatasetBase {
  absl::Status Initialize() override {
    for (const auto& [function, name] :
         {std::pair(&key_, "key_func"), std::pair(&reduce_, "reduce_func"),
          std::pair(&size_, "window_size_func")}) {
      HR_RETURN_IF_ERROR(function->Initialize(*this, name, CapturesOf(name)));
    }
    HR_ASSIGN_OR_RETURN(maker_,
                        HeldDatasetMaker::Create(*input().element_spec()));
    long_gap_ = LongGap(inputs()[0]);
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    return input().cardinality() == kInfiniteCardinality ? kInfiniteCardinality
                                                         : kUnknownCardinality;
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  CapturedFunction key_;
  CapturedFunction reduce_;
  CapturedFunction size_;
  HeldDatasetMaker maker_;
  int64_t long_gap_ = 0;
};

class GroupByWindowDataset::Iterator final
    : public HoldingIterator<GroupByWindowDataset> {
  struct Group {
    int64_t size = 0;  // At which it is complete.
    std::vector<int64_t> positions;
    std::vector<IteratorState> marks;  // The input's state before each.
    std::vector<Element> elements;
  };
  using Groups = std::map<int64_t, Group>;

  absl::Status Initialize() override {
    key_.emplace(dataset().key_, random().Within(0), InputContext());
    reduce_.emplace(dataset().reduce_, random().Within(1), InputContext());
    size_.emplace(dataset().size_, random().Within(2), InputContext());
    return UnaryIterator::Initialize();
  }

  absl::StatusOr<bool> Next(Element& element) override {
    while (true) {
      if (reduced_ != nullptr) {
        absl::StatusOr<bool> result = reduced_->GetNext(element);
        if (!result.ok() || *result) return result;
        reduced_.reset();
        Remove(current_);
      }
      HR_ASSIGN_OR_RETURN(current_, NextGroup());
      if (current_ == groups_.end()) return false;
      if (absl::Status status = Reduce(); !status.ok()) {
        Remove(current_);
        return status;
      }
    }
  }

  // The next group to be complete, or at the end of the input the lowest.
  absl::StatusOr<Groups::iterator> NextGroup() {
    while (true) {
      Held held;
      HR_ASSIGN_OR_RETURN(const bool found, Hold(held));
      if (!found) return groups_.begin();
      HR_ASSIGN_OR_RETURN(const auto entry, Add(held));
      const Group& group = entry->second;
      if (std::ssize(group.elements) >= group.size) return entry;
    }
  }

  // Takes the element that the input has just yielded.
  absl::StatusOr<Groups::iterator> Add(Held& held) {
    auto& [position, mark, element] = held;
    HR_ASSIGN_OR_RETURN(const int64_t key,
                        CallForInt64(*key_, position, element));
    auto entry = groups_.find(key);
    if (entry == groups_.end()) {
      HR_ASSIGN_OR_RETURN(
          const int64_t size,
          CallForInt64(*size_, position, {{Tensor::Scalar(key)}}));
      if (size <= 0) {
        return Describe(InvalidArgument(
            "the window size must be greater than zero, not ", size));
      }
      entry = groups_.emplace(key, Group{size}).first;
    }
    entry->second.positions.push_back(position);
    entry->second.marks.push_back(std::move(mark));
    entry->second.elements.push_back(std::move(element));
    ++gathered_;
    return entry;
  }

  void Remove(Groups::iterator entry) {
    gathered_ -= std::ssize(entry->second.positions);
    groups_.erase(entry);
  }

  // Opens the dataset that the function makes of the current group.
  absl::Status Reduce() {
    auto& [key, group] = *current_;
    Element call = {{Tensor::Scalar(key), Tensor()}, group.elements[0].origin};
    HR_RETURN_IF_ERROR(dataset().maker_.Make(
        HoldElements(std::move(group.elements)), call.components[1]));
    HR_RETURN_IF_ERROR(reduce_->Apply(group.positions[0], call));
    HR_ASSIGN_OR_RETURN(DatasetPtr result,
                        DatasetBase::FromTensor(call.components[0]));
    HR_RETURN_IF_ERROR(
        Describe(CheckDtypes(*result, *dataset().element_spec())));
    IteratorContext context = InputContext(1);
    context.random = random().At(group.positions[0]);
    HR_ASSIGN_OR_RETURN(reduced_, Create(std::move(result), context));
    return absl::OkStatus();
  }

  int64_t num_held() const override { return gathered_; }

  // By the input's position that they lead to.
  using Marks = std::map<int64_t, IteratorState>;

  // The first is the oldest. `end` is the input's state now.
  Marks MarksAfterGaps(const IteratorState& end) {
    std::vector<std::pair<int64_t, const IteratorState*>> all = {
        {input().position(), &end}};
    for (const auto& [key, group] : groups_) {
      for (size_t i = 0; i < group.positions.size(); ++i) {
        all.emplace_back(group.positions[i], &group.marks[i]);
      }
    }
    std::ranges::sort(all);
    Marks marks;
    for (size_t i = 0; i < all.size(); ++i) {
      if (i == 0 || all[i].first - all[i - 1].first > dataset().long_gap_) {
        marks[all[i].first] = *all[i].second;
      }
    }
    return marks;
  }

  static void LaterMarks(Archive& archive, Marks& marks) {
    std::vector<int64_t> positions;
    for (const auto& [position, mark] : marks) positions.push_back(position);
    archive.Field("gaps", positions);
    for (const int64_t position : positions)
      archive.Field("mark", marks[position]);
  }

  void State(Archive& archive) override {
    std::vector<int64_t> positions;
    int64_t end = input().position();
    IteratorState mark = input().Save();
    archive.Update(mark.refusal());
    Marks marks = MarksAfterGaps(mark);
    mark = marks.extract(marks.begin()).mapped();
    for (const auto& [key, group] : groups_) {
      positions.insert(positions.end(), group.positions.begin(),
                       group.positions.end());
    }
    bool reducing = reduced_ != nullptr;
    int64_t key = reducing ? current_->first : 0;
    archive.Field("positions", positions);
    archive.Counter("end", end);
    archive.Field("mark", mark);
    archive.Field("reducing", reducing);
    archive.Field("key", key);
    if (!context().has_layout_1) LaterMarks(archive, marks);
    if (archive.restoring()) {
      if (!archive.status().ok() ||
          !archive.Update(Regroup(mark, marks, std::move(positions), end))) {
        return;
      }
      current_ = groups_.find(key);
      if (reducing && !(archive.Check("key", current_ != groups_.end()) &&
                        archive.Update(Reduce()))) {
        return;
      }
    }
    if (reducing) archive.Input(*reduced_);
  }

  absl::Status Regroup(const IteratorState& oldest, const Marks& later,
                       std::vector<int64_t> positions, int64_t end) {
    const auto discard_up_to = [&](int64_t position) -> absl::Status {
      if (const auto mark = later.find(position); mark != later.end()) {
        HR_RETURN_IF_ERROR(OpenInput(InputContext()));
        HR_RETURN_IF_ERROR(input().Restore(mark->second));
        ForgetMarks();
      }
      return input().Discard(std::max(position, input().position()) -
                             input().position());
    };
    HR_RETURN_IF_ERROR(input().Restore(oldest));
    std::ranges::sort(positions);
    for (const int64_t position : positions) {
      HR_RETURN_IF_ERROR(discard_up_to(position));
      Held held;
      HR_ASSIGN_OR_RETURN(const bool found, Hold(held));
      if (!found) {
        return FailedPrecondition(
            "the input is shorter than when the state was saved");
      }
      HR_RETURN_IF_ERROR(Add(held).status());
    }
    return discard_up_to(end);
  }

  std::optional<FunctionCaller> key_;
  std::optional<FunctionCaller> reduce_;
  std::optional<FunctionCaller> size_;

  Groups groups_;
  int64_t gathered_ = 0;  // The elements in all of them.
  // While `reduced_` is open, its group stays, without its elements.
  Groups::iterator current_;
  std::unique_ptr<IteratorBase> reduced_;
};

std::unique_ptr<IteratorBase> GroupByWindowDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> ReducedElement(InferenceContext& c) {
  HR_RETURN_IF_ERROR(CheckInt64Call(c, "key_func", InputElement(c)));
  HR_RETURN_IF_ERROR(CheckInt64Call(c, "window_size_func", {KeySpec()}));
  HR_ASSIGN_OR_RETURN(const ElementSpec results,
                      CheckCall(c, "reduce_func", {KeySpec(), c.input_spec(0)},
                                CapturesOf("reduce_func")));
  return ReturnedElement(c, results);
}

HR_REGISTER_OP(
    "GroupByWindowDataset(input_dataset: variant, "
    "key_func_other_arguments: [Tkey_func_other_arguments], "
    "reduce_func_other_arguments: [Treduce_func_other_arguments], "
    "window_size_func_other_arguments: [Twindow_size_func_other_arguments]) -> "
    "(handle: variant)")
    .Attr("key_func: func")
    .Attr("reduce_func: func")
    .Attr("window_size_func: func")
    .Traits(kGroups | kReadsToEnd)
    .With(DatasetOp<GroupByWindowDataset>(ReducedElement));

}  // namespace
}  // namespace headrace
