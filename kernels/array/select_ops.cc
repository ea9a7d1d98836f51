// Ops that choose by a condition.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/compiler/elementwise_loop.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"
#include "headrace/kernels/for_this_cpu.h"

namespace headrace {
namespace {

template <typename T>
HR_LOOP void SelectEach(const void* condition, const void* then,
                        const void* otherwise, void* out, int64_t size) {
  const auto select = [=](int64_t i) {
    // Reading both lets the loop become vector blends.
    const T a = static_cast<const T*>(then)[i];
    const T b = static_cast<const T*>(otherwise)[i];
    static_cast<T*>(out)[i] =
        static_cast<const uint8_t*>(condition)[i] != 0 ? a : b;
  };
  if constexpr (std::is_integral_v<T>) {
    ForEachIndex(size, select);
  } else {
    for (int64_t i = 0; i < size; ++i) select(i);
  }
}

ElementwiseLoop SelectLoop(DataType dtype) {
  return DispatchBySize(dtype, []<typename T>() {
    return ElementwiseLoop{
        .ternary = ForThisCpu<&SelectEach<T>, std::is_integral_v<T>>()};
  });
}

[[maybe_unused]] const bool kSelectIsFused =
    RegisterLoop("SelectV2", [](const Node& node) {
      const DataType dtype = node.input(1).dtype();
      return IsIn(dtype, kPlainTypes) ? std::optional(SelectLoop(dtype))
                                      : std::nullopt;
    });

absl::Status Select(KernelContext& ctx, const Tensor& condition,
                    Tensor& output) {
  if (condition.size() == 1) {
    CopyBroadcast(ctx.input(condition.scalar<bool>() ? 1 : 2), output);
    return absl::OkStatus();
  }
  if (output.size() == 0) return absl::OkStatus();
  BroadcastReader flags(condition, output.shape());
  BroadcastReader then(ctx.input(1), output.shape());
  BroadcastReader otherwise(ctx.input(2), output.shape());
  const auto select = SelectLoop(output.dtype()).ternary;
  for (int64_t done = 0; done < output.size(); done += kTileSize) {
    const int64_t count = std::min(kTileSize, output.size() - done);
    select(flags.Next(count), then.Next(count), otherwise.Next(count),
           output.mutable_data() + done * DataTypeSize(output.dtype()), count);
  }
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
  // These two have no branch on the flags, which are often unpredictable.
  if (rank == 1) {
    for (int64_t i = 0; out != end; out += flags[i++]) *out = i;
    return absl::OkStatus();
  }
  if (rank == 2) {
    const int64_t width = mask.dim(1);
    for (int64_t row = 0; out != end; ++row) {
      for (int64_t i = 0; i < width && out != end;
           out += 2 * flags[row * width + i++]) {
        out[0] = row;
        out[1] = i;
      }
    }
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
