#include "headrace/kernels/image/decode_util.h"

#include <utility>

#include "headrace/kernels/image/exif.h"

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
  if (const AttrValue* apply = attrs.Find("apply_exif_orientation")) {
    request.apply_exif_orientation = apply->b();
  }
  if (const AttrValue* indices = attrs.Find("palette_indices")) {
    request.palette_indices = indices->b();
  }
  return request;
}

Target TargetOf(std::string_view file, Format format, const Request& request) {
  return {.dtype = request.dtype,
          .channels = request.options.channels,
          .orientation = request.apply_exif_orientation
                             ? ExifOrientation(file, format)
                             : Orientation()};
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

// The limits hold for the channels that are added after decoding, too.
absl::Status CheckWidened(Layout layout, const Target& target,
                          size_t file_size) {
  if (target.channels <= layout.channels) return absl::OkStatus();
  layout.channels = target.channels;
  return CheckLayout(layout, file_size);
}

absl::Status RunDecoder(KernelContext& ctx, std::string_view file,
                        Format format, const Request& request,
                        PixelAllocator allocate) {
  const Wanted wanted = {.channels = request.options.channels,
                         .wide = request.dtype != DataType::kUint8,
                         .first_frame_only = request.frames == Frames::kFirst,
                         .palette_indices = request.palette_indices};
  if (wanted.palette_indices &&
      (SetOf(format) & SetOf(Format::kPng, Format::kBmp, Format::kTiff)) == 0) {
    return NoPalette(format);
  }
  switch (format) {
    case Format::kPng:
      return DecodePng(file, wanted, allocate);
    case Format::kGif:
      return DecodeGif(file, wanted, allocate);
    case Format::kBmp:
      return DecodeBmp(file, wanted, allocate);
    case Format::kWebp:
      return DecodeWebp(file, wanted, allocate);
    case Format::kTiff:
      return DecodeTiff(file, wanted, allocate);
    case Format::kPnm:
      return DecodePnm(file, allocate);
    case Format::kJpeg:
      break;
  }
  JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
  HR_ASSIGN_OR_RETURN(const Layout layout, decoder.Open(file, request.options));
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));
  return decoder.Read({0, 0, layout.height, layout.width}, /*to_the_end=*/true,
                      out);
}

// Memory for a decoder's pixels, which then become what a Target says.
class Canvas {
 public:
  // With a context, the result is its output 0. Pixels that need no change are
  // then decoded straight into that, since it may be a row of a batch.
  Canvas(const Target& target, Frames frames, KernelContext* ctx)
      : target_(target), frames_(frames), ctx_(ctx) {}

  absl::StatusOr<uint8_t*> Allocate(const Layout& layout) {
    layout_ = layout;
    HR_ASSIGN_OR_RETURN(TensorShape shape, ShapeOf(layout, frames_));
    if (ctx_ != nullptr && Conforms(layout, target_)) {
      HR_ASSIGN_OR_RETURN(Tensor * out, ctx_->Allocate(0, std::move(shape)));
      return BytesOf(*out);
    }
    HR_RETURN_IF_ERROR(
        image_.Reallocate(DataTypeOf(layout.sample), std::move(shape)));
    return BytesOf(image_);
  }

  // Once the pixels are there, call Finish, or with a context FinishOutput.
  absl::StatusOr<Tensor> Finish() {
    return Conform(std::move(image_), layout_, target_);
  }
  absl::Status FinishOutput() {
    if (Conforms(layout_, target_)) return absl::OkStatus();
    HR_ASSIGN_OR_RETURN(ctx_->output(0), Finish());
    return absl::OkStatus();
  }

  const Target& target() const { return target_; }

 private:
  const Target target_;
  const Frames frames_;
  KernelContext* const ctx_;
  Layout layout_;
  Tensor image_;
};

absl::Status Paint(KernelContext& ctx, std::string_view file, Format format,
                   const Request& request, Canvas& canvas) {
  return RunDecoder(
      ctx, file, format, request,
      [&](const Layout& layout) -> absl::StatusOr<uint8_t*> {
        HR_RETURN_IF_ERROR(CheckWidened(layout, canvas.target(), file.size()));
        return canvas.Allocate(layout);
      });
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

absl::Status DecodeToOutput(KernelContext& ctx, std::string_view file,
                            Format format, const Request& request) {
  Canvas canvas(TargetOf(file, format, request), request.frames, &ctx);
  HR_RETURN_IF_ERROR(Paint(ctx, file, format, request, canvas));
  return canvas.FinishOutput();
}

absl::StatusOr<Tensor> DecodeToTensor(KernelContext& ctx, std::string_view file,
                                      Format format, const Request& request) {
  Canvas canvas(TargetOf(file, format, request), request.frames, nullptr);
  HR_RETURN_IF_ERROR(Paint(ctx, file, format, request, canvas));
  return canvas.Finish();
}

absl::StatusOr<OpenJpeg> OpenJpeg::Open(KernelContext& ctx,
                                        std::string_view file,
                                        const Request& request) {
  JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
  HR_ASSIGN_OR_RETURN(const Layout stored, decoder.Open(file, request.options));
  const Target target = TargetOf(file, Format::kJpeg, request);
  HR_RETURN_IF_ERROR(CheckWidened(stored, target, file.size()));
  return OpenJpeg(decoder, stored, target);
}

Layout OpenJpeg::layout() const {
  Layout layout = orientation().Upright(stored_);
  if (target_.channels != 0) layout.channels = target_.channels;
  return layout;
}

absl::Status OpenJpeg::ReadToOutput(KernelContext& ctx,
                                    const Window& window) const {
  Canvas canvas(target_, Frames::kOne, &ctx);
  HR_ASSIGN_OR_RETURN(uint8_t* const out,
                      canvas.Allocate({.height = window.height,
                                       .width = window.width,
                                       .channels = stored_.channels}));
  HR_RETURN_IF_ERROR(decoder_.Read(window, /*to_the_end=*/false, out));
  return canvas.FinishOutput();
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
  const AttrValue* indices = c.node().attrs().Find("palette_indices");
  if (indices != nullptr && indices->b()) {
    if (channels > 1) {
      return InvalidArgument(
          "with palette_indices, channels must be 0 or 1, not ", channels);
    }
    return TensorShape{kUnknownDim, kUnknownDim, 1};
  }
  return TensorShape{kUnknownDim, kUnknownDim,
                     channels == 0 ? kUnknownDim : channels};
}

void JpegAttrs(OpBuilder& op) {
  op.Traits(kWorthCaching)
      .Attr("channels: int = 0")
      .Attr("ratio: int = 1")
      .Attr("fancy_upscaling: bool = true")
      .Attr("try_recover_truncated: bool = false")
      .Attr("acceptable_fraction: float = 1")
      .Attr("dct_method: {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'} = ''");
}

void OrientationAttr(OpBuilder& op) {
  op.Attr("apply_exif_orientation: bool = false");
}

void PaletteAttr(OpBuilder& op) { op.Attr("palette_indices: bool = false"); }

}  // namespace headrace::image::decoding
