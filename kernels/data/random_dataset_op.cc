#include <limits>
#include <optional>

#include "headrace/framework/dataset_op.h"
#include "headrace/kernels/data/orders.h"

namespace headrace {
namespace {

// Endless random numbers in [0, 2^32).
class RandomDataset final : public SeededDataset {
  int64_t ComputeCardinality() const override { return kInfiniteCardinality; }

  class Iterator final : public IndexedIterator<RandomDataset> {
    absl::Status Initialize() override {
      constexpr uint64_t kKind = DrawKind("random");
      if (dataset().has_format_1()) {
        format_1_draws_.emplace(dataset().Key(context(), kKind));
      } else {
        words_ = PhiloxWords(dataset().Words(context(), kKind));
      }
      return absl::OkStatus();
    }

    int64_t size() const override {
      return std::numeric_limits<int64_t>::max();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() == size()) return false;
      element.SetScalar(int64_t{
          format_1_draws_ ? Philox::High(format_1_draws_->At(position()))
                          : words_.At(position())});
      element.origin.Clear();
      return true;
    }

    PhiloxWords words_;
    std::optional<RandomStream> format_1_draws_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> RandomElement(InferenceContext&) {
  return ElementSpec{{DataType::kInt64, TensorShape()}};
}

HR_REGISTER_OP("RandomDataset(seed: int64, seed2: int64) -> (handle: variant)")
    .Traits(kRandom)
    .With(DatasetOp<RandomDataset>(RandomElement));

HR_REGISTER_OP(
    "RandomDatasetV2(seed: int64, seed2: int64, seed_generator: resource) -> "
    "(handle: variant)")
    .AnewIf("rerandomize_each_iteration", false)
    .Traits(kRandom)
    .With(DatasetOp<RandomDataset>(RandomElement));

}  // namespace
}  // namespace headrace
