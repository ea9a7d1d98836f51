// Colour spaces, and adjustments of hue, saturation and contrast.

#include <algorithm>
#include <cmath>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/image/colour.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::image {
namespace {

// Calls `compute(in, out)` with a span of input 0 and a pointer to the output,
// both of floats or both of doubles, and perhaps the same memory.
template <typename Compute>
absl::Status ComputeInFloats(KernelContext& ctx, const Compute& compute) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInPlace(std::move(shapes[0])));
  const DataType dtype = math::ComputeDataType(out->dtype());
  HR_ASSIGN_OR_RETURN(const Tensor in, math::Cast(ctx.input(0), dtype));
  return math::ComputeAs(dtype, *out, [&](Tensor& result) {
    if (dtype == DataType::kFloat32) {
      compute(in.flat<float>(), result.mutable_flat<float>().data());
    } else {
      compute(in.flat<double>(), result.mutable_flat<double>().data());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<TensorShape> ColourImages(const InferenceContext& c,
                                         int min_rank) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(0, min_rank));
  if (shape.dim(-1) != 3 && shape.dim(-1) != kUnknownDim) {
    return InvalidArgument("the images must have 3 channels, but have shape ",
                           shape);
  }
  return shape;
}

// An adjustment has a second input, and takes no less than a whole image.
absl::Status MappedShape(InferenceContext& c) {
  const bool adjusts = c.num_inputs() == 2;
  if (adjusts) HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  HR_ASSIGN_OR_RETURN(TensorShape shape, ColourImages(c, adjusts ? 3 : 1));
  if (!adjusts) shape.set_dim(shape.rank() - 1, 3);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <ColourMap kMap>
absl::Status MapKernel(KernelContext& ctx) {
  float amount = 0;
  if (ctx.num_inputs() == 2) {
    HR_ASSIGN_OR_RETURN(amount, ctx.ScalarInput<float>(1));
    if (!std::isfinite(amount)) {
      return InvalidArgument("the adjustment must be finite, not ", amount);
    }
  }
  return ComputeInFloats(ctx, [&]<typename T>(absl::Span<const T> in, T* out) {
    MapColours(kMap, T{amount}, in, out);
  });
}

template <ColourMap kMap>
void Mapping(OpBuilder& op) {
  op.Attr("T: floating = float32").Shape(MappedShape).Compute(MapKernel<kMap>);
}

HR_REGISTER_OP("RGBToHSV(images: T) -> (output: T)")
    .With(Mapping<ColourMap::kRgbToHsv>);
HR_REGISTER_OP("HSVToRGB(images: T) -> (output: T)")
    .With(Mapping<ColourMap::kHsvToRgb>);
HR_REGISTER_OP("AdjustHue(images: T, delta: float32) -> (output: T)")
    .With(Mapping<ColourMap::kTurnHue>);
HR_REGISTER_OP("AdjustSaturation(images: T, scale: float32) -> (output: T)")
    .With(Mapping<ColourMap::kScaleSaturation>);

absl::Status MixedShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, ColourImages(c, 1));
  HR_ASSIGN_OR_RETURN(const TensorShape matrix, c.WithRank(1, 2));
  if (!matrix.IsCompatibleWith({3, 1}) && !matrix.IsCompatibleWith({3, 3})) {
    return InvalidArgument("matrix must have shape [3,1] or [3,3], not ",
                           matrix);
  }
  shape.set_dim(shape.rank() - 1, matrix.dim(1));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status MixKernel(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(
      const Tensor matrix,
      math::Cast(ctx.input(1), math::ComputeDataType(ctx.input(1).dtype())));
  return ComputeInFloats(ctx, [&]<typename T>(absl::Span<const T> in, T* out) {
    MixChannels(matrix.flat<T>(), in, out);
  });
}

// A product along the last axis, which is too short for a general one to pay.
HR_REGISTER_OP("_MixChannels(images: T, matrix: T) -> (output: T)")
    .Attr("T: floating")
    .Shape(MixedShape)
    .Compute(MixKernel);

absl::Status AdjustContrast(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const float factor, ctx.ScalarInput<float>(1));
  const TensorShape shape = ctx.input(0).shape();
  return ComputeInFloats(ctx, [&]<typename T>(absl::Span<const T> in, T* out) {
    const size_t samples = shape.dim(-3) * shape.dim(-2) * shape.dim(-1);
    for (size_t i = 0; i < in.size(); i += samples) {
      StretchContrast(in.subspan(i, samples), shape.dim(-1), T{factor},
                      out + i);
    }
  });
}

HR_REGISTER_OP(
    "AdjustContrastv2(images: T, contrast_factor: float32) -> (output: T)")
    .Attr("T: floating = float32")
    .Shape([](InferenceContext& c) {
      HR_RETURN_IF_ERROR(c.WithRankAtLeast(0, 3).status());
      HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
      return UnchangedShape(c);
    })
    .Compute(AdjustContrast);

}  // namespace
}  // namespace headrace::image
