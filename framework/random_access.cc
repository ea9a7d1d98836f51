#include "headrace/framework/random_access.h"

namespace headrace {

std::unique_ptr<ElementReader> StatelessAccess::NewReader(
    const IteratorContext&) const {
  class Reader final : public ElementReader {
   public:
    explicit Reader(const StatelessAccess& access) : access_(access) {}

    absl::Status Read(int64_t index, Element& element) override {
      return access_.Read(index, element);
    }

   private:
    const StatelessAccess& access_;
  };
  return std::make_unique<Reader>(*this);
}

absl::StatusOr<RandomAccessPtr> OpenRandomAccess(
    const DatasetBase& dataset, const RandomAccessOptions& options) {
  IteratorContext context = options.context;
  if (++context.depth >= kMaxPipelineDepth) {
    return ResourceExhausted("the pipeline is more than ", kMaxPipelineDepth,
                             " stages deep");
  }
  HR_RETURN_IF_ERROR(context.cancellation->Check());
  return dataset.NewRandomAccess({context, options.index_directory});
}

absl::StatusOr<RandomAccessPtr> DatasetBase::NewRandomAccess(
    const RandomAccessOptions& options) const {
  if (IsNoOp() || (node().op().Is(kPassThrough) && node().op().Is(kOneToOne))) {
    return OpenRandomAccess(input(), options);
  }
  return FailedPrecondition(node().Describe(),
                            " does not support random access");
}

}  // namespace headrace
