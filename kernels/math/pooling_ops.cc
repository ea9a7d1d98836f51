// The maximum or the mean of each window of NHWC images. Padding is no part of
// any window.

#include <algorithm>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/fold.h"
#include "headrace/kernels/math/window.h"

namespace headrace::math {
namespace {

absl::StatusOr<Windows> PoolingWindows(const Node& node,
                                       const TensorShape& images) {
  HR_RETURN_IF_ERROR(CheckSpatialAttr(node, "ksize"));
  const absl::Span<const AttrValue> sizes = node.attr("ksize").list();
  return PlaceWindows(node, images, sizes[1].i(), sizes[2].i());
}

absl::Status PoolingShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape images, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const Windows windows, PoolingWindows(c.node(), images));
  c.set_output(
      0, {images.dim(0), windows.y.count, windows.x.count, images.dim(3)});
  return absl::OkStatus();
}

// The pixels of a window that are inside the image.
struct Interval {
  Interval(const WindowAxis& axis, int64_t index, int64_t pixels)
      : begin(std::clamp<int64_t>(axis.start(index), 0, pixels)),
        end(std::clamp<int64_t>(axis.start(index) + axis.size, 0, pixels)) {}

  int64_t begin;
  int64_t end;
};

// A sum is divided by its number of terms.
template <Fold kFold, typename F, typename T>
void PoolRow(const Tensor& images, int64_t index, Interval rows,
             const WindowAxis& windows, T* out) {
  const int64_t channels = images.dim(3);
  for (int64_t i = 0; i < windows.count; ++i, out += channels) {
    const Interval columns(windows, i, images.dim(2));
    std::fill_n(out, channels, Identity<T>(kFold));
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      const T* row = images.flat<T>().data() +
                     (index * images.dim(1) + y) * images.dim(2) * channels;
      for (int64_t x = columns.begin; x < columns.end; ++x) {
        std::transform(out, out + channels, row + x * channels, out, F());
      }
    }
    if constexpr (kFold == Fold::kSum) {
      const T count = (rows.end - rows.begin) * (columns.end - columns.begin);
      for (T& sum : absl::MakeSpan(out, channels)) sum /= count;
    }
  }
}

template <Fold kFold, typename F, TypeSet kTypes>
absl::Status Pool(KernelContext& ctx) {
  return ComputeWidened(ctx, [&](const Tensor& images, Tensor& out) {
    return Dispatch<kTypes>(images.dtype(), [&]<typename T>() -> absl::Status {
      HR_ASSIGN_OR_RETURN(const Windows windows,
                          PoolingWindows(ctx.node(), images.shape()));
      for (int64_t row = 0; row < out.dim(0) * out.dim(1); ++row) {
        HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
        PoolRow<kFold, F>(
            images, row / out.dim(1),
            Interval(windows.y, row % out.dim(1), images.dim(1)), windows.x,
            &out.mutable_flat<T>()[row * out.dim(2) * out.dim(3)]);
      }
      return absl::OkStatus();
    });
  });
}

HR_REGISTER_OP("MaxPool(input: T) -> (output: T)")
    .Attr("T: real = float32")
    .Attr("ksize: list(int)")
    .With(WindowAttrs)
    .Attr("explicit_paddings: list(int) = []")
    .Shape(PoolingShape)
    .Compute(Pool<Fold::kMaximum, Maximum, kIntegerTypes | kWideFloatTypes>);
HR_REGISTER_OP("AvgPool(value: T) -> (output: T)")
    .Attr("T: floating")
    .Attr("ksize: list(int)")
    .With(WindowAttrs)
    .Shape(PoolingShape)
    .Compute(Pool<Fold::kSum, Add, kWideFloatTypes>);

}  // namespace
}  // namespace headrace::math
