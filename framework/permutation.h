#ifndef HEADRACE_FRAMEWORK_PERMUTATION_H_
#define HEADRACE_FRAMEWORK_PERMUTATION_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "headrace/framework/random.h"

namespace headrace {

// The place of `index` in the random permutation of [0, max_index] that `key`
// selects. Checkpoints depend on it, so it may never change.
//
// A Feistel network permutes a range of 2^bits numbers. Applying it until the
// result is small enough again permutes any shorter one.
inline uint64_t Permute(uint64_t index, uint64_t max_index, uint64_t key) {
  constexpr int kRounds = 6;
  // Narrower halves would make some permutations much likelier than others.
  constexpr int kMinHalfBits = 4;
  const int half =
      std::max<int>((std::bit_width(max_index) + 1) / 2, kMinHalfBits);
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    uint64_t left = index >> half;
    uint64_t right = index & mask;
    for (int round = 0; round < kRounds; ++round) {
      left ^= MixKeys(key, right * kRounds + round) & mask;
      std::swap(left, right);
    }
    index = left << half | right;
  } while (index > max_index);
  return index;
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PERMUTATION_H_
