#include <optional>
#include <vector>

#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/function_stage.h"

namespace headrace {
namespace {

class MapDataset final : public DatasetBase {
  absl::Status Initialize() override {
    return function_.Initialize(*this, "f");
  }

  class Iterator final : public OneToOneIterator<MapDataset> {
    absl::Status Initialize() override {
      caller_.emplace(dataset().function_, *this);
      return OneToOneIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      if (found) HR_RETURN_IF_ERROR(caller_->Apply(position(), element));
      return found;
    }

    absl::Status PickAll(absl::Span<const int64_t> positions,
                         std::vector<Element>& picked) override {
      // A few at a time, since the input's elements may be far larger.
      constexpr size_t kAtOnce = 256;
      for (size_t begin = 0; begin < positions.size(); begin += kAtOnce) {
        const size_t first = picked.size();
        HR_RETURN_IF_ERROR(
            PickFromInput(positions.subspan(begin, kAtOnce), picked));
        for (size_t i = first; i < picked.size(); ++i) {
          HR_RETURN_IF_ERROR(
              caller_->Apply(positions[begin + i - first], picked[i]));
        }
      }
      return absl::OkStatus();
    }

    std::optional<FunctionCaller> caller_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return MappedAccess(*this, function_, options);
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  CapturedFunction function_;
};

HR_REGISTER_OP(
    "MapDataset(input_dataset: variant, other_arguments: [Targuments]) -> "
    "(handle: variant)")
    .Attr("f: func")
    .Attr("use_inter_op_parallelism: bool = true")
    .Attr("preserve_cardinality: bool = false")
    .Attr("force_synchronous: bool = false")
    .Traits(kMaps | kOneToOne | kPerElement)
    .With(DatasetOp<MapDataset>(MappedElement));

}  // namespace
}  // namespace headrace
