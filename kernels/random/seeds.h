// Where a random op, of this family or another, gets its generator.

#ifndef HEADRACE_KERNELS_RANDOM_SEEDS_H_
#define HEADRACE_KERNELS_RANDOM_SEEDS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/node.h"
#include "headrace/framework/philox.h"
#include "headrace/framework/random.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::sampling {

inline absl::Status CheckSeedShape(const TensorShape& seed) {
  if (seed.IsCompatibleWith({2})) return absl::OkStatus();
  return InvalidArgument("'seed' must have shape [2], not ", seed);
}

// The same, and quicker.
inline absl::Status CheckSeed(const Tensor& seed) {
  if (seed.rank() == 1 && seed.size() == 2) return absl::OkStatus();
  return CheckSeedShape(seed.shape());
}

// Requires that CheckSeed passes.
inline Philox PhiloxOf(const Tensor& seed) {
  return Philox::OfStatelessSeeds(IndexAt(seed, 0), IndexAt(seed, 1));
}

// Whether a stateless op resumes a checkpoint of format 1. It then draws as its
// stateful form does, from the RandomStream of Format1Key.
inline bool HasFormat1(const Node& node) {
  return node.attrs().Find(kFormat1Attr) != nullptr;
}

// Requires that CheckSeed passes.
inline uint64_t Format1Key(const Tensor& seed) {
  return MixKeys(IndexAt(seed, 0), IndexAt(seed, 1));
}

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_SEEDS_H_
