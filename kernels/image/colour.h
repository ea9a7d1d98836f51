// Functions of each pixel's channels, of which there are three unless stated.
// `in` holds whole pixels, and `out` is either the same memory or apart from
// it.

#ifndef HEADRACE_KERNELS_IMAGE_COLOUR_H_
#define HEADRACE_KERNELS_IMAGE_COLOUR_H_

#include <cstddef>

#include "absl/types/span.h"

namespace headrace::image {

enum class ColourMap {
  kRgbToHsv,
  kHsvToRgb,
  kTurnHue,          // By `amount` whole turns.
  kScaleSaturation,  // By the factor `amount`, to at most 1.
};

void MapColours(ColourMap map, float amount, absl::Span<const float> in,
                float* out);
void MapColours(ColourMap map, double amount, absl::Span<const double> in,
                double* out);

// Multiplies each pixel, as a row, by a matrix of 3 rows and 1 or 3 columns.
void MixChannels(absl::Span<const float> matrix, absl::Span<const float> in,
                 float* out);
void MixChannels(absl::Span<const double> matrix, absl::Span<const double> in,
                 double* out);

// Moves each sample of one image away from its channel's mean.
void StretchContrast(absl::Span<const float> in, size_t channels, float factor,
                     float* out);
void StretchContrast(absl::Span<const double> in, size_t channels,
                     double factor, double* out);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_COLOUR_H_
