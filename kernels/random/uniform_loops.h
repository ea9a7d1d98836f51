// Many draws at once, with the CPU's widest instructions. Each function gives
// what a stream that is new would give one by one.

#ifndef HEADRACE_KERNELS_RANDOM_UNIFORM_LOOPS_H_
#define HEADRACE_KERNELS_RANDOM_UNIFORM_LOOPS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "headrace/framework/random.h"

namespace headrace::sampling {

// Those of NextFloat.
void FillUnitFloats(RandomStream stream, absl::Span<float> out);

// Those of NextBelow(bound), plus `low`, wrapping around.
void FillRange(RandomStream stream, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_UNIFORM_LOOPS_H_
