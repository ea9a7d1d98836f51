// The ops that decode images. Data sets hold files with the wrong extension, so
// each op goes by a file's contents, and reads the formats that TensorFlow's
// op of the same name does.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/jpeg_decoder.h"

namespace headrace::image {
namespace {

using FormatSet = uint32_t;
template <typename... Formats>
constexpr FormatSet SetOf(Formats... formats) {
  return ((FormatSet{1} << static_cast<int>(formats)) | ...);
}

// What an op makes of the frames of a file.
enum class Frames {
  kOne,         // Rank 3; more frames are an error.
  kFirst,       // Rank 3.
  kAll,         // Rank 4.
  kIfAnimated,  // Rank 4 for GIF and WebP, otherwise rank 3.
};

struct Request {
  FormatSet formats = ~SetOf(Format::kBmp);
  Frames frames = Frames::kOne;
  DataType dtype = DataType::kUint8;
  JpegOptions options;  // Its channels apply to every format.
};

struct Scratch : KernelScratch {
  JpegDecoder jpeg;
};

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

// Decodes a whole file, to 16-bit samples if it is a PNG and the request is not
// for bytes.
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

// The same, into a tensor that is not the op's output.
absl::StatusOr<Tensor> DecodeToTensor(KernelContext& ctx, std::string_view file,
                                      Format format, const Request& request,
                                      DataType dtype = DataType::kUint8) {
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

// The operands of a Slice of an image, with sizes of -1 resolved.
struct Box {
  TensorShape shape() const { return TensorShape(size); }

  std::array<int64_t, 3> begin, size;
};

absl::StatusOr<Box> ResolveSlice(const TensorShape& image, const Tensor& begin,
                                 const Tensor& size) {
  if (begin.rank() != 1 || begin.size() != 3 || size.shape() != begin.shape()) {
    return InvalidArgument("begin and size must have shape [3], not ",
                           begin.shape(), " and ", size.shape());
  }
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t first = IndexAt(begin, axis), count = IndexAt(size, axis);
    const int64_t limit = image.dim(axis);
    if (first < 0 || first > limit || count < -1 || count > limit - first) {
      return InvalidArgument("a slice that begins at ", SummarizeValues(begin),
                             " and has size ", SummarizeValues(size),
                             " does not fit in shape ", image);
    }
    box.begin[axis] = first;
    box.size[axis] = count == -1 ? limit - first : count;
  }
  return box;
}

absl::Status CopySlice(KernelContext& ctx, const Tensor& image) {
  HR_ASSIGN_OR_RETURN(const Box box,
                      ResolveSlice(image.shape(), ctx.input(1), ctx.input(2)));
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, box.shape()));
  if (out->size() == 0) return absl::OkStatus();
  const int64_t channels = image.dim(2);
  // Whole pixels are copied a row at a time.
  const int64_t step = box.size[2] == channels ? box.size[1] : 1;
  char* to = out->mutable_data();
  for (int64_t y = box.begin[0]; y < box.begin[0] + box.size[0]; ++y) {
    const char* row = image.data() +
                      (y * image.dim(1) + box.begin[1]) * channels +
                      box.begin[2];
    for (int64_t x = 0; x < box.size[1]; x += step) {
      to = std::copy_n(row + x * channels, step * box.size[2], to);
    }
  }
  return absl::OkStatus();
}

