// Comparing and combining the specs of elements.

#ifndef HEADRACE_KERNELS_DATA_ELEMENT_SPECS_H_
#define HEADRACE_KERNELS_DATA_ELEMENT_SPECS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/element.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_spec.h"

namespace headrace {

// The narrowest spec that covers both. Their dtypes must be the same.
absl::StatusOr<ElementSpec> CommonElement(ElementSpec a,
                                          absl::Span<const TensorSpec> b);

ElementSpec JoinedElement(ElementSpec first, const ElementSpec& second);

// For an op whose input's elements end with their size, an int64 scalar. Each
// removes that component. A size is never negative.
absl::StatusOr<ElementSpec> WithoutSize(ElementSpec element);
absl::StatusOr<int64_t> TakeSize(Element& element);

// The specs of the inputs that make up the named argument.
ElementSpec ArgumentSpecs(const InferenceContext& c, std::string_view name);

// Checks that `values` have the dtypes and shapes that `specs` promise. Kernels
// rely on those.
absl::Status CheckValues(absl::Span<const Tensor> values,
                         absl::Span<const TensorSpec> specs);

// For an op whose outputs come out of a variant. The shape function gives them
// the attribute `output_shapes` if there is one, and the kernel checks them.
absl::Status DeclaredOutputs(InferenceContext& c);
absl::Status SetCheckedOutputs(KernelContext& ctx,
                               absl::Span<const Tensor> values);

// The shape function of an op that yields an element of the dataset at input 0.
absl::Status OneElementShape(InferenceContext& c);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_ELEMENT_SPECS_H_
