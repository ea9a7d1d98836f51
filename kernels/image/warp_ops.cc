// The ops that sample an image at positions which another input gives.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/image/batch.h"
#include "headrace/kernels/image/resample.h"
#include "headrace/kernels/image/warp.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::image {
namespace {

// The points at which one side of a box is sampled. Those within the image are
// adjacent: `blends` has them, and `first` others come before.
struct Side {
  int64_t first = 0;
  std::vector<Blend> blends;
};

// `from` and `to` are fractions of the distance from first to last pixel.
Side SampleSide(float from, float to, int64_t size, int64_t points,
                bool nearest) {
  const float last = size - 1;
  const float step = points > 1 ? (to - from) * last / (points - 1) : 0;
  Side side;
  for (int64_t i = 0; i < points; ++i) {
    float position =
        points > 1 ? from * last + i * step : 0.5f * (from + to) * last;
    if (!(position >= 0 && position <= last)) {
      if (!side.blends.empty()) break;
      ++side.first;
      continue;
    }
    if (nearest) position = std::round(position);
    const int64_t low = std::min<int64_t>(position, size - 1);
    const int64_t high = std::min<int64_t>(std::ceil(position), size - 1);
    side.blends.push_back({static_cast<int32_t>(low),
                           static_cast<int32_t>(high), position - low});
  }
  return side;
}

absl::Status CropsShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, WithImageSize(c, 3));
  HR_ASSIGN_OR_RETURN(const TensorShape indices, c.WithRank(2, 1));
  const absl::StatusOr<TensorShape> boxes =
      c.input(1).Merge({indices.dim(0), 4});
  if (!boxes.ok()) {
    return InvalidArgument(
        "boxes and their indices must have shapes [N,4] and ", "[N], not ",
        c.input(1), " and ", indices);
  }
  shape.set_dim(0, boxes->dim(0));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status CropAndResize(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * crops, AllocateResampled(ctx));
  const BatchSize in(ctx.input(0)), out(*crops);
  const auto boxes = ctx.input(1).flat<float>();
  const auto indices = ctx.input(2).flat<int32_t>();
  for (int64_t i = 0; i < out.count; ++i) {
    if (indices[i] < 0 || indices[i] >= in.count) {
      return OutOfRange("box ", i, " is in image ", indices[i],
                        ", but there are ", in.count, " images");
    }
  }
  if (!std::ranges::all_of(boxes, [](float x) { return std::isfinite(x); })) {
    return InvalidArgument("the boxes' coordinates must be finite");
  }
  const bool nearest = ctx.attr("method").s() == "nearest";
  const float outside = ctx.attr("extrapolation_value").f();
  return WithSamples(ctx.input(0), [&]<typename T>(const T* images) {
    BilinearResampler resampler;
    std::vector<float> part;
    for (int64_t i = 0; i < out.count; ++i) {
      HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      const float* box = &boxes[4 * i];
      const Side rows =
          SampleSide(box[0], box[2], in.height, out.height, nearest);
      const Side columns =
          SampleSide(box[1], box[3], in.width, out.width, nearest);
      const T* image = images + indices[i] * in.image_samples();
      float* crop = &crops->mutable_flat<float>()[i * out.image_samples()];
      const int64_t stride = columns.blends.size() * in.channels;
      const int64_t samples = rows.blends.size() * stride;
      const bool whole = samples == out.image_samples();
      if (!whole) std::fill_n(crop, out.image_samples(), outside);
      if (samples == 0) continue;
      part.resize(whole ? 0 : samples);
      resampler.SetColumns(columns.blends, in.width, in.channels,
                           std::is_same_v<T, uint8_t>);
      resampler.Run(image, rows.blends, whole ? crop : part.data());
      for (size_t y = 0; y < rows.blends.size() && !whole; ++y) {
        std::copy_n(&part[y * stride], stride,
                    crop + ((rows.first + y) * out.width + columns.first) *
                               in.channels);
      }
    }
    return absl::OkStatus();
  });
}

HR_REGISTER_OP(
    "CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) "
    "-> (crops: float32)")
    .Attr("T: real")
    .Attr("method: {'bilinear', 'nearest'} = 'bilinear'")
    .Attr("extrapolation_value: float = 0")
    .Shape(CropsShape)
    .Compute(CropAndResize);

// Reads one image at any position.
template <typename T>
class Sampler {
 public:
  // `outside` is the pixel that surrounds the image.
  Sampler(const T* image, const BatchSize& size, const T* outside)
      : image_(image), size_(size), outside_(outside) {}

  void Nearest(float y, float x, T* out) const {
    const T* pixel = IsNear(y, x) ? At(Round(y), Round(x)) : outside_;
    for (int64_t c = 0; c < size_.channels; ++c) out[c] = pixel[c];
  }

  void Bilinear(float y, float x, T* out) const {
    if (!IsNear(y, x)) return Nearest(y, x, out);
    const int64_t top = Floor(y), left = Floor(x);
    const float up = top + 1 - y, down = y - top;
    const float back = left + 1 - x, forth = x - left;
    const T *a = At(top, left), *b = At(top, left + 1);
    const T *c = At(top + 1, left), *d = At(top + 1, left + 1);
    for (int64_t i = 0; i < size_.channels; ++i) {
      out[i] = math::Convert<T>(up * (back * static_cast<float>(a[i]) +
                                      forth * static_cast<float>(b[i])) +
                                down * (back * static_cast<float>(c[i]) +
                                        forth * static_cast<float>(d[i])));
    }
  }