// Decodes `window` at the lowest resolution that leaves it as high and as wide
// as input 3 says. Its edges move to the nearest ones that there are then.
absl::Status ReadReduced(KernelContext& ctx, std::string_view file,
                         JpegOptions options, const Layout& full,
                         Window window) {
  const absl::Span<const int32_t> least = ctx.input(3).flat<int32_t>();
  int64_t ratio = 1;
  while (least.size() == 2 && 2 * ratio * options.ratio <= 8 &&
         window.height / (2 * ratio) >= std::max(least[0], 1) &&
         window.width / (2 * ratio) >= std::max(least[1], 1)) {
    ratio *= 2;
  }
  options.ratio *= static_cast<int>(ratio);
  options.approximate = ratio > 1;
  JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
  HR_ASSIGN_OR_RETURN(const Layout layout, decoder.Open(file, options));
  // libjpeg does not reduce a lossless file.
  if (layout.height == full.height) ratio = 1;
  const auto reduce = [ratio](int64_t& first, int64_t& count, float& factor) {
    const int64_t end = (first + count + ratio / 2) / ratio;
    first = (first + ratio / 2) / ratio;
    factor = static_cast<float>(count) / static_cast<float>(end - first);
    count = end - first;
  };
  const absl::Span<float> shrinkage = ctx.output(1).mutable_flat<float>();
  reduce(window.top, window.height, shrinkage[0]);
  reduce(window.left, window.width, shrinkage[1]);
  HR_ASSIGN_OR_RETURN(
      Tensor * out,
      ctx.Allocate(0, {window.height, window.width, layout.channels}));
  return decoder.Read(window, /*to_the_end=*/false, BytesOf(*out));
}

template <bool kReduces>
absl::Status DecodeSlice(KernelContext& ctx, const Request& request) {
  if constexpr (kReduces) ctx.set_output(1, Tensor::Vector<float>({1, 1}));
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_ASSIGN_OR_RETURN(Format format, AcceptedFormat(file, request.formats));
  if (format == Format::kJpeg) {
    JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
    HR_ASSIGN_OR_RETURN(Layout layout, decoder.Open(file, request.options));
    const absl::StatusOr<Box> box =
        ResolveSlice({layout.height, layout.width, layout.channels},
                     ctx.input(1), ctx.input(2));
    // Anything unusual goes the plain way, which also puts a decoding error
    // before a slicing error.
    if (box.ok() && box->size[0] > 0 && box->size[1] > 0 &&
        box->size[2] == layout.channels && decoder.HasEndMarker()) {
      const Window window = {box->begin[0], box->begin[1], box->size[0],
                             box->size[1]};
      if (kReduces) {
        return ReadReduced(ctx, file, request.options, layout, window);
      }
      HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, box->shape()));
      return decoder.Read(window, /*to_the_end=*/false, BytesOf(*out));
    }
  }
  HR_ASSIGN_OR_RETURN(const Tensor image,
                      DecodeToTensor(ctx, file, format, request));
  return CopySlice(ctx, image);
}

// Gives the image's sizes, or those of the slice if the op takes one.
absl::Status SetShapeOutput(KernelContext& ctx, std::array<int64_t, 3> sizes) {
  if (ctx.num_inputs() > 1) {
    HR_ASSIGN_OR_RETURN(
        const Box box,
        ResolveSlice(TensorShape(sizes), ctx.input(1), ctx.input(2)));
    sizes = box.size;
  }
  HR_ASSIGN_OR_RETURN(ctx.output(0),
                      IndexTensor(ctx.node().output(0).spec.dtype, {3}, sizes));
  return absl::OkStatus();
}

absl::Status DecodeShape(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_ASSIGN_OR_RETURN(Format format, AcceptedFormat(file, request.formats));
  if (format == Format::kJpeg) {
    JpegDecoder& decoder = ctx.scratch<Scratch>().jpeg;
    HR_ASSIGN_OR_RETURN(Layout layout, decoder.Open(file, request.options));
    if (decoder.HasEndMarker()) {
      return SetShapeOutput(ctx,
                            {layout.height, layout.width, layout.channels});
    }
  }
  HR_ASSIGN_OR_RETURN(const Tensor image,
                      DecodeToTensor(ctx, file, format, request));
  return SetShapeOutput(ctx, {image.dim(0), image.dim(1), image.dim(2)});
}

absl::Status ExtractJpegShape(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_RETURN_IF_ERROR(AcceptedFormat(file, SetOf(Format::kJpeg)).status());
  HR_ASSIGN_OR_RETURN(const Layout layout,
                      ctx.scratch<Scratch>().jpeg.ReadHeader(file));
  return SetShapeOutput(ctx, {layout.height, layout.width, layout.channels});
}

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

