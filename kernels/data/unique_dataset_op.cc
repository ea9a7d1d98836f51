#include <algorithm>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

struct ContentsHash {
  size_t operator()(const Tensor* tensor) const {
    if (tensor->dtype() != DataType::kString) {
      return absl::HashOf(
          std::string_view(tensor->data(), tensor->byte_size()));
    }
    size_t hash = 0;
    for (const String& text : tensor->flat<String>()) {
      hash = absl::HashOf(hash, text.view());
    }
    return hash;
  }
};

struct ContentsEqual {
  bool operator()(const Tensor* a, const Tensor* b) const {
    return SameContents(*a, *b);
  }
};

// A set of tensors whose state is cheap to take often. That is a list of chunks
// of halving sizes, which successive states share.
class SeenValues {
 public:
  explicit SeenValues(DataType dtype) : dtype_(dtype) {}

  // Returns whether it is new.
  bool Add(Tensor& value) {
    if (set_.contains(&value)) return false;
    Compact(value);
    set_.insert(&values_.emplace_back(value));
    return true;
  }

  void State(Archive& archive) {
    if (!archive.restoring()) archive.Update(AddChunk());
    int64_t count = std::ssize(chunks_);
    archive.Field("chunks", count);
    for (int64_t i = 0; i < count && archive.status().ok(); ++i) {
      if (archive.restoring()) chunks_.emplace_back();
      archive.Field("chunk", chunks_[i].state);
      if (archive.restoring()) Load(chunks_[i], archive);
    }
  }

 private:
  // Its one number says whether its tensors are scalars, stacked into one.
  struct Chunk {
    IteratorState state;
    size_t end = 0;  // In `values_`.
  };

  size_t EndOf(size_t chunks) const {
    return chunks == 0 ? 0 : chunks_[chunks - 1].end;
  }

  absl::Status AddChunk() {
    const size_t end = values_.size();
    size_t kept = chunks_.size();
    if (EndOf(kept) == end) return absl::OkStatus();
    while (kept > 0 &&
           EndOf(kept) - EndOf(kept - 1) <= 2 * (end - EndOf(kept))) {
      --kept;
    }
    const auto first = values_.begin() + static_cast<int64_t>(EndOf(kept));
    const bool stacks =
        std::all_of(first, values_.end(),
                    [](const Tensor& value) { return value.rank() == 0; });
    auto fields = std::make_shared<IteratorState::Fields>();
    fields->numbers = {stacks};
    if (stacks) {
      HR_ASSIGN_OR_RETURN(
          Tensor stack,
          Tensor::Allocate(first->dtype(), {values_.end() - first}));
      for (int64_t i = 0; i < stack.size(); ++i)
        CopyElements(first[i], 0, stack, i, 1);
      fields->tensors = {std::move(stack)};
    } else {
      fields->tensors.assign(first, values_.end());
    }
    chunks_.resize(kept);
    chunks_.push_back({{std::move(fields)}, end});
    return absl::OkStatus();
  }

  void Load(Chunk& chunk, Archive& archive) {
    const IteratorState::Fields* const fields = chunk.state.fields.get();
    if (!archive.Check("chunk",
                       fields != nullptr && !fields->numbers.empty())) {
      return;
    }
    for (Tensor tensor : fields->tensors) {
      const bool is_stack = fields->numbers[0] != 0;
      if (!archive.Check("chunk", tensor.dtype() == dtype_ &&
                                      (!is_stack || tensor.rank() == 1))) {
        return;
      }
      if (!is_stack) Add(tensor);
      for (int64_t i = 0; is_stack && i < tensor.size(); ++i) {
        Tensor value = tensor.Row(i);
        Add(value);
      }
    }
    chunk.end = values_.size();
  }

  const DataType dtype_;
  std::deque<Tensor> values_;
  absl::flat_hash_set<const Tensor*, ContentsHash, ContentsEqual> set_;
  std::vector<Chunk> chunks_;
};

// Drops the elements that are equal to an earlier one.
class UniqueDataset final : public DatasetBase {
  class Iterator final : public UnaryIterator<UniqueDataset> {
   public:
    explicit Iterator(DataType dtype) : seen_(dtype) {}

   private:
    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found || seen_.Add(element.components[0])) return found;
      }
    }

    void State(Archive& archive) override {
      seen_.State(archive);
      archive.Input(input());
    }

    SeenValues seen_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>(element_spec()->at(0).dtype);
  }
};

absl::StatusOr<ElementSpec> UniqueElement(InferenceContext& c) {
  const ElementSpec& element = InputElement(c);
  if (element.size() == 1 &&
      IsIn(element[0].dtype, kIndexTypes | TypesOf(DataType::kString))) {
    return element;
  }
  return AsTypeError(InvalidArgument(
      "the elements must be single int32, int64 or string tensors, not (",
      ToString(element), ")"));
}

HR_REGISTER_OP("UniqueDataset(input_dataset: variant) -> (handle: variant)")
    .Traits(kRearranges | kReadsToEnd)
    .With(DatasetOp<UniqueDataset>(UniqueElement));

}  // namespace
}  // namespace headrace
