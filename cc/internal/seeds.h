#ifndef HEADRACE_CC_INTERNAL_SEEDS_H_
#define HEADRACE_CC_INTERNAL_SEEDS_H_

#include <cstdint>
#include <optional>

#include "headrace/framework/seeds.h"

namespace headrace::data {

// The seeds that Python gives an op with this `seed=` and no global seed.
inline Seeds SeedsFor(std::optional<int64_t> seed) {
  return seed ? Seeds{kDefaultGlobalSeed, *seed} : Seeds{};
}

}  // namespace headrace::data

#endif  // HEADRACE_CC_INTERNAL_SEEDS_H_
