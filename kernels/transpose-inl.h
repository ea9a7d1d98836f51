// Turns over a square of vectors.

// Highway includes this once for each instruction set.
#if defined(HEADRACE_KERNELS_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_KERNELS_TRANSPOSE_INL_H_
#undef HEADRACE_KERNELS_TRANSPOSE_INL_H_
#else
#define HEADRACE_KERNELS_TRANSPOSE_INL_H_
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each round moves an entry's row and column by one bit.
template <typename D>
HWY_INLINE void Transpose(D d, hn::Vec<D> (&rows)[hn::MaxLanes(D())]) {
  constexpr int kLanes = hn::MaxLanes(D());
  HWY_UNROLL(4)
  for (int round = 1; round < kLanes; round *= 2) {
    hn::Vec<D> next[kLanes];
    HWY_UNROLL(8)
    for (int i = 0; i < kLanes / 2; ++i) {
      const hn::Vec<D> a = rows[i], b = rows[i + kLanes / 2];
      next[2 * i] = hn::InterleaveWholeLower(d, a, b);
      next[2 * i + 1] = hn::InterleaveWholeUpper(d, a, b);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // HEADRACE_KERNELS_TRANSPOSE_INL_H_
