// Convolutions of NHWC images. Each image is copied into a frame of zeros, so
// that the loops need not know where its edges are.

#include <algorithm>
#include <type_traits>
#include <vector>

#include "headrace/framework/platform/subnormals.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/matrix_product.h"
#include "headrace/kernels/math/simd_loops.h"
#include "headrace/kernels/math/window.h"

namespace headrace::math {
namespace {

// The filter's shape is [height, width, input channels, n]. A depthwise one
// makes n channels of each input channel, and a full one makes n in all.
template <bool kDepthwise>
absl::Status ConvolutionShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape images, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const TensorShape filter, c.WithRank(1, 4));
  if (filter.dim(2) == 0 ||
      !images.Subshape(3).IsCompatibleWith({filter.dim(2)})) {
    return InvalidArgument("images of shape ", images, " need a filter for ",
                           "their channels, not one of shape ", filter);
  }
  HR_ASSIGN_OR_RETURN(
      const Windows windows,
      PlaceWindows(c.node(), images, filter.dim(0), filter.dim(1)));
  const int64_t inputs = std::max(images.dim(3), filter.dim(2));
  const int64_t channels =
      kDepthwise ? MultiplyDims(inputs, filter.dim(3)) : filter.dim(3);
  c.set_output(0, {images.dim(0), windows.y.count, windows.x.count, channels});
  return absl::OkStatus();
}

// Copies what the windows cover of image `index` to its place in `frame`, whose
// channels are the image's, each repeated equally often.
template <typename T>
void CopyIntoFrame(const Tensor& images, int64_t index, const Windows& windows,
                   Tensor& frame) {
  const int64_t top = windows.y.padding;
  const int64_t left = windows.x.padding;
  const int64_t height = std::min(images.dim(1), frame.dim(0) - top);
  const int64_t width = std::min(images.dim(2), frame.dim(1) - left);
  const int64_t channels = images.dim(3);
  const int64_t copies = frame.dim(2) / channels;
  for (int64_t y = 0; y < height && width > 0; ++y) {
    const T* from =
        &images
             .flat<T>()[(index * images.dim(1) + y) * images.dim(2) * channels];
    T* to = &frame.mutable_flat<T>()[((top + y) * frame.dim(1) + left) *
                                     frame.dim(2)];
    if (copies == 1) {
      std::copy_n(from, width * channels, to);
      continue;
    }
    for (int64_t i = 0; i < width * channels; ++i) {
      to = std::fill_n(to, copies, from[i]);
    }
  }
}

// Where each of a window's pixels lies in a frame, counted from the first.
std::vector<int64_t> TapOffsets(const Windows& windows, const Tensor& frame) {
  std::vector<int64_t> offsets;
  for (int64_t y = 0; y < windows.y.size; ++y) {
    for (int64_t x = 0; x < windows.x.size; ++x) {
      offsets.push_back(
          (y * windows.y.dilation * frame.dim(1) + x * windows.x.dilation) *
          frame.dim(2));
    }
  }
  return offsets;
}

// Computes a row of the output as the product of its windows and the filter.
template <typename T>
class FullRows {
 public:
  static constexpr bool kDepthwise = false;

  absl::Status Prepare(const Tensor& filter, WindowAxis x) {
    filter_ = filter;
    x_ = x;
    return patches_.Reallocate(filter.dtype(),
                               {x.count, filter.size() / filter.dim(3)});
  }

  void Compute(const T* in, absl::Span<const int64_t> taps, T* out) {
    const int64_t channels = filter_.dim(2);
    const int64_t run = x_.dilation == 1 ? x_.size : 1;  // Of adjacent taps.
    T* next = patches_.mutable_flat<T>().data();
    for (int64_t i = 0; i < x_.count; ++i) {
      const T* window = in + i * x_.stride * channels;
      for (size_t tap = 0; tap < taps.size(); tap += run) {
        next = std::copy_n(window + taps[tap], run * channels, next);
      }
    }
    MultiplyMatrices(patches_.flat<T>().data(), filter_.flat<T>().data(), out,
                     x_.count, patches_.dim(1), filter_.dim(3));
  }

 private:
  Tensor filter_;
  WindowAxis x_;
  Tensor patches_;
};

// Computes a row of the output as a weighted sum of shifted rows.
template <typename T>
class DepthwiseRows {
 public:
  static constexpr bool kDepthwise = true;

