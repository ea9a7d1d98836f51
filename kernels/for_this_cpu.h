// Lets the compiler vectorize a plain loop for each instruction set of
// simd_targets.h. Templates over many ops and types use this, where a loop that
// is written with Highway would be compiled in a file of its own.

#ifndef HEADRACE_KERNELS_FOR_THIS_CPU_H_
#define HEADRACE_KERNELS_FOR_THIS_CPU_H_

#include <cstdint>

#include "absl/base/attributes.h"
#include "headrace/framework/types.h"

namespace headrace {

// The types whose loops are worth several copies.
inline constexpr TypeSet kVectorTypes =
    kIndexTypes | TypesOf(DataType::kFloat32, DataType::kFloat64,
                          DataType::kUint8, DataType::kBool);

// A function that is inlined into each of those copies.
#define HR_LOOP ABSL_ATTRIBUTE_ALWAYS_INLINE inline

// Calls `body` for each index below `size`. No call may read what another
// writes. Without that promise, a loop that works in place is not vectorized.
template <typename Body>
HR_LOOP void ForEachIndex(int64_t size, Body body) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < size; ++i) body(i);
}

// The instruction set to which Highway dispatches.
enum class VectorUnit { kBaseline, kAvx2, kAvx512 };
VectorUnit ChosenVectorUnit();

namespace internal {

template <auto kFunction, typename Type = decltype(kFunction)>
struct Copies;

template <auto kFunction, typename Result, typename... Args>
struct Copies<kFunction, Result (*)(Args...)> {
#ifdef __x86_64__
  [[gnu::target("avx2,bmi,bmi2,fma")]] static Result Avx2(Args... args) {
    return kFunction(args...);
  }
  [[gnu::target("avx2,bmi,bmi2,fma,avx512f,avx512bw,avx512dq,avx512vl")]]
  static Result Avx512(Args... args) {
    return kFunction(args...);
  }
#endif
};

}  // namespace internal

// The copy of `kFunction`, an HR_LOOP, that suits this CPU. All give the same
// bits. There is only the plain one unless `kIsWorthIt`.
template <auto kFunction, bool kIsWorthIt = true>
auto ForThisCpu() {
#ifdef __x86_64__
  if constexpr (kIsWorthIt) {
    const VectorUnit unit = ChosenVectorUnit();
    if (unit == VectorUnit::kAvx512)
      return &internal::Copies<kFunction>::Avx512;
    if (unit == VectorUnit::kAvx2) return &internal::Copies<kFunction>::Avx2;
  }
#endif
  return kFunction;
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_FOR_THIS_CPU_H_
