// The hot loops, dispatched at run time to the CPU's instruction set. The
// `void*` ones are on float, with the signatures of elementwise.h.

#ifndef HEADRACE_KERNELS_MATH_SIMD_LOOPS_H_
#define HEADRACE_KERNELS_MATH_SIMD_LOOPS_H_

#include <cstdint>

#include "absl/types/span.h"

namespace headrace::math {

// These give the same bits as the functions of arithmetic.h.
bool AddFloats(const void* x, const void* y, void* out, int64_t size);
bool SubtractFloats(const void* x, const void* y, void* out, int64_t size);
bool MultiplyFloats(const void* x, const void* y, void* out, int64_t size);
bool DivideFloats(const void* x, const void* y, void* out, int64_t size);
bool MinimumFloats(const void* x, const void* y, void* out, int64_t size);
bool MaximumFloats(const void* x, const void* y, void* out, int64_t size);

// Within one unit in the last place.
bool RaiseFloats(const void* x, const void* y, void* out, int64_t size);

// Within four units in the last place of the exact result.
void ExpFloats(const void* x, void* out, int64_t size);
void LogFloats(const void* x, void* out, int64_t size);
void Log1pFloats(const void* x, void* out, int64_t size);
void SinFloats(const void* x, void* out, int64_t size);
void CosFloats(const void* x, void* out, int64_t size);
void TanhFloats(const void* x, void* out, int64_t size);
void SigmoidFloats(const void* x, void* out, int64_t size);

// Of doubles in [-700, 700], within one unit.
void ExpDoubles(const void* x, void* out, int64_t size);

// Exact. Halves round to the even neighbor.
void FloorFloats(const void* x, void* out, int64_t size);
void CeilFloats(const void* x, void* out, int64_t size);
void RoundFloats(const void* x, void* out, int64_t size);

// Of complex floats. They are squared as doubles, which cannot overflow.
void MagnitudeFloats(const void* x, void* out, int64_t size);

// These give the same results as Convert in cast.h.
void BytesToFloats(const void* x, void* out, int64_t size);
void FloatsToBytes(const void* x, void* out, int64_t size);
void FloatsToBFloat16s(const void* x, void* out, int64_t size);
void FloatsToFloat16s(const void* x, void* out, int64_t size);
void Float16sToFloats(const void* x, void* out, int64_t size);

// The most floats that one vector holds.
inline constexpr int64_t kMaxLanes = 16;

// Sets out[i] to the sum over t, in order, of in[taps[t] + i] times
// weights[t][i % period]. A row of `weights` goes on for kMaxLanes elements
// past its first period.
void SumFloatTaps(const float* in, absl::Span<const int64_t> taps,
                  const float* weights, int64_t period, float* out,
                  int64_t size);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_SIMD_LOOPS_H_
