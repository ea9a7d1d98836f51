// Ops that make a tensor from a few numbers.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/shape_util.h"

namespace headrace {
namespace {

HR_REGISTER_OP("Fill(dims: index_type, value: T) -> (output: T)")
    .Attr("index_type: index = int32")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(TensorShape shape, ShapeFromSizes(c, 0));
      SetOutputFrom(c, 0, 1, std::move(shape));
      return c.WithRank(1, 0).status();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
      FillElements(ctx.input(1), *output, 0, output->size());
      return absl::OkStatus();
    });

HR_REGISTER_OP("ZerosLike(x: T) -> (y: T)")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Tensor * y, ctx.Allocate(0, ctx.input(0).shape()));
      HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(y->dtype(), {}));
      FillElements(zero, *y, 0, y->size());
      return absl::OkStatus();
    });

HR_REGISTER_OP("OnesLike(x: T) -> (y: T)")
    .Attr("T: plain")
    .Traits(kElementwise | kInfallible)
    .Shape(UnchangedShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Tensor * y, ctx.Allocate(0, ctx.input(0).shape()));
      return Dispatch<kPlainTypes>(y->dtype(), [&]<typename T>() {
        FillElements(Tensor::Scalar(T(1)), *y, 0, y->size());
        return absl::OkStatus();
      });
    });

template <typename T>
absl::StatusOr<int64_t> RangeLength(T start, T limit, T delta) {
  constexpr uint64_t kTooLong = uint64_t{1} << 62;
  if (start == limit && delta != 0) return 0;
  if (delta > 0 ? start < limit : delta < 0 && start > limit) {
    if constexpr (std::is_integral_v<T>) {
      const uint64_t from = start, to = limit, step = delta;
      const uint64_t last =
          delta > 0 ? (to - from - 1) / step : (from - to - 1) / -step;
      if (last < kTooLong) return last + 1;
    } else {
      const T length = std::ceil((limit - start) / delta);
      if (length < kTooLong) return static_cast<int64_t>(length);
    }
  }
  return InvalidArgument("cannot count from ", +start, " to ", +limit,
                         " in steps of ", +delta);
}

absl::Status RangeShape(InferenceContext& c) {
  c.set_output(0, {kUnknownDim});
  for (int i = 0; i < 3; ++i) HR_RETURN_IF_ERROR(c.WithRank(i, 0).status());
  const Tensor* start = c.input_constant(0);
  const Tensor* limit = c.input_constant(1);
  const Tensor* delta = c.input_constant(2);
  if (!start || !limit || !delta) return absl::OkStatus();
  const auto length = [&]<typename T>() {
    return RangeLength<ComputeType<T>>(start->scalar<T>(), limit->scalar<T>(),
                                       delta->scalar<T>());
  };
  HR_ASSIGN_OR_RETURN(const int64_t size,
                      Dispatch<kRealTypes>(start->dtype(), length));
  c.set_output(0, {size});
  return absl::OkStatus();
}

absl::Status Range(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  return Dispatch<kRealTypes>(output->dtype(), [&]<typename T>() {
    // The product may overflow where the sum does not, so integers wrap.
    using Wide =
        std::conditional_t<std::is_integral_v<T>, uint64_t, ComputeType<T>>;
    const Wide start = ctx.input(0).scalar<T>();
    const Wide delta = ctx.input(2).scalar<T>();
    const absl::Span<T> values = output->mutable_flat<T>();
    if constexpr (std::is_integral_v<T>) {
      auto next = static_cast<std::make_unsigned_t<T>>(start);
      for (T& value : values)
        value = static_cast<T>(std::exchange(next, next + delta));
    } else {
      for (int64_t i = 0; i < values.size(); ++i) {
        values[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
      }
    }
    return absl::OkStatus();
  });
}

HR_REGISTER_OP("Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx)")
    .Attr("Tidx: real = int32")
    .Shape(RangeShape)
    .Compute(Range);

absl::Status OneHotShape(InferenceContext& c) {
  for (int i = 1; i < 4; ++i) HR_RETURN_IF_ERROR(c.WithRank(i, 0).status());
  const std::optional<int64_t> depth = c.input_int(1);
  if (depth.value_or(0) < 0) {
    return InvalidArgument("the depth must not be negative, got ", *depth);
  }
  TensorShape shape = c.input(0);
  const int64_t axis = c.attr("axis").i();
  if (axis < -1 || (shape.has_rank() && axis > shape.rank())) {
    return InvalidArgument("the axis must be -1 or at most the rank of shape ",
                           shape, ", got ", axis);
  }
  shape.InsertDim(axis == -1 ? shape.rank() : axis,
                  depth.value_or(kUnknownDim));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status OneHot(KernelContext& ctx, int64_t axis) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  FillElements(ctx.input(3), *output, 0, output->size());
  const Tensor& indices = ctx.input(0);
  const int64_t depth = IndexAt(ctx.input(1), 0);
  const int64_t inner = axis == -1 ? 1 : SizeOf(indices, axis);
  constexpr TypeSet kTypes =
      kIndexTypes | TypesOf(DataType::kUint8, DataType::kInt8);
  return Dispatch<kTypes>(indices.dtype(), [&]<typename Index>() {
    const absl::Span<const Index> all = indices.flat<Index>();
    DispatchBySize(output->dtype(), [&]<typename T>() {
      const T on = ctx.input(2).bits<T>()[0];
      T* block = output->mutable_bits<T>().data();
      for (size_t first = 0; first < all.size();
           first += inner, block += depth * inner) {
        for (int64_t i = 0; i < inner; ++i) {
          const int64_t index = all[first + i];
          if (index >= 0 && index < depth) block[index * inner + i] = on;
        }
      }
    });
    return absl::OkStatus();
  });
}

HR_REGISTER_OP(
    "OneHot(indices: TI, depth: int32, on_value: T, off_value: T)"
    " -> (output: T)")
    .Attr("axis: int = -1")
    .Attr("TI: {uint8, int8, index} = int64")
    .Shape(OneHotShape)
    .Batching(batching::OneHot)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [axis = node.attr("axis").i()](KernelContext& ctx) {
        return OneHot(ctx, axis);
      };
    });

}  // namespace
}  // namespace headrace
