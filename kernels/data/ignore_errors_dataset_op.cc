#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/source_log.h"

namespace headrace {
namespace {

// Drops its input's errors, except for the pipeline's own cancellation. An
// input must not fail for ever, which would look like a hang. Even a finite one
// can, since take() does not count errors.
class IgnoreErrorsDataset final : public DatasetBase {
  class Iterator final : public UnaryIterator<IgnoreErrorsDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      for (int64_t dropped = 0;; ++dropped) {
        absl::StatusOr<bool> result = input().GetNext(element);
        if (result.ok()) return result;
        HR_RETURN_IF_ERROR(Drop(result.status(), dropped));
      }
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      const int64_t before = run.size();
      for (int64_t dropped = 0; run.size() == before; ++dropped) {
        absl::StatusOr<bool> result = input().GetRun(limit, run);
        if (result.ok()) return result;
        HR_RETURN_IF_ERROR(
            Drop(result.status(), run.size() == before ? dropped : 0));
      }
      return true;
    }

    // Fails unless the error may go, after `dropped` others in a row.
    absl::Status Drop(const absl::Status& error, int64_t dropped) {
      if (cancelled() || IsForWholeInput(error)) return error;
      if (Exceeds(Limit::kErrorsInARow, dropped + 1) &&
          dropped >= dataset().input().cardinality()) {
        const absl::Status limit = LimitError(
            Limit::kErrorsInARow,
            absl::StrCat(dropped + 1, " results in a row were errors"));
        return Describe(
            Annotate(error, absl::StrCat(limit.message(), ". The last: ")));
      }
      model_node().skipped_errors().Add(1);
      SourceLog::NoteHiddenError(context().sources, error);
      if (Outages* outages = context().outages) outages->Settle(error);
      if (dataset().attr("log_warning").b()) {
        ABSL_LOG(WARNING) << "Ignoring an error: " << error.message();
      }
      return absl::OkStatus();
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(
    "IgnoreErrorsDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("log_warning: bool = false")
    .Traits(kRearranges | kHidesErrors | kPerElement | kPassesRuns)
    .With(DatasetOp<IgnoreErrorsDataset>(SameElement));

}  // namespace
}  // namespace headrace