  absl::Status Prepare(const Tensor& filter, WindowAxis x) {
    x_ = x;
    channels_ = filter.dim(2) * filter.dim(3);
    const int64_t taps = filter.dim(0) * filter.dim(1);
    HR_RETURN_IF_ERROR(
        weights_.Reallocate(filter.dtype(), {taps, channels_ + kMaxLanes}));
    T* next = weights_.mutable_flat<T>().data();
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = 0; i < weights_.dim(1); ++i) {
        *next++ = filter.flat<T>()[tap * channels_ + i % channels_];
      }
    }
    return absl::OkStatus();
  }

  void Compute(const T* in, absl::Span<const int64_t> taps, T* out) const {
    const WithoutSubnormals flush;
    if (x_.stride == 1) return SumTaps(in, taps, out, x_.count * channels_);
    for (int64_t i = 0; i < x_.count; ++i) {
      SumTaps(in + i * x_.stride * channels_, taps, out + i * channels_,
              channels_);
    }
  }

 private:
  void SumTaps(const T* in, absl::Span<const int64_t> taps, T* out,
               int64_t size) const {
    const T* weights = weights_.flat<T>().data();
    if constexpr (std::is_same_v<T, float>) {
      SumFloatTaps(in, taps, weights, channels_, out, size);
    } else {
      std::fill_n(out, size, T(0));
      for (const int64_t tap : taps) {
        for (int64_t i = 0; i < size; ++i) {
          out[i] =
              Add()(out[i], Multiply()(in[tap + i], weights[i % channels_]));
        }
        weights += weights_.dim(1);
      }
    }
  }

  WindowAxis x_;
  int64_t channels_;
  Tensor weights_;
};

template <template <typename> class Rows, typename T>
absl::Status ConvolveAs(const KernelContext& ctx, const Tensor& images,
                        Tensor& out) {
  HR_ASSIGN_OR_RETURN(const Tensor filter, Cast(ctx.input(1), images.dtype()));
  HR_ASSIGN_OR_RETURN(
      const Windows windows,
      PlaceWindows(ctx.node(), images.shape(), filter.dim(0), filter.dim(1)));
  const int64_t channels = Rows<T>::kDepthwise ? out.dim(3) : images.dim(3);
  HR_ASSIGN_OR_RETURN(
      Tensor frame, Zeros(images.dtype(),
                          {windows.y.extent(), windows.x.extent(), channels}));
  const std::vector<int64_t> taps = TapOffsets(windows, frame);
  Rows<T> rows;
  HR_RETURN_IF_ERROR(rows.Prepare(filter, windows.x));
  T* next = out.mutable_flat<T>().data();
  for (int64_t index = 0; index < images.dim(0); ++index) {
    CopyIntoFrame<T>(images, index, windows, frame);
    for (int64_t y = 0; y < windows.y.count; ++y) {
      HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      const int64_t first = y * windows.y.stride * frame.dim(1) * channels;
      rows.Compute(&frame.flat<T>()[first], taps, next);
      next += out.dim(2) * out.dim(3);
    }
  }
  return absl::OkStatus();
}

template <bool kDepthwise>
absl::Status Convolve(KernelContext& ctx) {
  constexpr TypeSet kTypes = kWideFloatTypes | TypesOf(DataType::kInt32);
  return ComputeWidened(ctx, [&](const Tensor& images, Tensor& out) {
    return Dispatch<kTypes>(images.dtype(), [&]<typename T>() {
      // With one channel the two are the same, and this is the faster.
      return kDepthwise || images.dim(3) == 1
                 ? ConvolveAs<DepthwiseRows, T>(ctx, images, out)
                 : ConvolveAs<FullRows, T>(ctx, images, out);
    });
  });
}

void ConvolutionAttrs(OpBuilder& op) {
  op.With(WindowAttrs)
      .Attr("T: {floating, int32}")
      .Attr("explicit_paddings: list(int) = []")
      .Attr("dilations: list(int) = [1, 1, 1, 1]");
}

HR_REGISTER_OP("Conv2D(input: T, filter: T) -> (output: T)")
    .With(ConvolutionAttrs)
    .Attr("use_cudnn_on_gpu: bool = true")
    .Shape(ConvolutionShape<false>)
    .Compute(Convolve<false>);
HR_REGISTER_OP("DepthwiseConv2dNative(input: T, filter: T) -> (output: T)")
    .With(ConvolutionAttrs)
    .Shape(ConvolutionShape<true>)
    .Compute(Convolve<true>);

}  // namespace
}  // namespace headrace::math
