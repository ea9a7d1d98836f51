// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the generator behind all
// the values that must equal TensorFlow's.

#ifndef HEADRACE_FRAMEWORK_PHILOX_H_
#define HEADRACE_FRAMEWORK_PHILOX_H_

#include <array>
#include <cstdint>

namespace headrace {

// A sequence of blocks, each of which is computed from its index alone.
struct Philox {
  using Block = std::array<uint32_t, 4>;

  static constexpr int kRounds = 10;
  static constexpr uint32_t kMultipliers[] = {0xd2511f53, 0xcd9e8d57};
  static constexpr uint32_t kKeySteps[] = {0x9e3779b9, 0xbb67ae85};

  // The sequence of a seeded dataset.
  static constexpr Philox OfSeeds(uint64_t seed, uint64_t seed2) {
    return {seed, 0, seed2};
  }
  // The sequence of a stateless op, whose seeds may be poor ones such as 0, 1.
  static constexpr Philox OfStatelessSeeds(uint64_t seed, uint64_t seed2) {
    const Block mixed = Philox{0x02461e29'3ec8f720, seed, seed2}.At(0);
    return {Join(mixed[0], mixed[1]), 0, Join(mixed[2], mixed[3])};
  }

  constexpr Block At(uint64_t index) const {
    const uint64_t low = counter_low + index;
    const uint64_t high = counter_high + (low < index);
    Block x = {Low(low), High(low), Low(high), High(high)};
    uint32_t k0 = Low(key);
    uint32_t k1 = High(key);
    for (int round = 0; round < kRounds; ++round) {
      const uint64_t a = uint64_t{kMultipliers[0]} * x[0];
      const uint64_t b = uint64_t{kMultipliers[1]} * x[2];
      x = {High(b) ^ x[1] ^ k0, Low(b), High(a) ^ x[3] ^ k1, Low(a)};
      k0 += kKeySteps[0];
      k1 += kKeySteps[1];
    }
    return x;
  }

  static constexpr uint32_t Low(uint64_t x) { return static_cast<uint32_t>(x); }
  static constexpr uint32_t High(uint64_t x) { return Low(x >> 32); }
  static constexpr uint64_t Join(uint32_t low, uint32_t high) {
    return uint64_t{high} << 32 | low;
  }

  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;
};

// The words of a sequence, by their index. It is fast where each index is near
// the one before.
class PhiloxWords {
 public:
  explicit PhiloxWords(const Philox& philox = {}) : philox_(philox) {}

  uint32_t At(uint64_t index) {
    const uint64_t number = index / 4;
    Kept& kept = kept_[number % kept_.size()];
    if (kept.number != number) kept = {number, philox_.At(number)};
    return kept.block[index % 4];
  }

 private:
  struct Kept {
    uint64_t number = ~uint64_t{0};
    Philox::Block block = {};
  };

  Philox philox_;
  std::array<Kept, 4> kept_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PHILOX_H_
