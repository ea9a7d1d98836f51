#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

struct ContentsHash {
  size_t operator()(const Tensor& tensor) const {
    if (tensor.dtype() != DataType::kString) {
      return absl::HashOf(std::string_view(tensor.data(), tensor.byte_size()));
    }
    size_t hash = 0;
    for (const String& text : tensor.flat<String>()) {
      hash = absl::HashOf(hash, text.view());
    }
    return hash;
  }
};

struct ContentsEqual {
  bool operator()(const Tensor& a, const Tensor& b) const {
    return SameContents(a, b);
  }
};

// Drops the elements that are equal to an earlier one.
class UniqueDataset final : public DatasetBase {
  class Iterator final : public Replayed<UnaryIterator<UniqueDataset>> {
    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) return false;
        Tensor& value = element.components[0];
        if (seen_.contains(value)) continue;
        Compact(value);
        seen_.insert(value);
        return true;
      }
    }

    absl::flat_hash_set<Tensor, ContentsHash, ContentsEqual> seen_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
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
