#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_op.h"

namespace headrace {
namespace {

// Drops its input's errors, except for the pipeline's own cancellation.
class IgnoreErrorsDataset final : public DatasetBase {
  class Iterator final : public UnaryIterator<IgnoreErrorsDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        absl::StatusOr<bool> result = input().GetNext(element);
        if (result.ok() || cancelled()) return result;
        if (dataset().attr("log_warning").b()) {
          ABSL_LOG(WARNING)
              << "Ignoring an error: " << result.status().message();
        }
      }
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(
    "IgnoreErrorsDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("log_warning: bool = false")
    .Traits(kRearranges)
    .With(DatasetOp<IgnoreErrorsDataset>(SameElement));

}  // namespace
}  // namespace headrace
