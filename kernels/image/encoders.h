// From pixels to image files. An image has one frame and is not empty.

#ifndef HEADRACE_KERNELS_IMAGE_ENCODERS_H_
#define HEADRACE_KERNELS_IMAGE_ENCODERS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "headrace/kernels/image/codec.h"

namespace headrace::image {

struct JpegSettings {
  int quality = 95;  // From 0 to 100.
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_in_cm = false;  // Otherwise in pixels an inch.
  uint16_t x_density = 300;
  uint16_t y_density = 300;
  std::string xmp_metadata;
};

// The image has 1 or 3 channels.
absl::StatusOr<std::string> EncodeJpeg(const uint8_t* pixels,
                                       const Layout& layout,
                                       const JpegSettings& settings);

// The image has 1 to 4 channels. With `wide`, samples have 16 bits in the
// machine's byte order. `compression` is one of zlib's levels.
absl::StatusOr<std::string> EncodePng(const uint8_t* pixels,
                                      const Layout& layout, bool wide,
                                      int compression);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_ENCODERS_H_
