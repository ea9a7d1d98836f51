#include "headrace/kernels/signal/fourier.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numbers>
#include <optional>
#include <type_traits>
#include <vector>

#include "headrace/kernels/signal/split_fourier.h"
#include "unsupported/Eigen/FFT"

namespace headrace::spectral {
namespace {

// Eigen's cost grows with the sum of the length's prime factors.
bool HasOnlySmallFactors(int length) {
  for (int factor = 2; factor < 32; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

}  // namespace

// Other lengths go by Bluestein's algorithm, which writes the transform as a
// convolution with a chirp, and does that by transforms of a power of two.
template <typename T>
struct Fourier<T>::Plan {
  static constexpr bool kMaySplit = std::is_same_v<T, float>;

  explicit Plan(int length) {
    fft.SetFlag(Eigen::FFT<T>::HalfSpectrum);
    // Eigen cannot factor 1.
    const bool is_plain = length > 1 && HasOnlySmallFactors(length);
    const int size = is_plain ? length : std::bit_ceil(2u * length);
    if (kMaySplit && SplitFourier::Supports(size)) split.emplace(size);
    if (is_plain && !split) return;
    buffer.resize(size);
    product.resize(size);
    if (is_plain) return;
    for (int64_t i = 0; i < length; ++i) {
      const double turns = static_cast<double>(i * i % (2 * length)) / length;
      chirp.emplace_back(std::polar(1.0, -std::numbers::pi * turns));
      buffer[i] = buffer[(size - i) % size] = std::conj(chirp[i]);
    }
    kernel.resize(size);
    Run(buffer.data(), kernel.data(), size);
    for (Complex& bin : kernel) bin /= static_cast<T>(size);
  }

  // Whether Eigen does all the work.
  bool direct() const { return buffer.empty(); }

  void Run(const Complex* signal, Complex* spectrum, int size) {
    if constexpr (kMaySplit) {
      if (split) return split->Forward(signal, spectrum);
    }
    fft.fwd(spectrum, signal, size);
  }

  // Passes the first `count` bins of the transform of signal(i) to `store`.
  void Transform(auto signal, int count, auto store) {
    const int size = buffer.size();
    if (chirp.empty()) {
      for (int i = 0; i < size; ++i) buffer[i] = signal(i);
      Run(buffer.data(), product.data(), size);
      for (int i = 0; i < count; ++i) store(i, product[i]);
      return;
    }
    const int length = chirp.size();
    for (int i = 0; i < length; ++i) buffer[i] = signal(i) * chirp[i];
    std::fill(buffer.begin() + length, buffer.end(), Complex());
    Run(buffer.data(), product.data(), size);
    for (int i = 0; i < size; ++i)
      product[i] = std::conj(product[i] * kernel[i]);
    Run(product.data(), buffer.data(), size);
    for (int i = 0; i < count; ++i) store(i, std::conj(buffer[i]) * chirp[i]);
  }

  Eigen::FFT<T> fft;
  std::optional<SplitFourier> split;
  std::vector<Complex> chirp;
  std::vector<Complex> kernel;
  std::vector<Complex> buffer;
  std::vector<Complex> product;
};

template <typename T>
Fourier<T>::Fourier(int length)
    : length_(length), plan_(std::make_unique<Plan>(length)) {}

template <typename T>
Fourier<T>::~Fourier() = default;

template <typename T>
void Fourier<T>::Forward(const Complex* signal, Complex* spectrum) {
  if (plan_->chirp.empty()) return plan_->Run(signal, spectrum, length_);
  plan_->Transform([&](int i) { return signal[i]; }, length_,
                   [&](int i, Complex bin) { spectrum[i] = bin; });
}

template <typename T>
void Fourier<T>::Forward(const T* signal, Complex* spectrum) {
  if (plan_->direct()) return plan_->fft.fwd(spectrum, signal, length_);
  plan_->Transform([&](int i) { return signal[i]; }, length_ / 2 + 1,
                   [&](int i, Complex bin) { spectrum[i] = bin; });
}

// An inverse transform is a forward one between two conjugations.

template <typename T>
void Fourier<T>::Inverse(const Complex* spectrum, Complex* signal) {
  if (plan_->direct()) return plan_->fft.inv(signal, spectrum, length_);
  const T scale = T(1) / length_;
  plan_->Transform([=](int i) { return std::conj(spectrum[i]); }, length_,
                   [=](int i, Complex sum) {
                     signal[i] = {sum.real() * scale, sum.imag() * -scale};
                   });
}

template <typename T>
void Fourier<T>::Inverse(const Complex* spectrum, T* signal) {
  if (plan_->direct()) return plan_->fft.inv(signal, spectrum, length_);
  plan_->Transform(
      [&](int i) {
        return i <= length_ / 2 ? std::conj(spectrum[i])
                                : spectrum[length_ - i];
      },
      length_, [&](int i, Complex sum) { signal[i] = sum.real() / length_; });
}

template class Fourier<float>;
template class Fourier<double>;

}  // namespace headrace::spectral
