// Slices. One whose elements lie together in the input is a view of it.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/parts.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

// What a slice takes of one dimension of its input.
struct Interval {
  int64_t begin = 0;
  int64_t size = kUnknownDim;
  int64_t step = 1;
};
using Intervals = absl::InlinedVector<Interval, 4>;

// Where the elements of a slice lie in its input.
struct Layout {
  TensorShape shape;
  CopyAxes axes;
  int64_t offset = 0;
  bool is_view = false;
  Intervals intervals = {};
};

Layout LayOut(const TensorShape& input, const Intervals& intervals,
              TensorShape shape) {
  Layout layout = {.shape = std::move(shape), .intervals = intervals};
  if (layout.shape.num_elements() == 0) return layout;
  layout.axes.resize(input.rank());
  layout.is_view = true;
  int64_t from_stride = 1;
  int64_t to_stride = 1;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    const Interval& interval = intervals[axis];
    // A step that is never taken may be too large to multiply.
    const int64_t step = interval.size > 1 ? interval.step * from_stride : 0;
    layout.axes[axis] = {interval.size, step, to_stride};
    layout.is_view &= interval.size == 1 || step == to_stride;
    layout.offset += interval.begin * from_stride;
    from_stride *= input.dim(axis);
    to_stride *= interval.size;
  }
  return layout;
}

// Requires steps of 1.
absl::Status CutDeferred(KernelContext& ctx, const Layout& layout) {
  Box box;
  for (const Interval& interval : layout.intervals) {
    box.begin.push_back(interval.begin);
    box.shape.AddDim(interval.size);
  }
  HR_ASSIGN_OR_RETURN(const Tensor part, PartOf(ctx.input(0), box, ctx.call()));
  ctx.set_output(0, part.Reshaped(layout.shape));
  return absl::OkStatus();
}

absl::Status Cut(KernelContext& ctx, const Layout& layout) {
  const Tensor& input = ctx.input(0);
  if (Deferred::Of(input) != nullptr) return CutDeferred(ctx, layout);
  if (layout.is_view) {
    ctx.set_output(0, input.View(layout.offset, layout.shape));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.Allocate(0, layout.shape));
  if (output->size() > 0) {
    CopyStrided(input, layout.offset, *output, 0, layout.axes);
  }
  return absl::OkStatus();
}

// Follows the known entries of a vector into its slice.
void CutInts(InferenceContext& c, const Intervals& intervals) {
  const PartialInts* ints = PartlyKnownInts(c, 0);
  if (ints == nullptr || intervals.size() != 1) return;
  PartialInts part;
  for (int64_t i = 0; i < intervals[0].size; ++i) {
    part.push_back((*ints)[intervals[0].begin + i * intervals[0].step]);
  }
  c.set_output_ints(0, std::move(part));
}

// Bit i of each says how to read entry i of `begin`, `end` and `strides`.
struct Masks {
  explicit Masks(const Node& node)
      : begin(node.attr("begin_mask").i()),
        end(node.attr("end_mask").i()),
        ellipsis(node.attr("ellipsis_mask").i()),
        new_axis(node.attr("new_axis_mask").i()),
        shrink(node.attr("shrink_axis_mask").i()) {}

  uint64_t begin, end, ellipsis, new_axis, shrink;
};

// Python's rules for `begin:end:step` on a dimension of known size.
Interval Resolve(std::optional<int64_t> begin, std::optional<int64_t> end,
                 int64_t step, int64_t size) {
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto place = [&](std::optional<int64_t> bound, int64_t otherwise) {
    if (!bound) return otherwise;
    return std::clamp(*bound < 0 ? *bound + size : *bound, low, high);
  };
  const int64_t first = place(begin, step > 0 ? low : high);
  const int64_t length = place(end, step > 0 ? high : low) - first;
  if (step > 0 ? length <= 0 : length >= 0) return {0, 0, step};
  return {first, (step > 0 ? length - 1 : length + 1) / step + 1, step};
}

