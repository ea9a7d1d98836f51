// The ops that decode images. Data sets hold files with the wrong extension, so
// each op goes by a file's contents, and reads the formats that TensorFlow's
// op of the same name does.

#include <algorithm>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/image/decode_util.h"

namespace headrace::image::decoding {
namespace {

template <typename From, typename To>
void Scale(const Tensor& from, To factor, Tensor& to) {
  std::ranges::transform(from.flat<From>(), to.mutable_flat<To>().begin(),
                         [factor](From x) -> To { return x * factor; });
}

absl::Status Decode(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_ASSIGN_OR_RETURN(Format format, AcceptedFormat(file, request.formats));
  const bool wide = format == Format::kPng && request.dtype != DataType::kUint8;
  const DataType decoded = wide ? DataType::kUint16 : DataType::kUint8;
  if (decoded == request.dtype) {
    return DecodeFile(
        ctx, file, format, request,
        [&](const Layout& layout) -> absl::StatusOr<uint8_t*> {
          HR_ASSIGN_OR_RETURN(auto shape, ShapeOf(layout, request.frames));
          HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, std::move(shape)));
          return BytesOf(*out);
        });
  }
  HR_ASSIGN_OR_RETURN(const Tensor image,
                      DecodeToTensor(ctx, file, format, request, decoded));
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, image.shape()));
  if (wide) {
    Scale<uint16_t, float>(image, 1.0f / 65535, *out);
  } else if (request.dtype == DataType::kUint16) {
    Scale<uint8_t, uint16_t>(image, 256, *out);
  } else {
    Scale<uint8_t, float>(image, 1.0f / 255, *out);
  }
  return absl::OkStatus();
}

absl::Status DecodeAndCrop(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  const Tensor& crop = ctx.input(1);
  if (crop.rank() != 1 || crop.size() != 4) return ctx.InferShapes().status();
  HR_RETURN_IF_ERROR(AcceptedFormat(file, SetOf(Format::kJpeg)).status());
  JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
  HR_ASSIGN_OR_RETURN(const Layout layout, decoder.Open(file, request.options));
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
  HR_ASSIGN_OR_RETURN(
      Tensor * out,
      ctx.Allocate(0, {window.height, window.width, layout.channels}));
  return decoder.Read(window, /*to_the_end=*/false, BytesOf(*out));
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

HR_REGISTER_OP("DecodeJpeg(contents: string) -> (image: uint8)")
    .With(JpegAttrs)
    .Shape(StillShape)
    .Factory(Decoding(Decode));

HR_REGISTER_OP(
    "DecodeAndCropJpeg(contents: string, crop_window: int32) -> (image: uint8)")
    .With(JpegAttrs)
    .Shape(CropShape)
    .Factory(Decoding(DecodeAndCrop));

HR_REGISTER_OP("DecodePng(contents: string) -> (image: dtype)")
    .Attr("channels: int = 0")
    .Attr("dtype: {uint8, uint16} = uint8")
    .Shape(StillShape)
    .Factory(Decoding(Decode));

HR_REGISTER_OP("DecodeGif(contents: string) -> (image: uint8)")
    .Shape(AnimationShape)
    .Factory(Decoding(Decode,
                      {.frames = Frames::kAll, .options = {.channels = 3}}));

HR_REGISTER_OP("DecodeBmp(contents: string) -> (image: uint8)")
    .Attr("channels: int = 0")
    .Shape(StillShape)
    .Factory(Decoding(Decode, {.formats = SetOf(Format::kBmp, Format::kWebp)}));

HR_REGISTER_OP("DecodeWebP(contents: string) -> (image: dtype)")
    .Attr("channels: int = 0")
    .Attr("dtype: {uint8} = uint8")
    .Shape(AnimationShape)
    .Factory(Decoding(Decode, {.frames = Frames::kAll}));

HR_REGISTER_OP("DecodeImage(contents: string) -> (image: dtype)")
    .Attr("channels: int = 0")
    .Attr("dtype: {uint8, uint16, float32} = uint8")
    .Attr("expand_animations: bool = true")
    .Shape([](InferenceContext& c) {
      return c.attr("expand_animations").b() ? FrameShape(c).status()
                                             : StillShape(c);
    })
    .Factory(Decoding(Decode, {.formats = ~FormatSet{0}}));

}  // namespace
}  // namespace headrace::image::decoding
