#include <limits>

#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

// Endless random numbers in [0, 2^32).
class RandomDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(seeds_.seed, Scalar<int64_t>("seed"));
    HR_ASSIGN_OR_RETURN(seeds_.seed2, Scalar<int64_t>("seed2"));
    const AttrValue* anew = node().attrs().Find("rerandomize_each_iteration");
    each_epoch_ = anew != nullptr && anew->b();
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return kInfiniteCardinality; }

  class Iterator final : public IndexedIterator<RandomDataset> {
    absl::Status Initialize() override {
      draws_ =
          RandomStream(random().Key(dataset().seeds_, dataset().each_epoch_));
      return absl::OkStatus();
    }

    int64_t size() const override {
      return std::numeric_limits<int64_t>::max();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() == size()) return false;
      element.SetScalar(static_cast<int64_t>(draws_.At(position()) >> 32));
      element.origin.Clear();
      return true;
    }

    RandomStream draws_{0};
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  Seeds seeds_;
  bool each_epoch_ = false;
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
    .Attr("rerandomize_each_iteration: bool = false")
    .Traits(kRandom)
    .With(DatasetOp<RandomDataset>(RandomElement));

}  // namespace
}  // namespace headrace