struct SlicePlan {
  Intervals intervals;
  TensorShape shape;
};

// `begin` and `end` are null where they are not known. `input` has a rank.
absl::Status PlanSlice(const TensorShape& input, const Tensor* begin,
                       const Tensor* end, const Tensor& strides,
                       const Masks& masks, SlicePlan& plan) {
  const int64_t count = strides.size();
  if (strides.rank() != 1 || count >= 64 ||
      (begin != nullptr && begin->shape() != strides.shape()) ||
      (end != nullptr && end->shape() != strides.shape())) {
    return InvalidArgument(
        "'begin', 'end' and 'strides' must be short vectors of one length");
  }
  const uint64_t entries = (uint64_t{1} << count) - 1;
  const int indexed =
      std::popcount(entries & ~masks.ellipsis & ~masks.new_axis);
  if (std::popcount(masks.ellipsis) > 1) {
    return InvalidArgument("an index may have only one ellipsis");
  }
  if (indexed > input.rank()) {
    return InvalidArgument(indexed, " indices are too many for shape ", input);
  }
  const auto keep_until = [&](int axis) {
    while (plan.intervals.size() < axis) {
      plan.intervals.push_back({0, input.dim(plan.intervals.size())});
      plan.shape.AddDim(plan.intervals.back().size);
    }
  };
  for (int i = 0; i < count; ++i) {
    const int axis = plan.intervals.size();
    if (masks.ellipsis >> i & 1) {
      keep_until(axis + input.rank() - indexed);
      continue;
    }
    if (masks.new_axis >> i & 1) {
      plan.shape.AddDim(1);
      continue;
    }
    const int64_t size = input.dim(axis);
    const int64_t step = IndexAt(strides, i);
    if (step == 0) return InvalidArgument("a slice's step must not be 0");
    Interval& interval = plan.intervals.emplace_back();
    if (masks.shrink >> i & 1) {
      if (begin == nullptr || size == kUnknownDim) continue;
      const int64_t index = IndexAt(*begin, i);
      if (index < -size || index >= size) {
        return InvalidArgument("index ", index, " is out of bounds for axis ",
                               axis, " of shape ", input);
      }
      interval = {index < 0 ? index + size : index, 1};
      continue;
    }
    const bool from_start = masks.begin >> i & 1;
    const bool to_end = masks.end >> i & 1;
    if (size != kUnknownDim && ((from_start && to_end) || (begin && end))) {
      interval = Resolve(
          from_start ? std::nullopt : std::optional(IndexAt(*begin, i)),
          to_end ? std::nullopt : std::optional(IndexAt(*end, i)), step, size);
    }
    plan.shape.AddDim(interval.size);
  }
  keep_until(input.rank());
  if (plan.shape.rank() > kMaxRank) {
    return InvalidArgument("a tensor may have at most ", kMaxRank,
                           " dimensions, not ", plan.shape.rank());
  }
  return absl::OkStatus();
}

absl::Status StridedSliceShape(InferenceContext& c) {
  for (int i = 1; i <= 3; ++i) HR_RETURN_IF_ERROR(c.WithRank(i, 1).status());
  SlicePlan plan;
  if (c.input(0).has_rank() && c.input_constant(3) != nullptr) {
    HR_RETURN_IF_ERROR(PlanSlice(c.input(0), c.input_constant(1),
                                 c.input_constant(2), *c.input_constant(3),
                                 Masks(c.node()), plan));
  } else {
    plan.shape = TensorShape::Unknown();
  }
  SetOutputFrom(c, 0, 0, plan.shape);
  CutInts(c, plan.intervals);
  return absl::OkStatus();
}

absl::Status StridedSlice(KernelContext& ctx, const Masks& masks,
                          bool has_constant_index) {
  // Planning costs more than a view, and most inputs keep their shape.
  struct Last : KernelScratch {
    std::optional<TensorShape> input;
    Layout layout;
  };
  Last& last = ctx.scratch<Last>();
  const TensorShape& input = ctx.input(0).shape();
  if (last.input != input) {
    SlicePlan plan;
    HR_RETURN_IF_ERROR(PlanSlice(input, &ctx.input(1), &ctx.input(2),
                                 ctx.input(3), masks, plan));
    last.layout = LayOut(input, plan.intervals, std::move(plan.shape));
    if (has_constant_index) last.input = input;
  }
  return Cut(ctx, last.layout);
}

