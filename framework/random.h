// Counter-based randomness. A draw is a pure function of the op's seeds and of
// where in the pipeline the element is, so it is the same on any thread, in any
// order and after a restart.

#ifndef HEADRACE_FRAMEWORK_RANDOM_H_
#define HEADRACE_FRAMEWORK_RANDOM_H_

#include <cstdint>
#include <string_view>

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

// Tells apart ops of different kinds, so that they are independent even if they
// share a seed. Seeded outputs depend on it, so it may never change.
constexpr uint64_t DrawKind(std::string_view name) {
  uint64_t kind = 0;
  for (const char c : name) kind = MixKeys(kind, c);
  return kind;
}

// Where in a pipeline a stage or a function call is.
struct RandomState {
  // For the input of a stage that reads it `count` times. If that is negative,
  // the number is open, and the first time counts as a plain pass would.
  RandomState InPass(uint64_t index, int64_t count) const {
    RandomState state = InEpoch(index);
    if (count >= 0) {
      state.pass = pass * count + index;
    } else if (index != 0) {
      state.pass = index;
      if (pass != 0) state.round = MixKeys(round, pass) | 1;
    }
    return state;
  }
  // For the stage itself, given how many passes its dataset had begun before.
  RandomState InIteration(uint64_t iteration) const {
    RandomState state = InEpoch(iteration);
    state.round = MixKeys(MixKeys(round, iteration), pass) | 1;
    state.pass = 0;
    return state;
  }
  // Changes only the draws of ops that have no seed.
  RandomState InEpoch(uint64_t epoch) const {
    RandomState state = *this;
    state.path = MixKeys(path, epoch);
    return state;
  }
  // For what is the same in every epoch: an element's position, a loop's turn.
  RandomState At(uint64_t position) const {
    RandomState state = InEpoch(position);
    state.fixed_path = MixKeys(fixed_path, position);
    return state;
  }
  // For a stage or a call site: tells unseeded ops apart, and lets seeded ones
  // draw alike.
  RandomState Within(uint64_t site) const {
    RandomState state = *this;
    state.entropy = MixKeys(entropy, site);
    return state;
  }

  // The key for the stream of an op that draws anew in each pass. Equal seeds
  // give equal keys to ops of one kind, in equal passes and at equal positions.
  uint64_t Key(Seeds seeds, uint64_t kind = 0) const {
    const uint64_t key = MixKeys(
        seeds.seeded() ? MixKeys(seeds.seed, seeds.seed2) : entropy,
        seeds.seeded() && round != 0 ? fixed_path ^ round ^ kind : path);
    return lane == 0 ? key : MixKeys(key, lane);
  }
  uint64_t Key(Seeds seeds, bool) const = delete;  // A flag is no kind.

  // What unseeded ops use in place of seeds. Checkpoints hold it.
  uint64_t entropy = 0;
  // Of all the enclosing epochs and positions, and of the positions alone.
  uint64_t path = 0;
  uint64_t fixed_path = 0;
  // Of the passes of the enclosing stages. It is 0 where there are none, and
  // for a stage that has kFormat1Attr; `path` then stands in for it.
  uint64_t round = 0;
  // How many times the pipeline has read this place before.
  uint64_t pass = 0;
  // After the cut of a divided pipeline, one more than the lane's number.
  int64_t lane = 0;
};

// Marks a node that draws as it did when checkpoints had format 1. Only
// kernels/data/checkpoint/format_1.h sets it.
inline constexpr std::string_view kFormat1Attr = "_format_1";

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
