// From a JPEG's coefficients to its pixels. The arithmetic is libjpeg-turbo's,
// with its fast integer transform and its triangular upsampling, bit for bit.

#ifndef HEADRACE_KERNELS_IMAGE_JPEG_PIXELS_H_
#define HEADRACE_KERNELS_IMAGE_JPEG_PIXELS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/types/span.h"

namespace headrace::image {

// The functions on rows work in whole vectors. They may touch this many samples
// or pixels after a row's end, and read one sample before its start.
inline constexpr size_t kRowSlack = 64;

// The coefficients of 8 x 8 blocks that lie side by side.
struct BlockGroup {
  static constexpr int kBlocks = 4;
  static constexpr int kWidth = 8 * kBlocks;

  int16_t* block(size_t index) { return values + 8 * index; }

  alignas(64) int16_t values[8 * kWidth] = {};
};

// A quantization table, with the transform's own factors folded in.
struct Multipliers {
  void Assign(std::span<const uint16_t, 64> quantizers);

  alignas(16) int16_t values[64];
};

// Writes eight rows of samples for groups that lie side by side, and sets the
// coefficients back to zero.
void InverseTransform(absl::Span<BlockGroup> groups,
                      const Multipliers& multipliers, uint8_t* out,
                      size_t stride);

// The samples for one row of pixels.
struct YccRow {
  const uint8_t* luma;
  // Cb and Cr: the nearest row, and the next nearest if the height is halved.
  const uint8_t* near[2];
  const uint8_t* far[2];
  bool half_width = false;
  bool half_height = false;
  bool odd_row = false;
};

void YccToRgb(const YccRow& row, size_t width, uint8_t* out);
void GrayToRgb(const uint8_t* gray, size_t width, uint8_t* out);

// Writes the means of `count` boxes, whose sides are 1, 2, 4 or 8.
void AverageBoxes(const uint8_t* in, size_t stride, int box_height,
                  int box_width, size_t count, uint8_t* out);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_JPEG_PIXELS_H_
