#include "headrace/kernels/image/conform.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "absl/types/span.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/channels.h"

namespace headrace::image {
namespace {

// Calls `visit` with a value of the type of `dtype`.
template <typename Visit>
auto WithSampleType(DataType dtype, const Visit& visit) {
  if (dtype == DataType::kUint8) return visit(uint8_t{});
  if (dtype == DataType::kUint16) return visit(uint16_t{});
  return visit(float{});
}

// The same brightness in another type, as convert_image_dtype has it between
// integers and from them.
template <typename To, typename From>
To Rescale(From value) {
  if constexpr (std::is_floating_point_v<To>) {
    return value * (1.0f / kFullScale<From>);
  } else if constexpr (std::is_floating_point_v<From>) {
    return static_cast<To>(value * kFullScale<To> + 0.5f);
  } else {
    return uint32_t{value} << 8 * sizeof(To) >> 8 * sizeof(From);
  }
}

template <typename From, typename To>
absl::Status ConvertSamples(absl::Span<const From> in, bool unscaled,
                            absl::Span<To> out) {
  if (std::is_integral_v<To> && (unscaled || std::is_floating_point_v<From>)) {
    const float most = unscaled ? kFullScale<To> : 1;
    const auto misfit = std::ranges::find_if_not(
        in, [most](float value) { return value >= 0 && value <= most; });
    if (misfit != in.end()) {
      return InvalidArgument("the image has a sample of ", +*misfit,
                             ", but its dtype can hold only those from 0 to ",
                             most,
                             "; decode_image with dtype=float32 gives the "
                             "samples as they are");
    }
  }
  if (unscaled) {
    std::ranges::transform(in, out.begin(),
                           [](From value) { return static_cast<To>(value); });
  } else {
    std::ranges::transform(in, out.begin(),
                           [](From value) { return Rescale<To>(value); });
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> WithDtype(const Tensor& image, bool unscaled,
                                 DataType dtype) {
  Tensor result;
  HR_RETURN_IF_ERROR(result.Reallocate(dtype, image.shape()));
  HR_RETURN_IF_ERROR(WithSampleType(image.dtype(), [&]<typename From>(From) {
    return WithSampleType(dtype, [&]<typename To>(To) {
      return ConvertSamples(image.flat<From>(), unscaled,
                            result.mutable_flat<To>());
    });
  }));
  return result;
}

absl::StatusOr<Tensor> WithChannels(const Tensor& image, int channels) {
  TensorShape shape = image.shape();
  const int own = shape.dim(shape.rank() - 1);
  shape.set_dim(shape.rank() - 1, channels);
  Tensor result;
  HR_RETURN_IF_ERROR(result.Reallocate(image.dtype(), std::move(shape)));
  WithSampleType(image.dtype(), [&]<typename T>(T) {
    ConvertChannels(image.flat<T>().data(), own, image.size() / own,
                    result.mutable_flat<T>().data(), channels);
  });
  return result;
}

absl::StatusOr<Tensor> Turned(const Tensor& image, const Layout& layout,
                              Orientation orientation) {
  const Layout upright = orientation.Upright(layout);
  TensorShape shape = image.shape();
  shape.set_dim(shape.rank() - 3, upright.height);
  shape.set_dim(shape.rank() - 2, upright.width);
  Tensor result;
  HR_RETURN_IF_ERROR(result.Reallocate(image.dtype(), std::move(shape)));
  orientation.Turn(reinterpret_cast<const uint8_t*>(image.data()), layout,
                   BytesOf(result));
  return result;
}

}  // namespace

DataType DataTypeOf(Sample sample) {
  if (sample == Sample::kFloat) return DataType::kFloat32;
  return sample == Sample::kUint16 ? DataType::kUint16 : DataType::kUint8;
}

uint8_t* BytesOf(Tensor& tensor) {
  return reinterpret_cast<uint8_t*>(tensor.mutable_data());
}

bool Conforms(const Layout& layout, const Target& target) {
  return target.orientation.is_upright() &&
         target.dtype == DataTypeOf(layout.sample) &&
         (target.channels == 0 || target.channels == layout.channels);
}

absl::StatusOr<Tensor> Conform(Tensor image, const Layout& layout,
                               const Target& target) {
  if (!target.orientation.is_upright()) {
    HR_ASSIGN_OR_RETURN(image, Turned(image, layout, target.orientation));
  }
  if (target.dtype != image.dtype()) {
    HR_ASSIGN_OR_RETURN(image, WithDtype(image, layout.unscaled, target.dtype));
  }
  if (target.channels != 0 && target.channels != layout.channels) {
    HR_ASSIGN_OR_RETURN(image, WithChannels(image, target.channels));
  }
  return image;
}

}  // namespace headrace::image
