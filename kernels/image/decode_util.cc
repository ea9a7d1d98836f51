#include "headrace/kernels/image/decode_util.h"

#include <utility>

namespace headrace::image::decoding {
namespace {

// `request` with whichever decoding attributes the node's op has.
absl::StatusOr<Request> ParseRequest(const Node& node, Request request) {
  const AttrMap& attrs = node.attrs();
  JpegOptions& options = request.options;
  if (const AttrValue* channels = attrs.Find("channels")) {
    if (channels->i() < 0 || channels->i() == 2 || channels->i() > 4) {
      return InvalidArgument("channels must be 0, 1, 3 or 4, not ",
                             channels->i());
    }
    options.channels = static_cast<int>(channels->i());
  }
  if (const AttrValue* dtype = attrs.Find("dtype")) {
    request.dtype = dtype->type();
  }
  if (const AttrValue* expand = attrs.Find("expand_animations")) {
    request.frames = expand->b() ? Frames::kIfAnimated : Frames::kFirst;
  }
  if (const AttrValue* ratio = attrs.Find("ratio")) {
    const int64_t value = ratio->i();
    if (value != 1 && value != 2 && value != 4 && value != 8) {
      return InvalidArgument("ratio must be 1, 2, 4 or 8, not ", value);
    }
    options.ratio = static_cast<int>(value);
    options.fancy_upscaling = node.attr("fancy_upscaling").b();
    options.accurate_dct = node.attr("dct_method").s() == "INTEGER_ACCURATE";
    options.recover_truncated = node.attr("try_recover_truncated").b();
    options.acceptable_fraction = node.attr("acceptable_fraction").f();
  }
  return request;
}

}  // namespace

absl::StatusOr<std::string_view> Contents(const KernelContext& ctx) {
  if (ctx.input(0).rank() != 0) {
    return InvalidArgument("contents must be a scalar, but has shape ",
                           ctx.input(0).shape());
  }
  return ctx.input(0).scalar<String>().view();
}

absl::StatusOr<Format> AcceptedFormat(std::string_view file,
                                      FormatSet formats) {
  HR_ASSIGN_OR_RETURN(const Format format, DetectFormat(file));
  if ((SetOf(format) & formats) == 0) {
    return InvalidArgument("this op does not read ", FormatName(format),
                           " images; decode_image reads every format");
  }
  return format;
}

absl::StatusOr<TensorShape> ShapeOf(const Layout& layout, Frames frames) {
  if (frames == Frames::kAll ||
      (frames == Frames::kIfAnimated && layout.animation)) {
    return TensorShape{layout.frames, layout.height, layout.width,
                       layout.channels};
  }
  if (layout.frames != 1) {
    return InvalidArgument("the image has ", layout.frames,
                           " frames; use decode_gif or decode_image");
  }
  return TensorShape{layout.height, layout.width, layout.channels};
}

uint8_t* BytesOf(Tensor& tensor) {
  return reinterpret_cast<uint8_t*>(tensor.mutable_data());
}

absl::Status DecodeFile(KernelContext& ctx, std::string_view file,
                        Format format, const Request& request,
                        PixelAllocator allocate) {
  const int channels = request.options.channels;
  const bool first_only = request.frames == Frames::kFirst;
  switch (format) {
    case Format::kPng:
      return DecodePng(file, channels, request.dtype != DataType::kUint8,
                       allocate);
    case Format::kGif:
      return DecodeGif(file, channels, first_only, allocate);
    case Format::kBmp:
      return DecodeBmp(file, channels, allocate);
    case Format::kWebp:
      return DecodeWebp(file, channels, first_only, allocate);
    case Format::kJpeg:
      break;
  }
  JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
  HR_ASSIGN_OR_RETURN(const Layout layout, decoder.Open(file, request.options));
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));
  return decoder.Read({0, 0, layout.height, layout.width}, /*to_the_end=*/true,
                      out);
}

absl::StatusOr<Tensor> DecodeToTensor(KernelContext& ctx, std::string_view file,
                                      Format format, const Request& request,
                                      DataType dtype) {
  Tensor image;
  HR_RETURN_IF_ERROR(DecodeFile(
      ctx, file, format, request,
      [&](const Layout& layout) -> absl::StatusOr<uint8_t*> {
        HR_ASSIGN_OR_RETURN(TensorShape shape, ShapeOf(layout, request.frames));
        HR_RETURN_IF_ERROR(image.Reallocate(dtype, std::move(shape)));
        return BytesOf(image);
      }));
  return image;
}

KernelFactory Decoding(absl::Status (*run)(KernelContext&, const Request&),
                       Request base) {
  return [run, base](const Node& node) -> absl::StatusOr<Kernel> {
    HR_ASSIGN_OR_RETURN(const Request request, ParseRequest(node, base));
    return [run, request](KernelContext& ctx) { return run(ctx, request); };
  };
}

absl::StatusOr<TensorShape> FrameShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 0).status());
  const AttrValue* attr = c.node().attrs().Find("channels");
  const int64_t channels = attr == nullptr ? 3 : attr->i();
  if (channels < 0) {
    return InvalidArgument("channels must be 0, 1, 3 or 4, not ", channels);
  }
  return TensorShape{kUnknownDim, kUnknownDim,
                     channels == 0 ? kUnknownDim : channels};
}

void JpegAttrs(OpBuilder& op) {
  op.Attr("channels: int = 0")
      .Attr("ratio: int = 1")
      .Attr("fancy_upscaling: bool = true")
      .Attr("try_recover_truncated: bool = false")
      .Attr("acceptable_fraction: float = 1")
      .Attr("dct_method: {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'} = ''");
}

}  // namespace headrace::image::decoding
