// Resizing. Positions are computed in float32, since that decides which pixels
// TensorFlow samples.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/array/parts.h"
#include "headrace/kernels/image/batch.h"
#include "headrace/kernels/image/resample.h"

namespace headrace::image {
namespace {

// How output pixels are laid over input pixels.
struct Grid {
  float Scale(int64_t in, int64_t out) const {
    return align_corners && out > 1 ? (in - 1) / static_cast<float>(out - 1)
                                    : in / static_cast<float>(out);
  }
  // Where output pixel `i` is, with the input's pixels at whole numbers.
  float Position(int64_t i, float scale) const {
    return half_pixel_centers ? (i + 0.5f) * scale - 0.5f : i * scale;
  }

  bool align_corners = false;
  bool half_pixel_centers = false;
};

int64_t ClampIndex(float position, int64_t size) {
  return std::clamp<int64_t>(static_cast<int64_t>(position), 0, size - 1);
}

// The rows or columns of the result that are computed.
struct Extent {
  template <typename T>
  absl::Span<const T> Of(const std::vector<T>& all) const {
    return absl::MakeConstSpan(all).subspan(first, count);
  }

  int64_t size = 0;  // Of the whole result.
  int64_t first = 0;
  int64_t count = 0;
};

struct Window {
  Extent rows;
  Extent columns;
};

// Fills output 0, which is not empty, with that window of each image.
using Resizer = std::function<absl::Status(KernelContext&, const Window&)>;

// Calls `resize(in, out)` for each image, with a pointer to bytes or to floats.
template <typename Resize>
absl::Status ForEachImage(KernelContext& ctx, const Resize& resize) {
  const BatchSize in(ctx.input(0)), out(ctx.output(0));
  float* resized = ctx.output(0).mutable_flat<float>().data();
  return WithSamples(ctx.input(0), [&](const auto* pixels) {
    for (int64_t i = 0; i < in.count; ++i) {
      HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      resize(pixels + i * in.image_samples(),
             resized + i * out.image_samples());
    }
    return absl::OkStatus();
  });
}

struct BilinearScratch : KernelScratch {
  std::vector<Blend> blends;
  BilinearResampler resampler;
};

void ComputeBlends(Grid grid, int64_t in, int64_t out,
                   std::vector<Blend>& blends) {
  const float scale = grid.Scale(in, out);
  blends.resize(out);
  for (int64_t i = 0; i < out; ++i) {
    const float position = grid.Position(i, scale);
    // Rounds down without a call to the C library.
    int64_t low = static_cast<int64_t>(position);
    low -= position < low;
    const float weight = position - low;
    const auto inside = [in](int64_t index) {
      return static_cast<int32_t>(std::clamp<int64_t>(index, 0, in - 1));
    };
    blends[i] = {inside(low), inside(low + (weight > 0)), weight};
  }
}

absl::Status ResizeBilinear(KernelContext& ctx, const Window& window,
                            Grid grid) {
  const Tensor& images = ctx.input(0);
  const BatchSize in(images);
  const auto [rows, columns] = window;
  if (in.height == rows.size && in.width == columns.size) {
    // Blending would turn infinities into NaN.
    return ForEachImage(ctx, [&](const auto* from, float* to) {
      for (int64_t y = window.rows.first;
           y < window.rows.first + window.rows.count; ++y) {
        to = std::copy_n(
            from + (y * in.width + window.columns.first) * in.channels,
            window.columns.count * in.channels, to);
      }
    });
  }
  BilinearScratch& scratch = ctx.scratch<BilinearScratch>();
  ComputeBlends(grid, in.width, columns.size, scratch.blends);
  scratch.resampler.SetColumns(columns.Of(scratch.blends), in.width,
                               in.channels, images.dtype() == DataType::kUint8);
  ComputeBlends(grid, in.height, rows.size, scratch.blends);
  return ForEachImage(ctx, [&](const auto* from, float* to) {
    scratch.resampler.Run(from, window.rows.Of(scratch.blends), to);
  });
}

std::vector<int64_t> NearestIndices(Grid grid, int64_t in, int64_t out) {
  const float scale = grid.Scale(in, out);
  std::vector<int64_t> indices(out);
  for (int64_t i = 0; i < out; ++i) {
    const float position = (grid.half_pixel_centers ? i + 0.5f : i) * scale;
    indices[i] =
        ClampIndex(grid.align_corners ? std::round(position) : position, in);
  }
  return indices;
}

// A size known at compile time makes each copy one or two moves.
template <size_t... kFixedSizes>
void GatherPixels(const char* row, absl::Span<const int64_t> columns,
                  size_t pixel_bytes, char* out) {
  const auto gather = [&](auto size) {
    for (int64_t x : columns) {
      std::memcpy(out, row + x * size, size);
      out += size;
    }
    return true;
  };
  ((pixel_bytes == kFixedSizes &&
    gather(std::integral_constant<size_t, kFixedSizes>())) ||
   ... || gather(pixel_bytes));
}

absl::Status ResizeNearest(KernelContext& ctx, const Window& window,
                           Grid grid) {
  const Tensor& images = ctx.input(0);
  const BatchSize in(images), out(ctx.output(0));
  const auto rows = NearestIndices(grid, in.height, window.rows.size);
  const auto columns = NearestIndices(grid, in.width, window.columns.size);
  const size_t pixel_bytes = in.channels * DataTypeSize(images.dtype());
  char* to = ctx.output(0).mutable_data();
  for (int64_t i = 0; i < in.count; ++i) {
    for (int64_t y : window.rows.Of(rows)) {
      GatherPixels<1, 3, 4, 12>(
          images.data() + (i * in.height + y) * in.width * pixel_bytes,
          window.columns.Of(columns), pixel_bytes, to);
      to += out.width * pixel_bytes;
    }
  }
  return absl::OkStatus();
}

// `make_filter(axis, in, out)` gives the filter for rows (0) or columns (1).
absl::Status ResizeByFilters(
    KernelContext& ctx, const Window& window,
    absl::FunctionRef<Filter(int, int64_t, int64_t)> make_filter) {
  const auto filter_for = [&](int axis, int64_t in, Extent extent) {
    Filter filter = make_filter(axis, in, extent.size);
    filter.spans.resize(extent.first + extent.count);
    filter.spans.erase(filter.spans.begin(),
                       filter.spans.begin() + extent.first);
    return filter;
  };
  const BatchSize in(ctx.input(0));
  const Filter rows = filter_for(0, in.height, window.rows);
  const Filter columns = filter_for(1, in.width, window.columns);
  return ForEachImage(ctx, [&](const auto* from, float* to) {
    ApplyFilters(from, in.width, in.channels, rows, columns, to);
  });
}

// Makes the last output's weights sum to 1, or to 0 if they nearly do already.
void NormalizeLast(Filter& filter) {
  const auto weights =
      absl::MakeSpan(filter.weights).subspan(filter.spans.back().first_weight);
  float total = 0;
  for (float weight : weights) total += weight;
  const bool usable =
      std::abs(total) >= 1000 * std::numeric_limits<float>::min();
  for (float& weight : weights) weight *= usable ? 1 / total : 0;
}

// Keys's cubic convolution kernel, for x in [0, 2].
double Cubic(double a, double x) {
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

Filter BicubicFilter(Grid grid, int64_t in, int64_t out) {
  // TensorFlow rounds positions to this many steps a pixel.
  constexpr float kSteps = 1024;
  const double a = grid.half_pixel_centers ? -0.5 : -0.75;
  const float scale = grid.Scale(in, out);
  Filter filter;
  for (int64_t i = 0; i < out; ++i) {
    const float position = grid.Position(i, scale);
    const float whole = std::floor(position);
    const float fraction = std::rint((position - whole) * kSteps) / kSteps;
    filter.AddOutput();
    for (int tap = -1; tap <= 2; ++tap) {
      const int64_t index = static_cast<int64_t>(whole) + tap;
      const int64_t inside = std::clamp<int64_t>(index, 0, in - 1);
      // The older form repeats the edge; the newer one leaves it out.
      if (grid.half_pixel_centers && inside != index) continue;
      filter.AddTap(inside, Cubic(a, std::abs(tap - fraction)));
    }
    if (grid.half_pixel_centers) NormalizeLast(filter);
  }
  return filter;
}

Filter AreaFilter(Grid grid, int64_t in, int64_t out) {
  const float scale = grid.Scale(in, out);
  Filter filter;
  for (int64_t i = 0; i < out; ++i) {
    const float begin = i * scale, end = (i + 1) * scale;
    filter.AddOutput();
    if (scale == 0) filter.AddTap(0, 1);
    for (auto index = static_cast<int64_t>(begin); index < double{end};
         ++index) {
      const float overlap =
          std::min<float>(index + 1, end) - std::max<float>(index, begin);
      filter.AddTap(std::min(index, in - 1), overlap / scale);
    }
  }
  return filter;
}

template <Filter (*kMakeFilter)(Grid, int64_t, int64_t)>
absl::Status ResizeWith(KernelContext& ctx, const Window& window, Grid grid) {
  return ResizeByFilters(ctx, window, [grid](int, int64_t in, int64_t out) {
    return kMakeFilter(grid, in, out);
  });
}

struct SamplingKernel {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

template <int kRadius>
float Lanczos(float x) {
  if (x > kRadius) return 0;
  if (x <= 1e-3f) return 1;
  const float angle = std::numbers::pi_v<float> * x;
  return kRadius * std::sin(angle) * std::sin(angle / kRadius) /
         (angle * angle);
}

float Mitchell(float x) {
  if (x >= 2) return 0;
  return x >= 1 ? ((-7.0f / 18 * x + 2) * x - 10.0f / 3) * x + 16.0f / 9
                : (7.0f / 6 * x - 2) * x * x + 8.0f / 9;
}

constexpr SamplingKernel kSamplingKernels[] = {
    {"lanczos1", 1, Lanczos<1>},
    {"lanczos3", 3, Lanczos<3>},
    {"lanczos5", 5, Lanczos<5>},
    {"gaussian", 1.5f,
     [](float x) { return x < 1.5f ? std::exp(-2 * x * x) : 0; }},
    {"box", 1, [](float x) { return x == 0.5f ? 0.5f : x < 0.5f; }},
    {"triangle", 1, [](float x) { return std::max(1 - x, 0.0f); }},
    {"keyscubic", 2,
     [](float x) -> float { return x < 2 ? Cubic(-0.5, x) : 0; }},
    {"mitchellcubic", 2, Mitchell},
};

Filter SampledFilter(const SamplingKernel& kernel, bool antialias, float scale,
                     float translation, int64_t in, int64_t out) {
  const float step = 1 / scale;
  // Antialiasing stretches the kernel over the pixels that one output covers.
  const float stretch = antialias ? std::max(step, 1.0f) : 1;
  const float reach = kernel.radius * stretch, shrink = 1 / stretch;
  const auto inside = [in](float position) {
    return ClampIndex(std::clamp<float>(position, 0, in), in);
  };
  Filter filter;
  for (int64_t i = 0; i < out; ++i) {
    const float centre = (i + 0.5f) * step - step * translation;
    filter.AddOutput();
    if (!(centre >= 0 && centre <= in)) continue;
    const int64_t last = inside(std::floor(centre + reach - 0.5f));
    for (int64_t index = inside(std::ceil(centre - reach - 0.5f));
         index <= last; ++index) {
      filter.AddTap(index,
                    kernel.weight(std::abs((index + 0.5f - centre) * shrink)));
    }
    NormalizeLast(filter);
  }
  return filter;
}

absl::Status CheckScales(const InferenceContext& c) {
  const Tensor* scale = c.input_constant(2);
  const Tensor* translation = c.input_constant(3);
  if (scale == nullptr || translation == nullptr) return absl::OkStatus();
  if (scale->size() != 2 || translation->size() != 2) {
    return InvalidArgument("scale and translation must have shape [2], not ",
                           scale->shape(), " and ", translation->shape());
  }
  const absl::Span<const float> scales = scale->flat<float>();
  if (scales[0] > 0 && scales[1] > 0) return absl::OkStatus();
  return InvalidArgument("the scales must be positive, not ", scales[0],
                         " and ", scales[1]);
}

absl::StatusOr<Resizer> ScaleAndTranslate(const Node& node) {
  const std::string& name = node.attr("kernel_type").s();
  const SamplingKernel* kernel =
      std::ranges::find(kSamplingKernels, name, &SamplingKernel::name);
  if (kernel == std::end(kSamplingKernels)) {
    return InvalidArgument("unknown kernel_type \"", name, "\"");
  }
  return [kernel, antialias = node.attr("antialias").b()](
             KernelContext& ctx, const Window& window) {
    const auto scale = ctx.input(2).flat<float>();
    const auto translation = ctx.input(3).flat<float>();
    return ResizeByFilters(ctx, window, [&](int axis, int64_t in, int64_t out) {
      return SampledFilter(*kernel, antialias, scale[axis], translation[axis],
                           in, out);
    });
  };
}

template <absl::Status (*kResize)(KernelContext&, const Window&, Grid)>
absl::StatusOr<Resizer> OnGrid(const Node& node) {
  const AttrValue* half_pixel = node.attrs().Find("half_pixel_centers");
  const Grid grid = {node.attr("align_corners").b(),
                     half_pixel != nullptr && half_pixel->b()};
  if (grid.align_corners && grid.half_pixel_centers) {
    return InvalidArgument(
        "align_corners and half_pixel_centers cannot both be true");
  }
  return [grid](KernelContext& ctx, const Window& window) {
    return kResize(ctx, window, grid);
  };
}

absl::Status ResizeWhole(const Resizer& resize, KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Tensor* resized, AllocateResampled(ctx));
  if (resized->size() == 0) return absl::OkStatus();
  const int64_t height = resized->dim(1), width = resized->dim(2);
  return resize(ctx, {{height, 0, height}, {width, 0, width}});
}

// It computes the window for all images and channels, and then drops any
// others.
absl::Status ResizePart(const Resizer& resize, KernelContext& ctx, Box box) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  const auto narrow = [&](int axis) {
    const Extent extent = {shapes[0].dim(axis),
                           std::exchange(box.begin[axis], 0),
                           box.shape.dim(axis)};
    shapes[0].set_dim(axis, extent.count);
    return extent;
  };
  const Window window = {narrow(1), narrow(2)};
  HR_ASSIGN_OR_RETURN(Tensor * resized, ctx.Allocate(0, shapes[0]));
  HR_RETURN_IF_ERROR(resize(ctx, window));
  HR_ASSIGN_OR_RETURN(*resized, PartOf(*resized, box, ctx.call()));
  return absl::OkStatus();
}

absl::Status ResizedShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, WithImageSize(c, 1));
  c.set_output(0, std::move(shape));
  return c.num_inputs() > 2 ? CheckScales(c) : absl::OkStatus();
}

