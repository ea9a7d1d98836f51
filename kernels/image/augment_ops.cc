// Flips and random crops. TensorFlow composes these from draws, conditionals
// and slices; a small image spends longer between those than in them.

#include <cstring>
#include <limits>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/parts.h"
#include "headrace/kernels/image/draws.h"
#include "headrace/kernels/image/mirror.h"

namespace headrace::image {
namespace {

absl::Status FlipShape(InferenceContext& c) {
  const TensorShape& shape = c.input(0);
  if (shape.has_rank() && shape.rank() != 3 && shape.rank() != 4) {
    return InvalidArgument("the image must have rank 3 or 4, but has shape ",
                           shape);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

// Flips each image of input 0 for which `chosen()` is true. It asks once
// for each, in order.
template <typename Chosen>
absl::Status Flip(KernelContext& ctx, bool left_right, const Chosen& chosen) {
  const Tensor& images = ctx.input(0);
  if (images.rank() != 3 && images.rank() != 4) {
    return ctx.InferShapes().status();
  }
  const int64_t count = images.rank() == 4 ? images.dim(0) : 1;
  if (images.size() == 0 || (count == 1 && !chosen())) {
    ctx.set_output(0, images);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * flipped, ctx.Allocate(0, images.shape()));
  const int64_t height = images.dim(-3), width = images.dim(-2);
  const int64_t pixel_bytes = images.dim(-1) * DataTypeSize(images.dtype());
  const int64_t row_bytes = width * pixel_bytes;
  const int64_t image_bytes = height * row_bytes;
  for (int64_t i = 0; i < count; ++i) {
    const char* in = images.data() + i * image_bytes;
    char* out = flipped->mutable_data() + i * image_bytes;
    if (count > 1 && !chosen()) {
      std::memcpy(out, in, image_bytes);
    } else if (left_right) {
      MirrorRows(in, height, width, pixel_bytes, out);
    } else {
      MirrorRows(in, 1, height, row_bytes, out);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeFlip(const Node& node) {
  return [left_right = node.attr("left_right").b()](KernelContext& ctx) {
    return Flip(ctx, left_right, [] { return true; });
  };
}

bool DrawFlip(RandomStream& draws, bool /*in_batch*/) {
  return draws.Next() >> 63 == 0;
}

// TensorFlow flips a lone image on a low draw, and one in a batch on a high.
bool DrawFlip(PhiloxReader& draws, bool in_batch) {
  return in_batch ? draws.NextFloat() > 0.5f : draws.NextFloat() < 0.5f;
}

absl::StatusOr<Kernel> MakeRandomFlip(const Node& node) {
  const bool left_right = node.attr("left_right").b();
  const DrawSource source(node,
                          left_right ? "flip_left_right" : "flip_up_down");
  return [left_right, source](KernelContext& ctx) {
    return source.With(ctx, [&](auto draws) {
      const bool in_batch = ctx.input(0).rank() == 4;
      return Flip(ctx, left_right, [&] { return DrawFlip(draws, in_batch); });
    });
  };
}

void Flipping(OpBuilder& op) {
  op.Attr("T: plain").Attr("left_right: bool").Shape(FlipShape);
}

HR_REGISTER_OP("_FlipImage(image: T) -> (output: T)")
    .With(Flipping)
    .Factory(MakeFlip);

// Each image of a batch has a draw of its own.
HR_REGISTER_OP("_RandomFlipImage(image: T) -> (output: T)")
    .With(Flipping)
    .With(Seeded)
    .Factory(MakeRandomFlip);

HR_REGISTER_OP(
    "_StatelessRandomFlipImage(image: T, seed: Tseed) -> (output: T)")
    .With(Flipping)
    .With(Stateless)
    .Factory(MakeRandomFlip);

absl::Status CropDoesNotFit(const TensorShape& crop, const TensorShape& value) {
  return InvalidArgument("a crop of size ", crop, " does not fit in shape ",
                         value);
}

absl::Status RandomCropShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(1, 1).status());
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(1));
  const TensorShape& value = c.input(0);
  if (value.has_rank()) {
    if (!shape.has_rank()) shape = TensorShape::UnknownOfRank(value.rank());
    if (shape.rank() != value.rank()) return CropDoesNotFit(shape, value);
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// Copies a box, given as its sizes and the input's strides along the axes
// outside its contiguous runs. Returns the offset in `out` after the box.
int64_t CopyBox(const Tensor& in, int64_t from, absl::Span<const int64_t> sizes,
                const int64_t* strides, int64_t run, Tensor& out, int64_t to) {
  if (sizes.empty()) {
    CopyElements(in, from, out, to, run);
    return to + run;
  }
  if (sizes.size() == 1 && IsIn(in.dtype(), kPlainTypes)) {
    const size_t unit = DataTypeSize(in.dtype());
    const char* source = in.data() + from * unit;
    char* target = out.mutable_data() + to * unit;
    for (int64_t i = 0; i < sizes[0]; ++i) {
      std::memcpy(target + i * run * unit, source + i * strides[0] * unit,
                  run * unit);
    }
    return to + sizes[0] * run;
  }
  for (int64_t i = 0; i < sizes[0]; ++i) {
    to = CopyBox(in, from + i * strides[0], sizes.subspan(1), strides + 1, run,
                 out, to);
  }
  return to;
}

int64_t DrawOffset(RandomStream& draws, int64_t choices) {
  return draws.NextBelow(choices);
}

int64_t DrawOffset(PhiloxReader& draws, int64_t choices) {
  return draws.Next() % std::numeric_limits<int32_t>::max() % choices;
}

template <typename Draws>
absl::Status RandomCrop(KernelContext& ctx, Draws draws) {
  const Tensor& value = ctx.input(0);
  const int rank = value.rank();
  if (ctx.input(1).rank() != 1 || ctx.input(1).size() != rank) {
    return InvalidArgument("size ", SummarizeValues(ctx.input(1)),
                           " needs an entry for each axis of shape ",
                           value.shape());
  }
  const TensorShape::Dims sizes = IndexVector(ctx.input(1));
  int last_cropped = -1;
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] < 0 || sizes[axis] > value.dim(axis)) {
      return CropDoesNotFit(TensorShape(sizes), value.shape());
    }
    if (sizes[axis] != value.dim(axis)) last_cropped = axis;
  }
  if (Deferred::Of(value) != nullptr) {
    Box box = {TensorShape::Dims(rank, 0), TensorShape(sizes)};
    for (int axis = 0; axis <= last_cropped; ++axis) {
      box.begin[axis] = DrawOffset(draws, value.dim(axis) - sizes[axis] + 1);
    }
    HR_ASSIGN_OR_RETURN(ctx.output(0), PartOf(value, box, ctx.call()));
    return absl::OkStatus();
  }
  if (last_cropped < 0) {
    ctx.set_output(0, value);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * crop, ctx.Allocate(0, TensorShape(sizes)));
  if (crop->size() == 0) return absl::OkStatus();

  // An axis has its own draw, so an image and its mask are cropped alike.
  TensorShape::Dims strides(rank);
  int64_t first = 0, stride = value.size();
  for (int axis = 0; axis <= last_cropped; ++axis) {
    strides[axis] = stride /= value.dim(axis);
    first += stride * DrawOffset(draws, value.dim(axis) - sizes[axis] + 1);
  }
  CopyBox(value, first, absl::MakeSpan(sizes).first(last_cropped),
          strides.data(), sizes[last_cropped] * strides[last_cropped], *crop,
          0);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> MakeRandomCrop(const Node& node) {
  return [source = DrawSource(node, "crop")](KernelContext& ctx) {
    return source.With(ctx, [&](auto draws) { return RandomCrop(ctx, draws); });
  };
}

HR_REGISTER_OP("_RandomCrop(value: T, size: Index) -> (output: T)")
    .Attr("Index: index")
    .With(Seeded)
    .With(Crops)
    .Shape(RandomCropShape)
    .Factory(MakeRandomCrop);

HR_REGISTER_OP(
    "_StatelessRandomCrop(value: T, size: Index, seed: Tseed) -> (output: T)")
    .Attr("Index: index")
    .With(Stateless)
    .With(Crops)
    .Shape(RandomCropShape)
    .Factory(MakeRandomCrop);

}  // namespace
}  // namespace headrace::image
