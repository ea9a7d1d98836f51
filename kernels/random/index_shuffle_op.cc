// A random permutation of [0, max_index], evaluated at single places.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/permutation.h"
#include "headrace/framework/random.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/random/seeds.h"

namespace headrace::sampling {
namespace {

// Four rounds of the Simon cipher (Beaulieu et al., 2013), keyed as in
// TensorFlow. It permutes the numbers of 2 * `half` bits.
class Simon {
 public:
  Simon(int half, uint64_t seed, uint64_t seed2)
      : half_(half), mask_((uint64_t{1} << half) - 1) {
    constexpr uint64_t kFirstKey = 498247692;
    constexpr uint64_t kScheduleConstant = 0xfffffffd;
    keys_ = {kFirstKey & mask_, seed & mask_, seed2 & mask_};
    keys_[3] = (kScheduleConstant & mask_) ^ keys_[0] ^
               RotateLeft(keys_[2], half - 3) ^ RotateLeft(keys_[2], half - 4);
  }

  uint64_t Encrypt(uint64_t value) const {
    uint64_t left = value >> half_;
    uint64_t right = value & mask_;
    for (const uint64_t key : keys_) {
      left ^= (RotateLeft(right, 1) & RotateLeft(right, 8)) ^
              RotateLeft(right, 2) ^ key;
      std::swap(left, right);
    }
    return left << half_ | right;
  }

 private:
  uint64_t RotateLeft(uint64_t x, int bits) const {
    return (x << bits | x >> (half_ - bits)) & mask_;
  }

  int half_;
  uint64_t mask_;
  std::array<uint64_t, 4> keys_;
};

// Encrypts until the result is small enough again.
uint64_t Place(uint64_t index, uint64_t max_index, uint64_t seed,
               uint64_t seed2) {
  if (max_index == 0) return 0;
  constexpr int kMinHalfBits = 8;
  const int bits = std::ceil(std::log2(max_index));
  const int half = std::max((bits + 1) / 2, kMinHalfBits);
  // TensorFlow's cipher is too narrow for a max_index such as 2^16, and gives
  // that index the place of index 0. Here it takes the one place that is free.
  if (index >> half >> half != 0) return index;
  const Simon cipher(half, seed, seed2);
  do {
    index = cipher.Encrypt(index);
  } while (index > max_index);
  return index;
}

uint64_t Format1Place(uint64_t index, uint64_t max_index, uint64_t seed,
                      uint64_t seed2) {
  return Permute(index, max_index, MixKeys(seed, seed2));
}

absl::Status IndexShuffleShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.input(0).Merge(c.input(2)));
  if (!c.input(1).IsCompatibleWith(shape.Concatenate({2}))) {
    return InvalidArgument("indices of shape ", shape, " need a pair of seeds ",
                           "each, not seeds of shape ", c.input(1));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <auto kPlace>
absl::Status IndexShuffle(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const absl::Span<const int64_t> seeds = ctx.input(1).flat<int64_t>();
  for (int64_t i = 0; i < out->size(); ++i) {
    const int64_t index = ctx.input(0).flat<int64_t>()[i];
    const int64_t max_index = ctx.input(2).flat<int64_t>()[i];
    if (index < 0 || index > max_index) {
      return InvalidArgument("index ", index, " is not in [0, ", max_index,
                             "]");
    }
    out->mutable_flat<int64_t>()[i] =
        kPlace(index, max_index, seeds[2 * i], seeds[2 * i + 1]);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_IndexShuffle(index: int64, seed: int64, max_index: int64) -> (output: "
    "int64)")
    .Traits(kDrawsFromSeed)
    .Shape(IndexShuffleShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return HasFormat1(node) ? IndexShuffle<Format1Place>
                              : IndexShuffle<Place>;
    });

}  // namespace
}  // namespace headrace::sampling
