#include "headrace/kernels/array/parts.h"

#include "headrace/kernels/array/strided_copy.h"

namespace headrace {

absl::StatusOr<Tensor> PartOf(const Tensor& value, const Box& box,
                              const CallContext& call) {
  if (box.shape.num_elements() == 0)
    return Tensor::Allocate(value.dtype(), box.shape);
  if (const Deferred* deferred = Deferred::Of(value))
    return deferred->Part(box, call);
  if (box.shape == value.shape()) return value;
  HR_ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(value.dtype(), box.shape));
  const TensorShape::Dims from = StridesOf(value.shape()),
                          to = StridesOf(box.shape);
  CopyAxes axes;
  int64_t offset = 0;
  for (int axis = 0; axis < value.rank(); ++axis) {
    axes.push_back({box.shape.dim(axis), from[axis], to[axis]});
    offset += box.begin[axis] * from[axis];
  }
  CopyStrided(value, offset, part, 0, axes);
  return part;
}

void Crops(OpBuilder& op) {
  RegisterDeferral(op.def().name, [](const Node&) {
    return DeferralRule{DeferralRule::Role::kCrops};
  });
}

}  // namespace headrace
