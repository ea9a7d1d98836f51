// Blocks of tensors that may be deferred. See framework/compiler/deferral.h.

#ifndef HEADRACE_KERNELS_ARRAY_PARTS_H_
#define HEADRACE_KERNELS_ARRAY_PARTS_H_

#include "absl/status/statusor.h"
#include "headrace/framework/compiler/deferral.h"
#include "headrace/framework/op.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// `box` lies within `value`.
absl::StatusOr<Tensor> PartOf(const Tensor& value, const Box& box,
                              const CallContext& call);

// For OpBuilder::With, on an op whose kernel reads input 0 only through PartOf
// if that is deferred.
void Crops(OpBuilder& op);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_PARTS_H_