KernelFactory Decoding(absl::Status (*run)(KernelContext&, const Request&),
                       Request base = {}) {
  return [run, base](const Node& node) -> absl::StatusOr<Kernel> {
    HR_ASSIGN_OR_RETURN(const Request request, ParseRequest(node, base));
    return [run, request](KernelContext& ctx) { return run(ctx, request); };
  };
}

// Checks the contents and attributes, and gives what is known of one frame.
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

// Knows at least what Slice would, so that it can take the place of one.
absl::StatusOr<TensorShape> SlicedShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape image, FrameShape(c));
  TensorShape shape = TensorShape::UnknownOfRank(3);
  const auto entry = [&](int input, int axis) -> std::optional<int64_t> {
    const std::optional<PartialInts> ints = c.input_ints(input);
    return ints && ints->size() == 3 ? (*ints)[axis] : std::nullopt;
  };
  for (int axis = 0; axis < 3; ++axis) {
    const std::optional<int64_t> first = entry(1, axis), count = entry(2, axis);
    if (count >= 0) {
      shape.set_dim(axis, *count);
    } else if (count == -1 && first >= 0 && first <= image.dim(axis)) {
      shape.set_dim(axis, image.dim(axis) - *first);
    }
  }
  return shape;
}

absl::Status SliceShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, SlicedShape(c));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status ReducedShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape shape, SlicedShape(c));
  c.set_output(0, {kUnknownDim, kUnknownDim, shape.dim(2)});
  c.set_output(1, {2});
  return absl::OkStatus();
}

absl::Status ShapeVectorShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape image, FrameShape(c));
  c.set_output(0, {3});
  if (c.node().attrs().Find("channels") && image.dim(2) != kUnknownDim) {
    c.set_output_ints(0, {std::nullopt, std::nullopt, image.dim(2)});
  }
  return absl::OkStatus();
}

void JpegAttrs(OpBuilder& op) {
  op.Attr("channels: int = 0")
      .Attr("ratio: int = 1")
      .Attr("fancy_upscaling: bool = true")
      .Attr("try_recover_truncated: bool = false")
      .Attr("acceptable_fraction: float = 1")
      .Attr("dct_method: {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'} = ''");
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

// Slice(DecodeJpeg(contents), begin, size), except that damage within the
// pixels below the slice may go unseen.
HR_REGISTER_OP(
    "_DecodeJpegSlice(contents: string, begin: Index, size: Index) -> "
    "(image: uint8)")
    .Attr("Index: index")
    .With(JpegAttrs)
    .Shape(SliceShape)
    .Factory(Decoding(DecodeSlice<false>));

// The same at a half, a quarter or an eighth of the size, if the result is then
// still as high and as wide as `least` says. `shrinkage` has the slice's height
// and width over the result's.
HR_REGISTER_OP(
    "_DecodeReducedJpegSlice(contents: string, begin: Index, size: Index, "
    "least: int32) -> (image: uint8, shrinkage: float32)")
    .Attr("Index: index")
    .With(JpegAttrs)
    .Shape(ReducedShape)
    .Factory(Decoding(DecodeSlice<true>));

// Shape(_DecodeJpegSlice(contents, begin, size)), from the header.
HR_REGISTER_OP(
    "_DecodeJpegSliceShape(contents: string, begin: Index, size: Index) -> "
    "(shape: out_type)")
    .Attr("Index: index")
    .Attr("out_type: index = int32")
    .With(JpegAttrs)
    .Shape([](InferenceContext& c) {
      c.set_output(0, {3});
      return FrameShape(c).status();
    })
    .Factory(Decoding(DecodeShape));

// Shape(DecodeJpeg(contents)), except that damage within the pixels may go
// unseen.
HR_REGISTER_OP("_DecodeJpegShape(contents: string) -> (shape: out_type)")
    .Attr("out_type: index = int32")
    .With(JpegAttrs)
    .Shape(ShapeVectorShape)
    .Factory(Decoding(DecodeShape));

HR_REGISTER_OP(
    "ExtractJpegShape(contents: string) -> (image_shape: output_type)")
    .Attr("output_type: index = int32")
    .Shape(ShapeVectorShape)
    .Compute(ExtractJpegShape);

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
}  // namespace headrace::image
