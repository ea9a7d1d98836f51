#ifndef HEADRACE_KERNELS_IMAGE_MIRROR_H_
#define HEADRACE_KERNELS_IMAGE_MIRROR_H_

#include <cstdint>

namespace headrace::image {

// Copies `rows` rows of `width` pixels, each with its pixels in reverse order.
// All sizes are positive, and `in` and `out` do not overlap.
void MirrorRows(const char* in, int64_t rows, int64_t width,
                int64_t pixel_bytes, char* out);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_MIRROR_H_
