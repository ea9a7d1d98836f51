#ifndef HEADRACE_KERNELS_IMAGE_EXIF_H_
#define HEADRACE_KERNELS_IMAGE_EXIF_H_

#include <string_view>

#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/orientation.h"

namespace headrace::image {

// What the EXIF data of a JPEG, PNG, WebP or TIFF file says of its orientation.
// As in viewers, a picture is upright if that data is absent or unreadable.
Orientation ExifOrientation(std::string_view file, Format format);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_EXIF_H_
