#ifndef HEADRACE_KERNELS_DATA_PADDER_H_
#define HEADRACE_KERNELS_DATA_PADDER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"

namespace headrace {

// The spec of such elements once they are padded by the node's arguments.
absl::StatusOr<ElementSpec> PaddedElement(InferenceContext& c,
                                          ElementSpec element);

// Stacks arrays as a dataset's `padded_shapes` and `padding_values` say. It
// points into the dataset.
class Padder {
 public:
  absl::Status Initialize(const DatasetBase& dataset);

  // As ElementRun::Stack.
  absl::Status Pad(const IteratorContext& context, ElementRun& run,
                   Element& batch) const;

 private:
  // The shape of component `index` of the batch, which has `count` rows.
  absl::StatusOr<TensorShape> ShapeOf(size_t index, int64_t count,
                                      absl::Span<const RowBlock> blocks) const;
  void Fill(const IteratorContext& context, size_t index,
            absl::Span<const RowBlock> blocks, Tensor& batch) const;

  absl::Span<const Tensor> shapes_;
  absl::Span<const Tensor> paddings_;
  bool parallel_copy_ = false;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_PADDER_H_
