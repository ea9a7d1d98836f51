#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

// Has the cardinality that it is given. If its input has another number of
// results, it yields one error and ends.
class AssertCardinalityDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(expected_, Scalar<int64_t>("cardinality"));
    if (expected_ >= kUnknownCardinality) return absl::OkStatus();
    return InvalidArgument(expected_, " is not a cardinality");
  }

  int64_t ComputeCardinality() const override { return expected_; }
  bool IsNoOp() const override { return expected_ == kUnknownCardinality; }

  class Iterator final : public UnaryIterator<AssertCardinalityDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      if (failed_) return false;
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      const int64_t expected = dataset().expected_;
      const bool endless = expected == kInfiniteCardinality;
      elements_ += found;
      // An error may stand for an element, or come in addition to them.
      failed_ = found ? !endless && elements_ > expected
                      : endless || input().position() < expected;
      if (!failed_) return found;
      return Describe(FailedPrecondition(
          "the dataset should have ",
          endless ? "infinitely many" : absl::StrCat(expected),
          " elements, but has ", found ? "more" : absl::StrCat(elements_)));
    }

    void State(Archive& archive) override {
      archive.Field("elements", elements_);
      archive.Field("failed", failed_);
      archive.Check("elements", 0 <= elements_ && elements_ <= position());
      archive.Input(input());
    }

    int64_t elements_ = 0;
    bool failed_ = false;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t expected_ = 0;
};

HR_REGISTER_OP(
    "AssertCardinalityDataset(input_dataset: variant, cardinality: int64) -> "
    "(handle: variant)")
    .Traits(kPassThrough | kByPosition | kReadsToEnd)
    .With(DatasetOp<AssertCardinalityDataset>(SameElement));

}  // namespace
}  // namespace headrace
