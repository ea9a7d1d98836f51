// What the ops that pad batches have in common.

#ifndef HEADRACE_KERNELS_DATA_PADDER_H_
#define HEADRACE_KERNELS_DATA_PADDER_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/dataset_op.h"

namespace headrace {

// The spec of padded batches of such elements, by the node's arguments.
absl::StatusOr<ElementSpec> PaddedElement(InferenceContext& c,
                                          ElementSpec element);

// Stacks arrays as a dataset's `padded_shapes` and `padding_values` say. It
// points into the dataset.
class Padder {
 public:
  // One component of one element.
  struct Row {
    const char* data;
    absl::Span<const int64_t> sizes;
  };

  absl::Status Initialize(const DatasetBase& dataset);

  // Makes component `index` of a batch. `origin_of` is for errors.
  absl::StatusOr<Tensor> Pad(
      const IteratorContext& context, size_t index, absl::Span<const Row> rows,
      absl::FunctionRef<Origin(int64_t row)> origin_of) const;

 private:
  absl::Span<const Tensor> shapes_;
  absl::Span<const Tensor> paddings_;
  bool parallel_copy_ = false;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PADDER_H_
