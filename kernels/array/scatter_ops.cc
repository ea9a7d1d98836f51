// Ops that place slices at their indices.

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/nd_index.h"
#include "headrace/kernels/array/shape_util.h"

namespace headrace {
namespace {

enum class Combine { kAssign, kAdd, kSubtract, kMin, kMax };

template <Combine kCombine, typename T>
T Combined(T old_value, T update) {
  // Integers wrap around. For bools that makes a sum an "or".
  using Wide =
      std::conditional_t<std::is_integral_v<T>, uint64_t, ComputeType<T>>;
  if constexpr (std::is_same_v<T, String>) {
    if (old_value.empty()) return update;
    return String(absl::StrCat(old_value.view(), update.view()));
  } else if constexpr (kCombine == Combine::kAdd) {
    return T(Wide(old_value) + Wide(update));
  } else if constexpr (kCombine == Combine::kSubtract) {
    return T(Wide(old_value) - Wide(update));
  } else if constexpr (kCombine == Combine::kMin) {
    return update < old_value ? update : old_value;
  } else {
    return old_value < update ? update : old_value;
  }
}

// Has the signature of CopyElements.
using RunCombiner = void (*)(const Tensor&, int64_t, Tensor&, int64_t, int64_t);

template <Combine kCombine, typename T>
void CombineRun(const Tensor& from, int64_t from_offset, Tensor& to,
                int64_t to_offset, int64_t count) {
  const T* updates = from.flat<T>().data() + from_offset;
  for (T& value : to.mutable_flat<T>().subspan(to_offset, count)) {
    value = Combined<kCombine>(value, *updates++);
  }
}

template <Combine kCombine>
absl::StatusOr<RunCombiner> CombinerFor(DataType dtype) {
  if constexpr (kCombine == Combine::kAssign) {
    return CopyElements;
  } else {
    constexpr TypeSet kTypes =
        kCombine == Combine::kAdd ? kPlainTypes | TypesOf(DataType::kString)
        : kCombine == Combine::kSubtract ? kPlainTypes
                                         : kPlainTypes & ~kComplexTypes;
    return Dispatch<kTypes>(dtype,
                            []<typename T>() -> absl::StatusOr<RunCombiner> {
                              return CombineRun<kCombine, T>;
                            });
  }
}

absl::Status CheckUpdates(const TensorShape& shape, const TensorShape& indices,
                          const TensorShape& updates) {
  if (shape.is_scalar()) return InvalidArgument("cannot scatter into a scalar");
  HR_ASSIGN_OR_RETURN(const TensorShape wanted, NdPickedShape(indices, shape));
  if (!updates.IsCompatibleWith(wanted)) {
    return InvalidArgument("for indices of shape ", indices, " into shape ",
                           shape, ", the updates must have shape ", wanted,
                           ", not ", updates);
  }
  return absl::OkStatus();
}

absl::Status Scatter(const KernelContext& ctx, const Tensor& indices,
                     const Tensor& updates, RunCombiner combine,
                     Tensor& output) {
  if (updates.size() == 0) return absl::OkStatus();
  const int64_t run = SizeOf(output, indices.dim(-1));
  for (int64_t row = 0, rows = updates.size() / run; row < rows; ++row) {
    absl::StatusOr<int64_t> position = NdPosition(indices, row, output.shape());
    if (position.ok()) {
      combine(updates, row * run, output, *position * run, run);
    } else if (ctx.attr("bad_indices_policy").s() != "IGNORE") {
      return position.status();
    }
  }
  return absl::OkStatus();
}

void ScatterAttrs(OpBuilder& op) {
  op.Attr("Tindices: index")
      .Attr("bad_indices_policy: {'', 'DEFAULT', 'ERROR', 'IGNORE'} = ''");
}

absl::Status ScatterNd(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  const DataType dtype = output->dtype();
  HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(dtype, {}));
  FillElements(zero, *output, 0, output->size());
  HR_ASSIGN_OR_RETURN(const RunCombiner add, CombinerFor<Combine::kAdd>(dtype));
  return Scatter(ctx, ctx.input(0), ctx.input(1), add, *output);
}

HR_REGISTER_OP(
    "ScatterNd(indices: Tindices, updates: T, shape: Tindices) -> (output: T)")
    .With(ScatterAttrs)
    .Attr("T: {plain, string}")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape shape, ShapeFromSizes(c, 2));
      c.set_output(0, shape);
      return CheckUpdates(shape, c.input(0), c.input(1));
    })
    .Compute(ScatterNd);

