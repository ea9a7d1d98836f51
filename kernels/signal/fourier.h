#ifndef HEADRACE_KERNELS_SIGNAL_FOURIER_H_
#define HEADRACE_KERNELS_SIGNAL_FOURIER_H_

#include <complex>
#include <memory>

namespace headrace::spectral {

// Discrete Fourier transforms of one length, in O(n log n) for any length. T is
// float or double. The inverses divide by the length. Input and output must not
// overlap, and one object serves one thread.
template <typename T>
class Fourier {
 public:
  using Complex = std::complex<T>;
  static constexpr int kMaxLength = 1 << 27;

  // `length` is in [1, kMaxLength].
  explicit Fourier(int length);
  ~Fourier();

  int length() const { return length_; }

  void Forward(const Complex* signal, Complex* spectrum);
  void Inverse(const Complex* spectrum, Complex* signal);

  // The spectrum of a real signal has only its first length / 2 + 1 bins.
  void Forward(const T* signal, Complex* spectrum);
  void Inverse(const Complex* spectrum, T* signal);

 private:
  struct Plan;

  const int length_;
  const std::unique_ptr<Plan> plan_;
};

}  // namespace headrace::spectral

#endif  // HEADRACE_KERNELS_SIGNAL_FOURIER_H_
