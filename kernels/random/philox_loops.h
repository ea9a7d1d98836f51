// Many draws from the start of a Philox sequence, with the CPU's widest
// instructions. Fewer draws are a prefix of more.

#ifndef HEADRACE_KERNELS_RANDOM_PHILOX_LOOPS_H_
#define HEADRACE_KERNELS_RANDOM_PHILOX_LOOPS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "headrace/framework/philox.h"

namespace headrace::sampling {

void FillWords(const Philox& philox, absl::Span<uint32_t> out);

// The Unit of each word.
void FillUnitFloats(const Philox& philox, absl::Span<float> out);

// Each word modulo `bound`, plus `low`, wrapping around. Requires that `bound`
// is positive.
void FillRange(const Philox& philox, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out);

// The NormalsOf each block, to rounding.
void FillNormal(const Philox& philox, absl::Span<float> out);

}  // namespace headrace::sampling

#endif  // HEADRACE_KERNELS_RANDOM_PHILOX_LOOPS_H_