HR_REGISTER_OP(
    "StridedSlice(input: T, begin: Index, end: Index, strides: Index)"
    " -> (output: T)")
    .Attr("Index: index")
    .Attr("begin_mask: int = 0")
    .Attr("end_mask: int = 0")
    .Attr("ellipsis_mask: int = 0")
    .Attr("new_axis_mask: int = 0")
    .Attr("shrink_axis_mask: int = 0")
    .Shape(StridedSliceShape)
    .Batching(batching::StridedSlice)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      const bool is_constant = node.input(1).constant() &&
                               node.input(2).constant() &&
                               node.input(3).constant();
      return [masks = Masks(node), is_constant](KernelContext& ctx) {
        return StridedSlice(ctx, masks, is_constant);
      };
    });

[[maybe_unused]] const bool kStridedSliceCrops = RegisterDeferral(
    "StridedSlice", [](const Node& node) -> std::optional<DeferralRule> {
      const Tensor* steps = node.input(3).constant();
      if (steps == nullptr ||
          std::ranges::count(IndexVector(*steps), 1) != steps->size())
        return {};
      return DeferralRule{DeferralRule::Role::kCrops};
    });

absl::Status SliceShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape begins, c.WithRank(1, 1));
  HR_ASSIGN_OR_RETURN(const TensorShape lengths, c.WithRank(2, 1));
  const TensorShape& input = c.input(0);
  const TensorShape ranks = {input.rank()};
  if (!begins.IsCompatibleWith(lengths) || !begins.IsCompatibleWith(ranks) ||
      !lengths.IsCompatibleWith(ranks)) {
    return InvalidArgument("'begin' of shape ", begins, " and 'size' of shape ",
                           lengths, " do not go with an input of shape ",
                           input);
  }
  const std::optional<MaybeInts> sizes = IntsOf(c, 2);
  if (!sizes) {
    SetOutputFrom(c, 0, 0, TensorShape::UnknownOfRank(input.rank()));
    return absl::OkStatus();
  }
  const MaybeInts starts = IntsOf(c, 1).value_or(MaybeInts(sizes->size()));
  TensorShape shape;
  for (const std::optional<int64_t>& size : *sizes) {
    const int axis = shape.rank();
    const int64_t begin = starts[axis].value_or(0);
    const bool knows_rest = starts[axis] && input.dim(axis) != kUnknownDim;
    if (begin < 0 || size.value_or(0) < -1 ||
        (knows_rest &&
         std::max<int64_t>(size.value_or(0), 0) > input.dim(axis) - begin)) {
      return InvalidArgument("cannot take ", size.value_or(-1),
                             " elements from index ", begin, " of axis ", axis,
                             " of shape ", input);
    }
    shape.AddDim(size == -1 && knows_rest ? input.dim(axis) - begin
                                          : size.value_or(kUnknownDim));
  }
  SetOutputFrom(c, 0, 0, shape);
  if (shape.rank() == 1 && starts[0]) CutInts(c, {{*starts[0], shape.dim(0)}});
  return absl::OkStatus();
}

HR_REGISTER_OP("Slice(input: T, begin: Index, size: Index) -> (output: T)")
    .Attr("Index: index")
    .With(Crops)
    .Shape(SliceShape)
    .Batching(batching::Slice)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
      Intervals intervals;
      for (int64_t size : shapes[0].dims()) {
        intervals.push_back({IndexAt(ctx.input(1), intervals.size()), size});
      }
      return Cut(ctx,
                 LayOut(ctx.input(0).shape(), intervals, std::move(shapes[0])));
    });

}  // namespace
}  // namespace headrace
