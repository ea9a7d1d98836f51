// The ops that encode images.

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/image/encoders.h"

namespace headrace::image {
namespace {

absl::Status CheckRange(std::string_view name, int64_t value, int64_t low,
                        int64_t high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return InvalidArgument(name, " must be in [", low, ", ", high, "], not ",
                         value);
}

// Of the images along the last three axes.
absl::StatusOr<Layout> LayoutOf(const Tensor& images) {
  const Layout layout = {.height = images.dim(-3),
                         .width = images.dim(-2),
                         .channels = images.dim(-1)};
  if (layout.height == 0 || layout.width == 0) {
    return InvalidArgument("cannot encode an empty image of shape ",
                           images.shape());
  }
  return layout;
}

// `format` may be empty, for whichever suits the image.
absl::Status WriteJpeg(KernelContext& ctx, const JpegSettings& settings,
                       std::string_view format) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  HR_ASSIGN_OR_RETURN(const Layout layout, LayoutOf(ctx.input(0)));
  if (layout.channels != 1 && layout.channels != 3) {
    return InvalidArgument("a JPEG image has 1 or 3 channels, not ",
                           layout.channels);
  }
  if (!format.empty() && (format == "rgb") != (layout.channels == 3)) {
    return InvalidArgument("format \"", format, "\" does not suit shape ",
                           ctx.input(0).shape());
  }
  HR_ASSIGN_OR_RETURN(
      const std::string file,
      EncodeJpeg(ctx.input(0).flat<uint8_t>().data(), layout, settings));
  ctx.set_output(0, Tensor::Scalar(file));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeEncodeJpeg(const Node& node) {
  HR_RETURN_IF_ERROR(CheckRange("quality", node.attr("quality").i(), 0, 100));
  for (std::string_view name : {"x_density", "y_density"}) {
    HR_RETURN_IF_ERROR(CheckRange(name, node.attr(name).i(), 0,
                                  std::numeric_limits<uint16_t>::max()));
  }
  JpegSettings settings = {
      .quality = static_cast<int>(node.attr("quality").i()),
      .progressive = node.attr("progressive").b(),
      .optimize_size = node.attr("optimize_size").b(),
      .chroma_downsampling = node.attr("chroma_downsampling").b(),
      .density_in_cm = node.attr("density_unit").s() == "cm",
      .x_density = static_cast<uint16_t>(node.attr("x_density").i()),
      .y_density = static_cast<uint16_t>(node.attr("y_density").i()),
      .xmp_metadata = node.attr("xmp_metadata").s()};
  return [settings = std::move(settings), format = node.attr("format").s()](
             KernelContext& ctx) { return WriteJpeg(ctx, settings, format); };
}

absl::Status EncodeJpegVariableQuality(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const int32_t quality, ctx.ScalarInput<int32_t>(1));
  HR_RETURN_IF_ERROR(CheckRange("quality", quality, 0, 100));
  return WriteJpeg(ctx, {.quality = quality}, "");
}

absl::Status JpegShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 3).status());
  return ScalarShape(c);
}

HR_REGISTER_OP("EncodeJpeg(image: uint8) -> (contents: string)")
    .Attr("format: {'', 'grayscale', 'rgb'} = ''")
    .Attr("quality: int = 95")
    .Attr("progressive: bool = false")
    .Attr("optimize_size: bool = false")
    .Attr("chroma_downsampling: bool = true")
    .Attr("density_unit: {'in', 'cm'} = 'in'")
    .Attr("x_density: int = 300")
    .Attr("y_density: int = 300")
    .Attr("xmp_metadata: string = ''")
    .Shape(JpegShape)
    .Factory(MakeEncodeJpeg);

HR_REGISTER_OP(
    "EncodeJpegVariableQuality(images: uint8, quality: int32) -> "
    "(contents: string)")
    .Shape(JpegShape)
    .Compute(EncodeJpegVariableQuality);

absl::Status WritePngs(KernelContext& ctx) {
  const int64_t compression = ctx.attr("compression").i();
  HR_RETURN_IF_ERROR(CheckRange("compression", compression, -1, 9));
  HR_ASSIGN_OR_RETURN(Tensor * files, ctx.AllocateInferred());
  const Tensor& images = ctx.input(0);
  HR_ASSIGN_OR_RETURN(const Layout layout, LayoutOf(images));
  HR_RETURN_IF_ERROR(CheckRange("a PNG's channels", layout.channels, 1, 4));
  const auto* pixels = reinterpret_cast<const uint8_t*>(images.data());
  for (String& out : files->mutable_flat<String>()) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    HR_ASSIGN_OR_RETURN(
        const std::string file,
        EncodePng(pixels, layout, images.dtype() == DataType::kUint16,
                  static_cast<int>(compression)));
    out = String(file);
    pixels += images.byte_size() / files->size();
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("EncodePng(image: T) -> (contents: string)")
    .Attr("compression: int = -1")
    .Attr("T: {uint8, uint16} = uint8")
    .Shape([](InferenceContext& c) {
      HR_ASSIGN_OR_RETURN(const TensorShape images, c.WithRankAtLeast(0, 3));
      if (images.has_rank()) {
        c.set_output(0, images.Subshape(0, images.rank() - 3));
      }
      return absl::OkStatus();
    })
    .Compute(WritePngs);

}  // namespace
}  // namespace headrace::image
