#ifndef HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_H_
#define HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_H_

#include <complex>
#include <cstdint>
#include <vector>

namespace headrace::spectral {

// The plan of a transform that works in place, by butterflies of 2 to 7 points.
struct Butterflies {
  // Whether a positive length has no prime factor above 7.
  static bool Supports(int64_t points);

  explicit Butterflies(int points);

  int points() const { return static_cast<int>(places.size()); }

  std::vector<int> places;   // Where each point must be put first.
  std::vector<int> radices;  // Of each pass.
  // exp(-pi i k / points) for k below twice the points.
  std::vector<std::complex<float>> roots;
};

}  // namespace headrace::spectral

#endif  // HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_H_
