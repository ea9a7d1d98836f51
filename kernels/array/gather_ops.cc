// Ops that pick slices by their indices.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/nd_index.h"
#include "headrace/kernels/array/run_copier.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/for_this_cpu.h"

namespace headrace {
namespace {

void GatherInts(InferenceContext& c) {
  const PartialInts* ints = PartlyKnownInts(c, 0);
  const Tensor* indices = c.input_constant(1);
  if (ints == nullptr || indices == nullptr) return;
  PartialInts picked;
  for (int64_t index : IndexVector(*indices)) {
    if (index < 0 || index >= ints->size()) return;
    picked.push_back((*ints)[index]);
  }
  c.set_output_ints(0, std::move(picked));
}

absl::Status GatherShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape params, c.WithRankAtLeast(0, 1));
  const TensorShape& indices = c.input(1);
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis,
                      AxisInput(c, 2, params.rank()));
  SetOutputFrom(c, 0, 0, TensorShape::Unknown());
  if (!params.has_rank() || !indices.has_rank()) return absl::OkStatus();
  int64_t batch = c.attr("batch_dims").i();
  if (batch < 0) batch += indices.rank();
  if (batch < 0 || batch > indices.rank() ||
      batch > axis.value_or(params.rank() - 1) ||
      !params.Subshape(0, batch).IsCompatibleWith(indices.Subshape(0, batch))) {
    return InvalidArgument("params of shape ", params, " and indices of shape ",
                           indices, " do not share ", c.attr("batch_dims").i(),
                           " batch dimensions before the axis");
  }
  if (!axis) {
    c.set_output(0, TensorShape::UnknownOfRank(params.rank() - 1 +
                                               indices.rank() - batch));
    return absl::OkStatus();
  }
  c.set_output(0, params.Subshape(0, *axis)
                      .Concatenate(indices.Subshape(batch))
                      .Concatenate(params.Subshape(*axis + 1)));
  GatherInts(c);
  return absl::OkStatus();
}

// A negative index counts as a very large one.
template <typename Index>
HR_LOOP uint64_t LargestIndex(absl::Span<const Index> indices) {
  std::make_unsigned_t<Index> largest = 0;
  for (const Index index : indices)
    largest = std::max<decltype(largest)>(largest, index);
  return static_cast<Index>(largest);
}

template <typename Index>
absl::Status CheckIndices(absl::Span<const Index> indices, int64_t limit) {
  if (ForThisCpu<&LargestIndex<Index>>()(indices) <
      static_cast<uint64_t>(limit)) {
    return absl::OkStatus();
  }
  const auto is_outside = [limit](int64_t i) { return i < 0 || i >= limit; };
  const auto found = std::ranges::find_if(indices, is_outside);
  if (found == indices.end()) return absl::OkStatus();
  return InvalidArgument("indices[", found - indices.begin(), "] = ", *found,
                         " is not in [0, ", limit, ")");
}

template <typename Index>
absl::Status Gather(KernelContext& ctx, int64_t batch_dims) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  if (output->size() == 0) return absl::OkStatus();
  const Tensor& params = ctx.input(0);
  const absl::Span<const Index> indices = ctx.input(1).flat<Index>();
  int64_t axis = IndexAt(ctx.input(2), 0);
  if (axis < 0) axis += params.rank();
  if (batch_dims < 0) batch_dims += ctx.input(1).rank();
  const int64_t limit = params.dim(axis);
  HR_RETURN_IF_ERROR(CheckIndices(indices, limit));

  const int64_t outer = SizeOf(params, batch_dims, axis);
  const int64_t count = SizeOf(ctx.input(1), batch_dims);
  WithRunCopier(params.dtype(), SizeOf(params, axis + 1), [&](auto copy) {
    const char* from = params.data();
    char* to = output->mutable_data();
    for (size_t first = 0; first < indices.size(); first += count) {
      const absl::Span<const Index> own = indices.subspan(first, count);
      for (int64_t i = 0; i < outer; ++i, from += limit * copy.bytes) {
        for (Index index : own) {
          copy(from + index * copy.bytes, to);
          to += copy.bytes;
        }
      }
    }
  });
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "GatherV2(params: Tparams, indices: Tindices, axis: Taxis)"
    " -> (output: Tparams)")
    .Attr("batch_dims: int = 0")
    .Attr("Tindices: index")
    .Attr("Taxis: index")
    .Shape(GatherShape)
    .Batching(batching::Gather)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      const auto gather = node.input(1).dtype() == DataType::kInt32
                              ? Gather<int32_t>
                              : Gather<int64_t>;
      return [gather, batch_dims = node.attr("batch_dims").i()](
                 KernelContext& ctx) { return gather(ctx, batch_dims); };
    });

// Copies the slices up to the first whose index is outside, and counts them.
template <typename Index>
int64_t GatherValidSlices(const Tensor& params, const Tensor& indices,
                          int64_t run, Tensor& output) {
  const absl::Span<const int64_t> limits =
      params.shape().dims().first(indices.dim(-1));
  const int64_t rows = output.size() / run;
  const Index* index = indices.flat<Index>().data();
  const char* const from = params.data();
  char* const to = output.mutable_data();
  return WithRunCopier(params.dtype(), run, [=](auto copy) mutable {
    for (int64_t row = 0; row < rows; ++row) {
      int64_t position = 0;
      for (const int64_t limit : limits) {
        if (*index < 0 || *index >= limit) return row;
        position = position * limit + *index++;
      }
      copy(from + position * copy.bytes, to + row * copy.bytes);
    }
    return rows;
  });
}

absl::Status GatherNd(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  if (output->size() == 0) return absl::OkStatus();
  const Tensor& params = ctx.input(0);
  const Tensor& indices = ctx.input(1);
  const int64_t run = SizeOf(params, indices.dim(-1));
  const auto gather = indices.dtype() == DataType::kInt32
                          ? GatherValidSlices<int32_t>
                          : GatherValidSlices<int64_t>;
  for (int64_t row = gather(params, indices, run, *output);
       row < output->size() / run; ++row) {
    absl::StatusOr<int64_t> position = NdPosition(indices, row, params.shape());
    if (position.ok()) {
      CopyElements(params, *position * run, *output, row * run, run);
    } else if (ctx.attr("bad_indices_policy").s() == "IGNORE") {
      HR_ASSIGN_OR_RETURN(const Tensor zero, Zeros(params.dtype(), {}));
      FillElements(zero, *output, row * run, run);
    } else {
      return position.status();
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams)")
    .Attr("Tindices: index")
    .Attr("bad_indices_policy: {'', 'DEFAULT', 'ERROR', 'IGNORE'} = ''")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape params, c.WithRankAtLeast(0, 1));
      HR_ASSIGN_OR_RETURN(TensorShape shape, NdPickedShape(c.input(1), params));
      SetOutputFrom(c, 0, 0, std::move(shape));
      return absl::OkStatus();
    })
    .Compute(GatherNd);

}  // namespace
}  // namespace headrace
