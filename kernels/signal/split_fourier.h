#ifndef HEADRACE_KERNELS_SIGNAL_SPLIT_FOURIER_H_
#define HEADRACE_KERNELS_SIGNAL_SPLIT_FOURIER_H_

#include <complex>
#include <cstdint>
#include <vector>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/kernels/signal/butterflies.h"

namespace headrace::spectral {

// The fast path of Fourier<float>, for one long signal. One object serves one
// thread.
class SplitFourier {
 public:
  // Lengths from 16 to 2^22 with no prime factor above 7.
  static bool Supports(int64_t length);

  explicit SplitFourier(int length);

  // The two may be the same.
  void Forward(const std::complex<float>* signal,
               std::complex<float>* spectrum);

  struct Plan {
    Butterflies down;    // A column.
    Butterflies across;  // A row.
    // What each point is multiplied by between the two, in the signal's order.
    std::vector<float> cosines;
    std::vector<float> sines;
  };

 private:
  Plan plan_;
  TileMemory work_;
};

}  // namespace headrace::spectral

#endif  // HEADRACE_KERNELS_SIGNAL_SPLIT_FOURIER_H_
