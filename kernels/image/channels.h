// Conversion between gray, gray with alpha, RGB and RGBA.

#ifndef HEADRACE_KERNELS_IMAGE_CHANNELS_H_
#define HEADRACE_KERNELS_IMAGE_CHANNELS_H_

#include <cstdint>
#include <limits>
#include <type_traits>

namespace headrace::image {

// The sample that stands for white, or for opaque.
template <typename T>
inline constexpr T kFullScale =
    std::is_integral_v<T> ? std::numeric_limits<T>::max() : 1;

// The brightness of a colour by ITU-R BT.601, as a JPEG holds it.
template <typename T>
T Luma(T red, T green, T blue) {
  if constexpr (std::is_integral_v<T>) {
    return (19595U * red + 38470U * green + 7471U * blue + 32768) >> 16;
  } else {
    return 0.299f * red + 0.587f * green + 0.114f * blue;
  }
}

// Converts `count` pixels of 1 to 4 channels to as many of 1, 3 or 4. Alpha is
// dropped without blending, and is opaque where there was none.
template <typename T>
void ConvertChannels(const T* in, int in_channels, int64_t count, T* out,
                     int out_channels) {
  const int step = in_channels >= 3 ? 1 : 0;
  const bool has_alpha = in_channels % 2 == 0;
  for (; count > 0; --count, in += in_channels, out += out_channels) {
    if (out_channels == 1) {
      out[0] = step == 0 ? in[0] : Luma(in[0], in[1], in[2]);
      continue;
    }
    for (int c = 0; c < 3; ++c) out[c] = in[c * step];
    if (out_channels == 4) {
      out[3] = has_alpha ? in[in_channels - 1] : kFullScale<T>;
    }
  }
}

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_CHANNELS_H_
