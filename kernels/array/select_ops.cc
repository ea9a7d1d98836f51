// Ops that choose by a condition.

#include <algorithm>
#include <cstdint>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

// An operand whose step is 0 is one value. With the steps as constants, the
// loop becomes vector blends.
template <typename T, int kThenStep, int kElseStep>
void SelectEach(const bool* condition, const T* then, const T* otherwise,
                absl::Span<T> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    const T a = then[i * kThenStep];
    const T b = otherwise[i * kElseStep];
    out[i] = condition[i] ? a : b;
  }
}

// `operand` if it has one element or as many as `output`; otherwise `spread`,
// which is made its broadcast.
absl::StatusOr<const Tensor*> Spread(const Tensor& operand,
                                     const Tensor& output, Tensor& spread) {
  if (operand.size() == 1 || operand.size() == output.size()) return &operand;
  HR_RETURN_IF_ERROR(spread.Reallocate(operand.dtype(), output.shape()));
  CopyBroadcast(operand, spread);
  return &spread;
}

absl::Status Select(KernelContext& ctx, const Tensor& condition,
                    Tensor& output) {
  if (condition.size() == 1) {
    CopyBroadcast(ctx.input(condition.scalar<bool>() ? 1 : 2), output);
    return absl::OkStatus();
  }
  Tensor spread[3];
  HR_ASSIGN_OR_RETURN(const Tensor* c, Spread(condition, output, spread[0]));
  HR_ASSIGN_OR_RETURN(const Tensor* t, Spread(ctx.input(1), output, spread[1]));
  HR_ASSIGN_OR_RETURN(const Tensor* e, Spread(ctx.input(2), output, spread[2]));
  DispatchBySize(output.dtype(), [&]<typename T>() {
    const auto select =
        t->size() == 1
            ? (e->size() == 1 ? SelectEach<T, 0, 0> : SelectEach<T, 0, 1>)
            : (e->size() == 1 ? SelectEach<T, 1, 0> : SelectEach<T, 1, 1>);
    select(c->flat<bool>().data(), t->bits<T>().data(), e->bits<T>().data(),
           output.mutable_bits<T>());
  });
  return absl::OkStatus();
}

HR_REGISTER_OP("SelectV2(condition: bool, t: T, e: T) -> (output: T)")
    .Traits(kElementwise)
    .Shape(BroadcastShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      if (std::ranges::count(ctx.inputs(), 0, &Tensor::rank) == 3) {
        ctx.set_output(0, ctx.input(ctx.input(0).scalar<bool>() ? 1 : 2));
        return absl::OkStatus();
      }
      HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
      return Select(ctx, ctx.input(0), *output);
    });

// The condition is a scalar, has an entry for each row, or has the operands'
// shape.
absl::Status SelectRowsShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input(1).Merge(c.input(2)));
  const TensorShape& condition = c.input(0);
  if (condition.rank() == 1 && shape.rank() != 1) {
    HR_RETURN_IF_ERROR(condition.Merge(shape.Subshape(0, 1)).status());
  } else if (condition.rank() > 0) {
    HR_ASSIGN_OR_RETURN(shape, shape.Merge(condition));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

HR_REGISTER_OP("Select(condition: bool, t: T, e: T) -> (output: T)")
    .Shape(SelectRowsShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
      TensorShape aligned = ctx.input(0).shape();
      while (aligned.rank() < output->rank()) aligned.AddDim(1);
      return Select(ctx, ctx.input(0).Reshaped(aligned), *output);
    });

absl::Status WhereTrue(KernelContext& ctx, const Tensor& mask) {
  const absl::Span<const bool> flags = mask.flat<bool>();
  const int rank = mask.rank();
  HR_ASSIGN_OR_RETURN(
      absl::Span<int64_t> indices,
      ctx.Allocate<int64_t>(0, {std::ranges::count(flags, true), rank}));
  int64_t* out = indices.data();
  int64_t* const end = out + indices.size();
  if (rank == 1) {
    // Without a branch on the flags, which are often unpredictable.
    for (int64_t i = 0; out != end; out += flags[i++]) *out = i;
    return absl::OkStatus();
  }
  TensorShape::Dims place(rank, 0);
  for (int64_t i = 0; out != end; ++i) {
    if (flags[i]) out = std::copy(place.begin(), place.end(), out);
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (++place[axis] < mask.dim(axis)) break;
      place[axis] = 0;
    }
  }
  return absl::OkStatus();
}

absl::Status Where(KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  if (input.dtype() == DataType::kBool) return WhereTrue(ctx, input);
  HR_ASSIGN_OR_RETURN(Tensor mask,
                      Tensor::Allocate(DataType::kBool, input.shape()));
  HR_RETURN_IF_ERROR(Dispatch<kNumberTypes>(input.dtype(), [&]<typename T>() {
    std::ranges::transform(
        input.flat<T>(), mask.mutable_flat<bool>().begin(),
        [](ComputeType<T> value) { return value != ComputeType<T>(0); });
    return absl::OkStatus();
  }));
  return WhereTrue(ctx, mask);
}

HR_REGISTER_OP("Where(input: T) -> (index: int64)")
    .Attr("T: plain = bool")
    .Traits(kInfallible)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {kUnknownDim, c.input(0).rank()});
      return absl::OkStatus();
    })
    .Compute(Where);

}  // namespace
}  // namespace headrace
