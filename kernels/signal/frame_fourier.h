#ifndef HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_
#define HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_

#include <complex>
#include <cstdint>
#include <vector>

namespace headrace::spectral {

// The fast path of Fourier<float>::Forward for the frames of a spectrogram. It
// gives each frame a vector lane, which Eigen's transform cannot do. One object
// serves one thread.
class FrameFourier {
 public:
  // Even lengths from 4 to 4096 with no prime factor above 5.
  static bool Supports(int64_t length);

  explicit FrameFourier(int length);

  int length() const { return places_.size(); }

  // Writes length / 2 + 1 bins for each of `count` rows of `width` samples. A
  // row is cut to the length, or padded with zeros.
  void Forward(const float* frames, int64_t count, int64_t width,
               std::complex<float>* spectra);

 private:
  // Where each sample goes, so that the butterflies can work in place.
  std::vector<int> places_;
  std::vector<int> radices_;  // Of each pass of butterflies.
  // exp(-2 pi i k / length) for k below the length.
  std::vector<std::complex<float>> roots_;
  std::vector<float> work_;
};

}  // namespace headrace::spectral

#endif  // HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_
