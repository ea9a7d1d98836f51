// The ops that decode images. Data sets hold files with the wrong extension, so
// each op goes by a file's contents, and reads the formats that TensorFlow's
// op of the same name does. DecodeImage reads TIFF and PNM as well.
//
// TensorFlow ignores an attribute that it does not know. So those that it lacks
// belong to a twin of the op, which it refuses to load.

#include <algorithm>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/image/decode_util.h"

namespace headrace::image::decoding {
namespace {

absl::Status Decode(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_ASSIGN_OR_RETURN(Format format, AcceptedFormat(file, request.formats));
  return DecodeToOutput(ctx, file, format, request);
}

absl::Status DecodeAndCrop(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  const Tensor& crop = ctx.input(1);
  if (crop.rank() != 1 || crop.size() != 4) return ctx.InferShapes().status();
  HR_RETURN_IF_ERROR(AcceptedFormat(file, SetOf(Format::kJpeg)).status());
  HR_ASSIGN_OR_RETURN(const OpenJpeg jpeg, OpenJpeg::Open(ctx, file, request));
  const Layout layout = jpeg.layout();
  const auto values = crop.flat<int32_t>();
  const Window window = {values[0], values[1], values[2], values[3]};
  if (window.top < 0 || window.left < 0 || window.height <= 0 ||
      window.width <= 0 || window.top + window.height > layout.height ||
      window.left + window.width > layout.width) {
    return InvalidArgument("crop_window ", SummarizeValues(crop),
                           " (y, x, height, width) is empty or outside the "
                           "image of height ",
                           layout.height, " and width ", layout.width);
  }
  return jpeg.ReadToOutput(ctx, jpeg.Stored(window));
}

absl::Status StillShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, FrameShape(c));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status AnimationShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, FrameShape(c));
  shape.InsertDim(0, kUnknownDim);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status CropShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, FrameShape(c));
  if (!c.input(1).IsCompatibleWith({4})) {
    return InvalidArgument("crop_window must have shape [4], not ", c.input(1));
  }
  if (const Tensor* window = c.input_constant(1)) {
    for (int axis : {0, 1}) {
      shape.set_dim(axis, std::max(IndexAt(*window, 2 + axis), kUnknownDim));
    }
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

void JpegOp(OpBuilder& op) {
  op.With(JpegAttrs).Shape(StillShape).Factory(Decoding(Decode));
}
HR_REGISTER_OP("DecodeJpeg(contents: string) -> (image: uint8)").With(JpegOp);
HR_REGISTER_OP("_DecodeJpeg(contents: string) -> (image: uint8)")
    .With(JpegOp)
    .With(OrientationAttr);

void CropOp(OpBuilder& op) {
  op.With(JpegAttrs).Shape(CropShape).Factory(Decoding(DecodeAndCrop));
}
HR_REGISTER_OP(
    "DecodeAndCropJpeg(contents: string, crop_window: int32) -> (image: uint8)")
    .With(CropOp);
// The window is one of the upright image.
HR_REGISTER_OP(
    "_DecodeAndCropJpeg(contents: string, crop_window: int32) -> "
    "(image: uint8)")
    .With(CropOp)
    .With(OrientationAttr);

void PngOp(OpBuilder& op) {
  op.Traits(kWorthCaching)
      .Attr("channels: int = 0")
      .Attr("dtype: {uint8, uint16} = uint8")
      .Shape(StillShape)
      .Factory(Decoding(Decode));
}
HR_REGISTER_OP("DecodePng(contents: string) -> (image: dtype)").With(PngOp);
HR_REGISTER_OP("_DecodePng(contents: string) -> (image: dtype)")
    .With(PngOp)
    .With(OrientationAttr)
    .With(PaletteAttr);

HR_REGISTER_OP("DecodeGif(contents: string) -> (image: uint8)")
    .Traits(kWorthCaching)
    .Shape(AnimationShape)
    .Factory(Decoding(Decode,
                      {.frames = Frames::kAll, .options = {.channels = 3}}));

HR_REGISTER_OP("DecodeBmp(contents: string) -> (image: uint8)")
    .Attr("channels: int = 0")
    .Shape(StillShape)
    .Factory(Decoding(Decode, {.formats = SetOf(Format::kBmp, Format::kWebp)}));

void WebpOp(OpBuilder& op) {
  op.Traits(kWorthCaching)
      .Attr("channels: int = 0")
      .Attr("dtype: {uint8} = uint8")
      .Shape(AnimationShape)
      .Factory(Decoding(Decode, {.frames = Frames::kAll}));
}
HR_REGISTER_OP("DecodeWebP(contents: string) -> (image: dtype)").With(WebpOp);
HR_REGISTER_OP("_DecodeWebP(contents: string) -> (image: dtype)")
    .With(WebpOp)
    .With(OrientationAttr);

void ImageOp(OpBuilder& op) {
  op.Traits(kWorthCaching)
      .Attr("channels: int = 0")
      .Attr("dtype: {uint8, uint16, float32} = uint8")
      .Attr("expand_animations: bool = true")
      .Shape([](InferenceContext& c) {
        return c.attr("expand_animations").b() ? FrameShape(c).status()
                                               : StillShape(c);
      })
      .Factory(Decoding(Decode, {.formats = ~FormatSet{0}}));
}
HR_REGISTER_OP("DecodeImage(contents: string) -> (image: dtype)").With(ImageOp);
HR_REGISTER_OP("_DecodeImage(contents: string) -> (image: dtype)")
    .With(ImageOp)
    .With(OrientationAttr)
    .With(PaletteAttr);

}  // namespace
}  // namespace headrace::image::decoding
