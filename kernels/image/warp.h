// The loops over one row of a projective transform's result.

#ifndef HEADRACE_KERNELS_IMAGE_WARP_H_
#define HEADRACE_KERNELS_IMAGE_WARP_H_

#include <array>
#include <cstdint>
#include <vector>

namespace headrace::image {

// What lies beyond the edge of an image.
enum class Fill { kConstant, kNearest, kReflect, kWrap };

// Maps the result's positions to those of an image of this size.
struct Projection {
  std::array<float, 8> matrix;
  Fill fill;
  int64_t height;
  int64_t width;
};

// Sets `xs` and `ys` to the positions that the first `count` pixels of row `y`
// come from. One is outside the image, or NaN, only where the constant applies.
void ProjectRow(const Projection& projection, int64_t y, int64_t count,
                float* xs, float* ys);

// Interpolates `image` bilinearly at `count` positions. It leaves out those
// near or beyond an edge and the last few, and sets `rest` to their indices.
// What it writes in their places has no meaning.
void BlendInterior(const float* image, int64_t height, int64_t width,
                   int64_t channels, const float* xs, const float* ys,
                   int64_t count, float* out, std::vector<int64_t>& rest);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_WARP_H_
