// Counter-based randomness. A draw is a pure function of the op's seeds and of
// where in the pipeline the element is, so it is the same on any thread, in any
// order and after a restart.

#ifndef HEADRACE_FRAMEWORK_RANDOM_H_
#define HEADRACE_FRAMEWORK_RANDOM_H_

#include <cstdint>

namespace headrace {

// Combines two words into one. Checkpoints and seeded outputs depend on this
// function and on RandomStream, so neither may ever change.
constexpr uint64_t MixKeys(uint64_t a, uint64_t b) {
  // Two rounds of SplitMix64's finalizer, with `b` entering between them.
  const auto scramble = [](uint64_t z) {
    z += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  };
  return scramble(scramble(a) + b * 0xd1342543de82ef95);
}

// A fresh value from the operating system.
uint64_t DrawEntropy();

// An op's two seeds. Both zero means unseeded.
struct Seeds {
  bool seeded() const { return seed != 0 || seed2 != 0; }

  int64_t seed = 0;
  int64_t seed2 = 0;
};

// Where in a pipeline a stage or a function call is.
struct RandomState {
  // For what differs from epoch to epoch: an iterator's number or a repeat's
  // epoch.
  RandomState InEpoch(uint64_t epoch) const {
    return {entropy, MixKeys(path, epoch), fixed_path, iteration};
  }
  // For what is the same in every epoch: an element's position, a loop's turn.
  RandomState At(uint64_t position) const {
    return {entropy, MixKeys(path, position), MixKeys(fixed_path, position),
            iteration};
  }
  // For a stage or a call site: tells unseeded ops apart, and lets seeded ones
  // draw alike.
  RandomState Within(uint64_t site) const {
    return {MixKeys(entropy, site), path, fixed_path, iteration};
  }

  // The key for an op's stream. With `each_epoch` false it leaves out what
  // InEpoch added.
  uint64_t Key(Seeds seeds, bool each_epoch = true) const {
    return MixKeys(seeds.seeded() ? MixKeys(seeds.seed, seeds.seed2) : entropy,
                   each_epoch ? path : fixed_path);
  }

  // What unseeded ops use in place of seeds. Checkpoints hold it.
  uint64_t entropy = 0;
  uint64_t path = 0;
  uint64_t fixed_path = 0;
  // Before a cache: the number of the iterator whose draws the cache holds.
  int64_t iteration = -1;
};

// The draws of one key. Draw i needs none of the earlier ones.
class RandomStream {
 public:
  explicit RandomStream(uint64_t key) : key_(key) {}

  uint64_t At(uint64_t index) const { return MixKeys(index ^ key_, key_); }
  uint64_t Next() { return At(next_++); }

  // Maps a draw to [0, bound). The bias is at most bound / 2^64.
  static uint64_t Below(uint64_t draw, uint64_t bound) {
    return static_cast<uint64_t>(static_cast<__uint128_t>(draw) * bound >> 64);
  }
  uint64_t NextBelow(uint64_t bound) { return Below(Next(), bound); }
  // In [0, 1).
  float NextFloat() { return static_cast<float>(Next() >> 40) * 0x1p-24f; }
  double NextDouble() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t key_;
  uint64_t next_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_RANDOM_H_