template <absl::StatusOr<Resizer> (*kMake)(const Node&)>
void Resizing(OpBuilder& op) {
  op.Attr("T: real").Traits(kWorthCaching).Shape(ResizedShape);
  op.Factory([](const Node& node) -> absl::StatusOr<Kernel> {
    HR_ASSIGN_OR_RETURN(const Resizer resize, kMake(node));
    return [resize](KernelContext& ctx) { return ResizeWhole(resize, ctx); };
  });
  RegisterDeferral(
      op.def().name, [](const Node& node) -> std::optional<DeferralRule> {
        const absl::StatusOr<Resizer> resize = kMake(node);
        if (!resize.ok()) return {};
        return DeferralRule{
            DeferralRule::Role::kSaves, /*inputs=*/0,
            [resize = *resize](KernelContext& ctx, const Box& box) {
              return ResizePart(resize, ctx, box);
            }};
      });
}

void GridAttrs(OpBuilder& op) {
  op.Attr("align_corners: bool = false")
      .Attr("half_pixel_centers: bool = false");
}

HR_REGISTER_OP(
    "ResizeBilinear(images: T, size: int32) -> (resized_images: float32)")
    .With(GridAttrs)
    .With(Resizing<OnGrid<ResizeBilinear>>);

HR_REGISTER_OP(
    "ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T)")
    .With(GridAttrs)
    .With(Resizing<OnGrid<ResizeNearest>>);

HR_REGISTER_OP(
    "ResizeBicubic(images: T, size: int32) -> (resized_images: float32)")
    .With(GridAttrs)
    .With(Resizing<OnGrid<ResizeWith<BicubicFilter>>>);

HR_REGISTER_OP(
    "ResizeArea(images: T, size: int32) -> (resized_images: float32)")
    .Attr("align_corners: bool = false")
    .With(Resizing<OnGrid<ResizeWith<AreaFilter>>>);

HR_REGISTER_OP(
    "ScaleAndTranslate(images: T, size: int32, scale: float32, "
    "translation: float32) -> (resized_images: float32)")
    .Attr("kernel_type: string = 'lanczos3'")
    .Attr("antialias: bool = true")
    .With(Resizing<ScaleAndTranslate>);

}  // namespace
}  // namespace headrace::image
