// Ops that read a shape, or give the same elements another one.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/shape_util.h"

namespace headrace {
namespace {

std::optional<int64_t> IfKnown(int64_t size) {
  return size < 0 ? std::nullopt : std::optional(size);
}

absl::Status ShapesShape(InferenceContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    c.set_output(i, {c.input(i).rank()});
    PartialInts sizes;
    for (int64_t size : c.input(i).dims()) sizes.push_back(IfKnown(size));
    c.set_output_ints(i, std::move(sizes));
  }
  return absl::OkStatus();
}

absl::Status Shapes(KernelContext& ctx) {
  const DataType dtype = ctx.node().output(0).spec.dtype;
  for (int i = 0; i < ctx.num_inputs(); ++i) {
    const TensorShape& shape = ctx.input(i).shape();
    HR_ASSIGN_OR_RETURN(ctx.output(i),
                        IndexTensor(dtype, {shape.rank()}, shape.dims()));
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("Shape(input: T) -> (output: out_type)")
    .Attr("out_type: index = int32")
    .Traits(kInfallible)
    .Shape(ShapesShape)
    .Batching(batching::Measure)
    .Compute(Shapes);

HR_REGISTER_OP("ShapeN(input: N*T) -> (output: N*out_type)")
    .Attr("out_type: index = int32")
    .Traits(kInfallible)
    .Shape(ShapesShape)
    .Compute(Shapes);

HR_REGISTER_OP("Size(input: T) -> (output: out_type)")
    .Attr("out_type: index = int32")
    .Traits(kInfallible)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {});
      c.set_output_ints(0, {IfKnown(c.input(0).num_elements())});
      return absl::OkStatus();
    })
    .Batching(batching::Measure)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(ctx.output(0),
                          IndexTensor(ctx.node().output(0).spec.dtype, {},
                                      {ctx.input(0).size()}));
      return absl::OkStatus();
    });

HR_REGISTER_OP("Rank(input: T) -> (output: int32)")
    .Traits(kInfallible)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {});
      c.set_output_ints(0, {IfKnown(c.input(0).rank())});
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) {
      ctx.output(0).SetScalar<int32_t>(ctx.input(0).rank());
      return absl::OkStatus();
    });

absl::Status SetReshaped(InferenceContext& c, TensorShape shape) {
  if (shape.rank() > kMaxRank) {
    return InvalidArgument("a tensor may have at most ", kMaxRank,
                           " dimensions, not ", shape.rank());
  }
  SetOutputFrom(c, 0, 0, std::move(shape));
  if (const PartialInts* ints = PartlyKnownInts(c, 0)) {
    c.set_output_ints(0, *ints);
  }
  return absl::OkStatus();
}

// For an op whose shape function ends in SetReshaped.
absl::StatusOr<Kernel> ViewKernel(const Node& node) {
  const TensorShape& known = node.output(0).spec.shape;
  // A static result may rest on sizes that only a run can confirm.
  const bool is_settled =
      known.num_elements() >= 0 && node.input(0).shape().num_elements() >= 0 &&
      std::ranges::all_of(node.inputs().subspan(1), &Output::constant);
  if (is_settled) {
    return [known](KernelContext& ctx) {
      ctx.set_output(0, ctx.input(0).Reshaped(known));
      return absl::OkStatus();
    };
  }
  return [](KernelContext& ctx) -> absl::Status {
    HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
    ctx.set_output(0, ctx.input(0).Reshaped(std::move(shapes[0])));
    return absl::OkStatus();
  };
}

// -1 if a size is unknown, or on overflow.
int64_t ProductOfNonZero(const TensorShape& shape) {
  int64_t product = 1;
  for (int64_t size : shape.dims()) {
    if (size != 0) product = MultiplyDims(product, size);
  }
  return product;
}

absl::Status CannotReshape(const TensorShape& input, const MaybeInts& sizes) {
  const auto format = [](std::string* out, std::optional<int64_t> size) {
    absl::StrAppend(out, size ? absl::StrCat(*size) : "?");
  };
  return InvalidArgument("cannot reshape a tensor of shape ", input, " to [",
                         absl::StrJoin(sizes, ",", format), "]");
}

absl::Status ReshapeShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtMost(1, 1).status());
  const TensorShape& input = c.input(0);
  const std::optional<MaybeInts> sizes = IntsOf(c, 1);
  if (!sizes) return SetReshaped(c, TensorShape::Unknown());
  if (std::ranges::count(*sizes, std::optional<int64_t>(-1)) > 1) {
    return Annotate(CannotReshape(input, *sizes), "",
                    ": only one size may be -1");
  }
  TensorShape shape;
  int open_axis = 0;
  int num_open = 0;
  for (const std::optional<int64_t>& size : *sizes) {
    if (size.value_or(0) < -1) return CannotReshape(input, *sizes);
    if (size.value_or(-1) == -1) {
      open_axis = shape.rank();
      ++num_open;
    }
    shape.AddDim(size.value_or(kUnknownDim));
  }
  if (!input.is_fully_defined() || num_open > 1) return SetReshaped(c, shape);
  if (num_open == 1) {
    TensorShape rest = shape;
    rest.RemoveDim(open_axis);
    const int64_t count = rest.num_elements();
    if (count < 0) return CannotReshape(input, *sizes);
    if (count > 0) {
      shape.set_dim(open_axis, input.num_elements() / count);
    } else if ((*sizes)[open_axis]) {
      // Any size would do for an empty result. This is TensorFlow's choice.
      shape.set_dim(open_axis,
                    ProductOfNonZero(input) / ProductOfNonZero(rest));
    } else {
      return SetReshaped(c, shape);
    }
  }
  if (shape.num_elements() != input.num_elements()) {
    return CannotReshape(input, *sizes);
  }
  return SetReshaped(c, std::move(shape));
}

