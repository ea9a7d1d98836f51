#ifndef HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_
#define HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_

#include <complex>
#include <cstdint>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/kernels/signal/butterflies.h"

namespace headrace::spectral {

// The fast path of Fourier<float>::Forward for the frames of a spectrogram. It
// gives each frame a vector lane, which Eigen's transform cannot do. One object
// serves one thread.
class FrameFourier {
 public:
  // Even lengths from 4 to 4096 with no prime factor above 7.
  static bool Supports(int64_t length);

  explicit FrameFourier(int length) : plan_(length / 2) {}

  int length() const { return 2 * plan_.points(); }

  // Writes length / 2 + 1 bins for each of `count` rows of `width` samples. A
  // row is cut to the length, or padded with zeros.
  void Forward(const float* frames, int64_t count, int64_t width,
               std::complex<float>* spectra);

 private:
  Butterflies plan_;
  TileMemory work_;
};

}  // namespace headrace::spectral

#endif  // HEADRACE_KERNELS_SIGNAL_FRAME_FOURIER_H_
