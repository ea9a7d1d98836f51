#ifndef HEADRACE_KERNELS_MATH_LARGEST_H_
#define HEADRACE_KERNELS_MATH_LARGEST_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace headrace::math {

// Finds the largest few of 32-bit numbers. It keeps its buffers from row to
// row. Not thread-safe.
class LargestFinder {
 public:
  // Fills `positions` with those of the largest values, largest first, and
  // equal ones in their order. NaN is above every number, and the two zeros are
  // equal. There are at least as many values, and fewer than 2^31.
  void Find(absl::Span<const float> values, absl::Span<int32_t> positions);
  void Find(absl::Span<const int32_t> values, absl::Span<int32_t> positions);

 private:
  std::vector<int32_t> keys_;
  std::vector<int32_t> candidates_;
  std::vector<int64_t> pairs_;
};

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_LARGEST_H_
