// The ops that decode only a slice of a JPEG, or read only its shape. All but
// ExtractJpegShape and its twin (see decode_ops.cc) are put in by the
// optimizer.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/image/decode_util.h"
#include "headrace/kernels/image/exif.h"

namespace headrace::image::decoding {
namespace {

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
                         Request request, const OpenJpeg& full, Window window) {
  const absl::Span<const int32_t> least = ctx.input(3).flat<int32_t>();
  int64_t ratio = 1;
  while (least.size() == 2 && 2 * ratio * request.options.ratio <= 8 &&
         window.height / (2 * ratio) >= std::max(least[0], 1) &&
         window.width / (2 * ratio) >= std::max(least[1], 1)) {
    ratio *= 2;
  }
  // The reduced pixels start at the stored image's corner.
  window = full.Stored(window);
  request.options.ratio *= static_cast<int>(ratio);
  request.options.approximate = ratio > 1;
  HR_ASSIGN_OR_RETURN(const OpenJpeg jpeg, OpenJpeg::Open(ctx, file, request));
  // libjpeg does not reduce a lossless file.
  if (jpeg.stored().height == full.stored().height) ratio = 1;
  const auto reduce = [ratio](int64_t& first, int64_t& count, float& factor) {
    const int64_t end = (first + count + ratio / 2) / ratio;
    first = (first + ratio / 2) / ratio;
    factor = static_cast<float>(count) / static_cast<float>(end - first);
    count = end - first;
  };
  const absl::Span<float> shrinkage = ctx.output(1).mutable_flat<float>();
  reduce(window.top, window.height, shrinkage[0]);
  reduce(window.left, window.width, shrinkage[1]);
  if (jpeg.orientation().is_transposed()) std::swap(shrinkage[0], shrinkage[1]);
  return jpeg.ReadToOutput(ctx, window);
}

template <bool kReduces>
absl::Status DecodeSlice(KernelContext& ctx, const Request& request) {
  if constexpr (kReduces) ctx.set_output(1, Tensor::Vector<float>({1, 1}));
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_ASSIGN_OR_RETURN(Format format, AcceptedFormat(file, request.formats));
  if (format == Format::kJpeg) {
    HR_ASSIGN_OR_RETURN(const OpenJpeg jpeg,
                        OpenJpeg::Open(ctx, file, request));
    const Layout layout = jpeg.layout();
    const absl::StatusOr<Box> box =
        ResolveSlice({layout.height, layout.width, layout.channels},
                     ctx.input(1), ctx.input(2));
    // Anything unusual goes the plain way, which also puts a decoding error
    // before a slicing error.
    if (box.ok() && box->size[0] > 0 && box->size[1] > 0 &&
        box->size[2] == layout.channels && jpeg.HasEndMarker()) {
      const Window window = {box->begin[0], box->begin[1], box->size[0],
                             box->size[1]};
      return kReduces ? ReadReduced(ctx, file, request, jpeg, window)
                      : jpeg.ReadToOutput(ctx, jpeg.Stored(window));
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
    HR_ASSIGN_OR_RETURN(const OpenJpeg jpeg,
                        OpenJpeg::Open(ctx, file, request));
    if (jpeg.HasEndMarker()) {
      const Layout layout = jpeg.layout();
      return SetShapeOutput(ctx,
                            {layout.height, layout.width, layout.channels});
    }
  }
  HR_ASSIGN_OR_RETURN(const Tensor image,
                      DecodeToTensor(ctx, file, format, request));
  return SetShapeOutput(ctx, {image.dim(0), image.dim(1), image.dim(2)});
}

absl::Status ExtractJpegShape(KernelContext& ctx, const Request& request) {
  HR_ASSIGN_OR_RETURN(const std::string_view file, Contents(ctx));
  HR_RETURN_IF_ERROR(AcceptedFormat(file, SetOf(Format::kJpeg)).status());
  HR_ASSIGN_OR_RETURN(Layout layout,
                      ctx.scratch<Scratch>().jpeg.ReadHeader(file));
  if (request.apply_exif_orientation) {
    layout = ExifOrientation(file, Format::kJpeg).Upright(layout);
  }
  return SetShapeOutput(ctx, {layout.height, layout.width, layout.channels});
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

// Slice(DecodeJpeg(contents), begin, size), except that damage within the
// pixels below the slice may go unseen.
HR_REGISTER_OP(
    "_DecodeJpegSlice(contents: string, begin: Index, size: Index) -> "
    "(image: uint8)")
    .Attr("Index: index")
    .With(JpegAttrs)
    .With(OrientationAttr)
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
    .With(OrientationAttr)
    .Shape(ReducedShape)
    .Factory(Decoding(DecodeSlice<true>));

// Shape(_DecodeJpegSlice(contents, begin, size)), from the header.
HR_REGISTER_OP(
    "_DecodeJpegSliceShape(contents: string, begin: Index, size: Index) -> "
    "(shape: out_type)")
    .Attr("Index: index")
    .Attr("out_type: index = int32")
    .With(JpegAttrs)
    .With(OrientationAttr)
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
    .With(OrientationAttr)
    .Shape(ShapeVectorShape)
    .Factory(Decoding(DecodeShape));

void ExtractOp(OpBuilder& op) {
  op.Attr("output_type: index = int32")
      .Shape(ShapeVectorShape)
      .Factory(Decoding(ExtractJpegShape));
}
HR_REGISTER_OP(
    "ExtractJpegShape(contents: string) -> (image_shape: output_type)")
    .With(ExtractOp);
HR_REGISTER_OP(
    "_ExtractJpegShape(contents: string) -> (image_shape: output_type)")
    .With(ExtractOp)
    .With(OrientationAttr);

}  // namespace
}  // namespace headrace::image::decoding