HR_REGISTER_OP("Reshape(tensor: T, shape: Tshape) -> (output: T)")
    .Attr("Tshape: index = int32")
    .Traits(kKeepsElements)
    .Shape(ReshapeShape)
    .Batching(batching::Relabel)
    .Factory(ViewKernel);

absl::Status ExpandDimsShape(InferenceContext& c) {
  TensorShape shape = c.input(0);
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis,
                      AxisInput(c, 1, AddDims(shape.rank(), 1)));
  if (!axis) return SetReshaped(c, TensorShape::Unknown());
  shape.InsertDim(*axis, 1);
  return SetReshaped(c, std::move(shape));
}

HR_REGISTER_OP("ExpandDims(input: T, dim: Tdim) -> (output: T)")
    .Attr("Tdim: index = int32")
    .Traits(kKeepsElements)
    .Shape(ExpandDimsShape)
    .Batching(batching::Relabel)
    .Factory(ViewKernel);

absl::Status SqueezeShape(InferenceContext& c) {
  const TensorShape& input = c.input(0);
  const absl::Span<const AttrValue> axes = c.attr("squeeze_dims").list();
  if (axes.empty() ? !input.is_fully_defined() : !input.has_rank()) {
    return SetReshaped(c, TensorShape::Unknown());
  }
  uint64_t chosen = 0;
  for (const AttrValue& given : axes) {
    HR_ASSIGN_OR_RETURN(const int axis, CanonicalAxis(given.i(), input.rank()));
    if (input.dim(axis) != 1 && input.dim(axis) != kUnknownDim) {
      return InvalidArgument("cannot squeeze axis ", axis, " of shape ", input,
                             ": its size must be 1");
    }
    chosen |= uint64_t{1} << axis;
  }
  TensorShape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool goes = axes.empty() ? input.dim(axis) == 1 : chosen >> axis & 1;
    if (!goes) shape.AddDim(input.dim(axis));
  }
  return SetReshaped(c, std::move(shape));
}

HR_REGISTER_OP("Squeeze(input: T) -> (output: T)")
    .Attr("squeeze_dims: list(int) = []")
    .Traits(kKeepsElements)
    .Shape(SqueezeShape)
    .Batching(batching::Relabel)
    .Factory(ViewKernel);

absl::Status BitcastShape(InferenceContext& c) {
  const DataType dtype = c.attr("type").type();
  const int64_t from = DataTypeSize(c.input_dtype(0));
  const int64_t to = DataTypeSize(dtype);
  TensorShape shape = c.input(0);
  if (from > to) shape.AddDim(from / to);
  if (from < to) {
    if (shape.is_scalar() ||
        (shape.dim(-1) != kUnknownDim && shape.dim(-1) != to / from)) {
      return InvalidArgument("to turn ", c.input_dtype(0), " into ", dtype,
                             " the last size must be ", to / from,
                             ", but the shape is ", shape);
    }
    shape.RemoveDim(-1);
  }
  if (shape.rank() > kMaxRank ||
      (shape.is_fully_defined() && shape.num_elements() < 0)) {
    return InvalidArgument("shape ", shape, " is too large");
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// A bool must be 0 or 1, so other bytes cannot simply be viewed as bools.
absl::Status Bitcast(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  const DataType dtype = ctx.node().output(0).spec.dtype;
  if (dtype != DataType::kBool) {
    ctx.set_output(0, ctx.input(0).Reinterpreted(dtype, std::move(shapes[0])));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(absl::Span<bool> out, ctx.Allocate<bool>(0, shapes[0]));
  std::copy_n(ctx.input(0).data(), out.size(), out.begin());
  return absl::OkStatus();
}

HR_REGISTER_OP("Bitcast(input: T) -> (output: type)")
    .Attr("T: plain")
    .Attr("type: plain")
    .Shape(BitcastShape)
    .Batching(batching::AllStacked)
    .Compute(Bitcast);

absl::Status BroadcastArgs(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  HR_ASSIGN_OR_RETURN(const TensorShape shape,
                      BroadcastShapes(TensorShape(IndexVector(ctx.input(0))),
                                      TensorShape(IndexVector(ctx.input(1)))));
  HR_ASSIGN_OR_RETURN(ctx.output(0), IndexTensor(ctx.input(0).dtype(),
                                                 {shape.rank()}, shape.dims()));
  return absl::OkStatus();
}

HR_REGISTER_OP("BroadcastArgs(s0: T, s1: T) -> (r0: T)")
    .Attr("T: index = int32")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape a, c.input_as_shape(0));
      HR_ASSIGN_OR_RETURN(const TensorShape b, c.input_as_shape(1));
      const bool known = a.has_rank() && b.has_rank();
      c.set_output(0, {known ? std::max(a.rank(), b.rank()) : kUnknownDim});
      return absl::OkStatus();
    })
    .Compute(BroadcastArgs);

}  // namespace
}  // namespace headrace