 private:
  // These two make no call to the C library.
  static int64_t Floor(float x) {
    const auto whole = static_cast<int64_t>(x);
    return whole - (x < whole);
  }
  static int64_t Round(float x) {
    return static_cast<int64_t>(x + std::copysign(0.5, x));
  }

  // False for NaN, and for whatever would overflow an index.
  bool IsNear(float y, float x) const {
    return y >= -1 && y <= size_.height && x >= -1 && x <= size_.width;
  }
  const T* At(int64_t y, int64_t x) const {
    const bool inside = y >= 0 && y < size_.height && x >= 0 && x < size_.width;
    return inside ? image_ + (y * size_.width + x) * size_.channels : outside_;
  }

  const T* image_;
  BatchSize size_;
  const T* outside_;
};

struct ProjectiveTransform {
  absl::Status operator()(KernelContext& ctx) const {
    HR_ASSIGN_OR_RETURN(Tensor * out, AllocateResampled(ctx));
    // Bytes are blended as floats in any case, and those have a vector loop.
    const DataType dtype = bilinear && out->dtype() == DataType::kUint8
                               ? DataType::kFloat32
                               : math::ComputeDataType(out->dtype());
    HR_ASSIGN_OR_RETURN(const Tensor in, math::Cast(ctx.input(0), dtype));
    return math::ComputeAs(dtype, *out, [&](Tensor& result) {
      constexpr TypeSet kTypes =
          TypesOf(DataType::kUint8, DataType::kInt32, DataType::kInt64,
                  DataType::kFloat32, DataType::kFloat64);
      return Dispatch<kTypes>(
          dtype, [&]<typename T>() { return Run<T>(ctx, in, result); });
    });
  }

  template <typename T>
  absl::Status Run(KernelContext& ctx, const Tensor& images,
                   Tensor& result) const {
    const BatchSize in(images), out(result);
    float constant = ctx.num_inputs() > 3 ? ctx.input(3).scalar<float>() : 0;
    if (ctx.input(0).dtype() == DataType::kUint8)
      constant = math::Convert<uint8_t>(constant);
    const std::vector<T> outside(in.channels, math::Convert<T>(constant));
    const auto transforms = ctx.input(1).flat<float>();
    T* row = result.mutable_flat<T>().data();
    if (result.size() == 0) return absl::OkStatus();
    std::vector<float> xs(out.width), ys(out.width);
    std::vector<int64_t> rest(out.width);
    std::iota(rest.begin(), rest.end(), 0);
    for (int64_t i = 0; i < in.count; ++i) {
      const T* image = &images.flat<T>()[i * in.image_samples()];
      const Sampler<T> sampler(image, in, outside.data());
      Projection projection = {{}, fill, in.height, in.width};
      std::copy_n(&transforms[8 * i % transforms.size()], 8,
                  projection.matrix.begin());
      for (int64_t y = 0; y < out.height; ++y, row += out.width * in.channels) {
        HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
        ProjectRow(projection, y, out.width, xs.data(), ys.data());
        if constexpr (std::is_same_v<T, float>) {
          if (bilinear) {
            BlendInterior(image, in.height, in.width, in.channels, xs.data(),
                          ys.data(), out.width, row, rest);
          }
        }
        for (const int64_t x : rest) {
          T* pixel = row + x * in.channels;
          bilinear ? sampler.Bilinear(ys[x], xs[x], pixel)
                   : sampler.Nearest(ys[x], xs[x], pixel);
        }
      }
    }
    return absl::OkStatus();
  }

  bool bilinear;
  Fill fill;
};

absl::StatusOr<Kernel> MakeProjectiveTransform(const Node& node) {
  const std::string& mode = node.attr("fill_mode").s();
  return ProjectiveTransform{
      .bilinear = node.attr("interpolation").s() == "BILINEAR",
      .fill = mode == "CONSTANT"  ? Fill::kConstant
              : mode == "NEAREST" ? Fill::kNearest
              : mode == "REFLECT" ? Fill::kReflect
                                  : Fill::kWrap};
}

absl::Status TransformedShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, WithImageSize(c, 2));
  if (!c.input(1).IsCompatibleWith({1, 8}) &&
      !c.input(1).IsCompatibleWith({shape.dim(0), 8})) {
    return InvalidArgument(
        "transforms must have one row of 8, or one for each image, but has "
        "shape ",
        c.input(1), " for images of shape ", c.input(0));
  }
  if (c.num_inputs() > 3) HR_RETURN_IF_ERROR(c.WithRank(3, 0).status());
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// A row of `transforms` maps an output position to the input's.
void Projecting(OpBuilder& op) {
  op.Attr("dtype: {uint8, int32, int64, floating}")
      .Attr("interpolation: {'NEAREST', 'BILINEAR'}")
      .Attr(
          "fill_mode: {'CONSTANT', 'NEAREST', 'REFLECT', 'WRAP'} = 'CONSTANT'")
      .Shape(TransformedShape)
      .Factory(MakeProjectiveTransform);
}

HR_REGISTER_OP(
    "ImageProjectiveTransformV2(images: dtype, transforms: float32, "
    "output_shape: int32) -> (transformed_images: dtype)")
    .With(Projecting);

HR_REGISTER_OP(
    "ImageProjectiveTransformV3(images: dtype, transforms: float32, "
    "output_shape: int32, fill_value: float32) -> (transformed_images: dtype)")
    .With(Projecting);

}  // namespace
}  // namespace headrace::image