template <Combine kCombine>
void TensorScatter(OpBuilder& op) {
  op.With(ScatterAttrs)
      .Shape([](InferenceContext& c) {
        c.set_output(0, c.input(0));
        return CheckUpdates(c.input(0), c.input(1), c.input(2));
      })
      .Compute([](KernelContext& ctx) -> absl::Status {
        HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
        HR_ASSIGN_OR_RETURN(const RunCombiner combine,
                            CombinerFor<kCombine>(output->dtype()));
        CopyElements(ctx.input(0), 0, *output, 0, output->size());
        return Scatter(ctx, ctx.input(1), ctx.input(2), combine, *output);
      });
}

HR_REGISTER_OP(
    "TensorScatterUpdate(tensor: T, indices: Tindices, updates: T)"
    " -> (output: T)")
    .With(TensorScatter<Combine::kAssign>);
HR_REGISTER_OP(
    "TensorScatterAdd(tensor: T, indices: Tindices, updates: T)"
    " -> (output: T)")
    .With(TensorScatter<Combine::kAdd>);
HR_REGISTER_OP(
    "TensorScatterSub(tensor: T, indices: Tindices, updates: T)"
    " -> (output: T)")
    .With(TensorScatter<Combine::kSubtract>);
HR_REGISTER_OP(
    "TensorScatterMin(tensor: T, indices: Tindices, updates: T)"
    " -> (output: T)")
    .With(TensorScatter<Combine::kMin>);
HR_REGISTER_OP(
    "TensorScatterMax(tensor: T, indices: Tindices, updates: T)"
    " -> (output: T)")
    .With(TensorScatter<Combine::kMax>);

// The indices have the leading dimensions of the data; returns the others.
absl::StatusOr<TensorShape> SliceShape(const TensorShape& data,
                                       const TensorShape& indices) {
  if (!data.has_rank() || !indices.has_rank()) return TensorShape::Unknown();
  if (!data.Subshape(0, indices.rank()).IsCompatibleWith(indices)) {
    return InvalidArgument("the data's shape ", data,
                           " does not start with that of the indices, ",
                           indices);
  }
  return data.Subshape(indices.rank());
}

absl::Status PartitionShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, SliceShape(c.input(0), c.input(1)));
  shape.InsertDim(0, kUnknownDim);
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shape);
  return absl::OkStatus();
}

absl::Status Partition(KernelContext& ctx) {
  const Tensor& data = ctx.input(0);
  HR_ASSIGN_OR_RETURN(TensorShape shape,
                      SliceShape(data.shape(), ctx.input(1).shape()));
  const int64_t run = shape.num_elements();
  const absl::Span<const int32_t> partitions = ctx.input(1).flat<int32_t>();
  TensorShape::Dims counts(ctx.num_outputs(), 0);
  for (int32_t part : partitions) {
    if (part < 0 || part >= ctx.num_outputs()) {
      return InvalidArgument("partition ", part, " is not in [0, ",
                             ctx.num_outputs(), ")");
    }
    ++counts[part];
  }
  shape.InsertDim(0, 0);
  for (int part = 0; part < ctx.num_outputs(); ++part) {
    shape.set_dim(0, std::exchange(counts[part], 0));
    HR_RETURN_IF_ERROR(ctx.Allocate(part, shape).status());
  }
  for (size_t i = 0; i < partitions.size(); ++i) {
    const int32_t part = partitions[i];
    CopyElements(data, i * run, ctx.output(part), counts[part]++ * run, run);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "DynamicPartition(data: T, partitions: int32)"
    " -> (outputs: num_partitions*T)")
    .Shape(PartitionShape)
    .Compute(Partition);

absl::Status StitchShape(InferenceContext& c) {
  const int count = c.num_inputs() / 2;
  TensorShape shape = TensorShape::Unknown();
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    HR_ASSIGN_OR_RETURN(const TensorShape own,
                        SliceShape(c.input(count + i), c.input(i)));
    HR_ASSIGN_OR_RETURN(shape, shape.Merge(own));
    const Tensor* indices = c.input_constant(i);
    if (indices == nullptr) rows = kUnknownDim;
    if (rows == kUnknownDim) continue;
    for (int64_t index : indices->flat<int32_t>()) {
      if (index < 0) return InvalidArgument("index ", index, " is negative");
      rows = std::max(rows, index + 1);
    }
  }
  shape.InsertDim(0, rows);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status Stitch(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * merged, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(merged->dtype(), {}));
  FillElements(zero, *merged, 0, merged->size());
  const int count = ctx.num_inputs() / 2;
  const int64_t run = SizeOf(*merged, 1);
  for (int i = 0; i < count; ++i) {
    int64_t offset = 0;
    for (int64_t index : ctx.input(i).flat<int32_t>()) {
      CopyElements(ctx.input(count + i), offset, *merged, index * run, run);
      offset += run;
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("DynamicStitch(indices: N*int32, data: N*T) -> (merged: T)")
    .Shape(StitchShape)
    .Compute(Stitch);

}  // namespace
}  // namespace headrace
