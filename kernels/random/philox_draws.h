// How Philox's words become single numbers. The values are TensorFlow's, so
// nothing here may change, not even the order of two roundings.

#ifndef HEADRACE_KERNELS_RANDOM_PHILOX_DRAWS_H_
#define HEADRACE_KERNELS_RANDOM_PHILOX_DRAWS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "headrace/framework/philox.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace::sampling {

// The sequence without its first `blocks` blocks.
constexpr Philox Skip(const Philox& philox, uint64_t blocks) {
  const uint64_t low = philox.counter_low + blocks;
  return {philox.key, low, philox.counter_high + (low < blocks)};
}

// In [0, 1): the lowest bits of a word, as many as T has after the point.
template <typename T>
T Unit(uint32_t word) {
  constexpr int kBits = std::is_same_v<T, float>     ? 23
                        : std::is_same_v<T, Float16> ? 10
                                                     : 7;
  constexpr int32_t kSteps = 1 << kBits;
  return T(static_cast<float>(static_cast<int32_t>(word % kSteps)) / kSteps);
}

inline double UnitDouble(uint32_t high, uint32_t low) {
  constexpr uint64_t kSteps = uint64_t{1} << 52;
  return static_cast<int64_t>(Philox::Join(low, high) % kSteps) * 0x1p-52;
}

// The numbers of the floating type T that one block gives.
template <typename T>
inline constexpr int kPerBlock = std::is_same_v<T, double> ? 2 : 4;

template <typename T>
std::array<T, kPerBlock<T>> UnitsOf(const Philox::Block& block) {
  if constexpr (std::is_same_v<T, double>) {
    return {UnitDouble(block[0], block[1]), UnitDouble(block[2], block[3])};
  } else {
    return {Unit<T>(block[0]), Unit<T>(block[1]), Unit<T>(block[2]),
            Unit<T>(block[3])};
  }
}

// Keeps the logarithm in Box and Muller's method finite.
inline constexpr double kLeastUnit = 1e-7;

// Two standard normal values from two in [0, 1), by Box and Muller's method.
template <typename Real>
std::array<Real, 2> BoxMuller(Real for_radius, Real for_angle) {
  const Real radius =
      std::sqrt(-2 * std::log(std::max<Real>(for_radius, kLeastUnit)));
  const Real angle = 2 * std::numbers::pi * for_angle;
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

// Standard normal values. `Real` is float or double.
template <typename Real>
std::array<Real, kPerBlock<Real>> NormalsOf(const Philox::Block& block) {
  std::array<Real, kPerBlock<Real>> values = UnitsOf<Real>(block);
  for (int i = 0; i < kPerBlock<Real>; i += 2) {
    std::ranges::copy(BoxMuller(values[i], values[i + 1]), &values[i]);
  }
  return values;
}

// Takes the words of a sequence in order.
class PhiloxReader {
 public:
  explicit PhiloxReader(const Philox& philox) : philox_(philox) {}

  uint32_t Next() {
    if (next_ % 4 == 0) block_ = philox_.At(next_ / 4);
    return block_[next_++ % 4];
  }

  // In [0, 1).
  float NextFloat() { return Unit<float>(Next()); }
  double NextDouble() {
    const uint32_t high = Next();
    return UnitDouble(high, Next());
  }

  // In [0, bound), without bias. Requires that `bound` is positive.
  uint32_t NextBelow(uint32_t bound) {
    const uint32_t least = std::has_single_bit(bound) ? 0 : -bound % bound;
    uint32_t word = Next();
    while (word < least) word = Next();
    return word % bound;
  }

 private:
  Philox philox_;
  Philox::Block block_ = {};
  uint64_t next_ = 0;
};

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_PHILOX_DRAWS_H_
