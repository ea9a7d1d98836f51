// The arithmetic of resizing, on images whose rows and samples are contiguous.

#ifndef HEADRACE_KERNELS_IMAGE_RESAMPLE_H_
#define HEADRACE_KERNELS_IMAGE_RESAMPLE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hwy/aligned_allocator.h"

namespace headrace::image {

// An output position as a blend of two input positions.
struct Blend {
  int32_t low = 0;
  int32_t high = 0;
  float weight = 0;  // Of `high`.
};

// Computes low + (high - low) * weight along each row, and then between rows.
// It keeps its buffers from image to image. Not thread-safe.
class BilinearResampler {
 public:
  // Prepares for inputs that are `width` pixels wide. A row of the input or the
  // output must have fewer than 2^31 samples.
  void SetColumns(absl::Span<const Blend> columns, int64_t width,
                  int64_t channels, bool input_is_bytes);

  void Run(const uint8_t* in, absl::Span<const Blend> rows, float* out);
  void Run(const float* in, absl::Span<const Blend> rows, float* out);

  // How to resample one row.
  struct Plan {
    int64_t channels = 0;
    int64_t in_samples = 0;
    int64_t out_samples = 0;
    std::vector<Blend> pixels;  // With positions that count samples.
    // For bytes, if each group of four output samples comes from 16 adjacent
    // ones: where those start, and for each sample a byte shuffle that puts
    // low and high in the halves of a word, and a weight. Otherwise empty.
    std::vector<int32_t> group_starts;
    std::vector<uint32_t> shuffles;
    std::vector<float> weights;
  };

 private:
  bool PlanShuffles();

  Plan plan_;
  hwy::AlignedVector<float> row_buffers_;
};

// For each output position, a weighted sum of adjacent input positions.
struct Filter {
  struct Span {
    int64_t first = 0;
    int64_t count = 0;
    int64_t first_weight = 0;
  };

  // Starts the next output position, as a sum of nothing.
  void AddOutput() {
    spans.push_back({.first_weight = static_cast<int64_t>(weights.size())});
  }
  // Adds to the last output. `position` is the previous one again, or the next.
  void AddTap(int64_t position, float weight) {
    Span& span = spans.back();
    if (span.count == 0) span.first = position;
    if (position == span.first + span.count) {
      ++span.count;
      weights.push_back(0);
    }
    weights.back() += weight;
  }

  std::vector<Span> spans;
  std::vector<float> weights;
};

// Applies `rows` and then `columns` to an image that is `width` pixels wide.
void ApplyFilters(const uint8_t* in, int64_t width, int64_t channels,
                  const Filter& rows, const Filter& columns, float* out);
void ApplyFilters(const float* in, int64_t width, int64_t channels,
                  const Filter& rows, const Filter& columns, float* out);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_RESAMPLE_H_
