// Everything needed to write a dataset op. kernels/data/take_dataset_op.cc is a
// short example.

#ifndef HEADRACE_FRAMEWORK_DATASET_OP_H_
#define HEADRACE_FRAMEWORK_DATASET_OP_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {

// The traits of a stage that treats each element by itself, and of a batcher.
inline constexpr OpTraits kPerElement = kReadsToEnd | kSeparable;
inline constexpr OpTraits kBatching = kReadsToEnd | kGroups | kBatches;

// Infers the spec of a dataset's elements. It runs only when those of the
// input datasets are known.
using ElementFunction = absl::StatusOr<ElementSpec> (*)(InferenceContext&);

// The elements of the dataset at input `index`, within an ElementFunction.
inline const ElementSpec& InputElement(const InferenceContext& c,
                                       int index = 0) {
  return *c.input_spec(index).element;
}

// The ElementFunction of an op that does not change its input's elements.
absl::StatusOr<ElementSpec> SameElement(InferenceContext& c);

// The ElementFunction of an op whose `output_types` and `output_shapes`
// attributes are the only source of that knowledge.
absl::StatusOr<ElementSpec> DeclaredElement(InferenceContext& c);

// Checks that the function in attribute `name` takes `leading` followed by the
// inputs of argument `captures`, and returns the specs of its results.
absl::StatusOr<ElementSpec> CheckCall(
    const InferenceContext& c, std::string_view name, ElementSpec leading,
    std::string_view captures = "other_arguments");

// Adds what all dataset ops share: the trait, the shape function, and the
// attributes `metadata`, `output_types` and `output_shapes`. The last two are
// optional. Where a graph gives them they must agree with what is inferred.
void DeclareDatasetOp(OpBuilder& op, ElementFunction element);

// For `.With(DatasetOp<TakeDataset>(SameElement))`.
template <typename Dataset>
auto DatasetOp(ElementFunction element) {
  return [element](OpBuilder& op) {
    DeclareDatasetOp(op, element);
    op.Compute([](KernelContext& ctx) {
      return DatasetBase::Build(std::make_shared<Dataset>(), ctx);
    });
  };
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_DATASET_OP_H_
