// Stands between a random dataset and each of its consumers, if it has several.
// They get other draws, just as separate iterators would: `use` tells those of
// unseeded ops apart, and `turn` says which of `uses` passes in a row is
// theirs.

#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

class ReuseDataset final : public DatasetBase {
  class Iterator final : public OneToOneIterator<ReuseDataset> {
    absl::Status Initialize() override {
      IteratorContext context = InputContext();
      const int64_t use = dataset().attr("use").i();
      if (use != 0) context.random = context.random.InEpoch(use);
      context.random.pass = context.random.pass * dataset().attr("uses").i() +
                            dataset().attr("turn").i();
      return OpenInput(context);
    }
    absl::StatusOr<bool> Next(Element& element) override {
      return input().GetNext(element);
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP("_ReuseDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("use: int")
    .Attr("turn: int")
    .Attr("uses: int")
    .Traits(kOneToOne | kPassThrough | kPerElement)
    .With(DatasetOp<ReuseDataset>(SameElement));

}  // namespace
}  // namespace headrace
