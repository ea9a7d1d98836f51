#include "headrace/framework/random_access.h"

#include "headrace/framework/limits.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {

std::unique_ptr<ElementReader> StatelessAccess::NewReader(
    const IteratorContext& context) const {
  class Reader final : public ElementReader {
   public:
    Reader(const StatelessAccess& access, const Cancellation* cancellation)
        : access_(access), cancellation_(cancellation) {}

    absl::Status Read(int64_t index, Element& element) override {
      const WaitingFor waiting(cancellation_);
      return access_.Read(index, element);
    }

   private:
    const StatelessAccess& access_;
    const Cancellation* const cancellation_;
  };
  return std::make_unique<Reader>(*this, context.cancellation);
}

absl::StatusOr<RandomAccessPtr> OpenRandomAccess(
    const DatasetBase& dataset, const RandomAccessOptions& options) {
  IteratorContext context = options.context;
  if (Exceeds(Limit::kPipelineDepth, ++context.depth)) {
    return LimitError(Limit::kPipelineDepth,
                      absl::StrCat("the pipeline is at least ", context.depth,
                                   " stages deep"));
  }
  HR_RETURN_IF_ERROR(context.cancellation->Check());
  return dataset.NewRandomAccess(
      {context, options.index_directory, options.any_order});
}

absl::StatusOr<RandomAccessPtr> DatasetBase::NewRandomAccess(
    const RandomAccessOptions& options) const {
  const OpDef& op = node().op();
  const bool only_reorders = op.Is(kShuffles) && !op.Is(kRepeats);
  if (IsNoOp() || op.Is(kPassThrough) || (only_reorders && options.any_order)) {
    return OpenRandomAccess(input(), options);
  }
  return FailedPrecondition(node().Describe(),
                            " does not support random access. Put it after the "
                            "stage that needs that, or follow it with cache()");
}

}  // namespace headrace
