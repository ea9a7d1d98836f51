// Include this before any Highway header. It limits the instruction sets that
// each loop is compiled for to those that matter, which bounds the build time
// and the size of the library.

#ifndef HEADRACE_KERNELS_SIMD_TARGETS_H_
#define HEADRACE_KERNELS_SIMD_TARGETS_H_

// Leaves SSE2, AVX2 and AVX-512 on x86, and NEON on Arm.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS                                           \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | \
   HWY_AVX10_2 | HWY_NEON_BF16 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 |    \
   HWY_SVE2_128)
#endif

#endif  // HEADRACE_KERNELS_SIMD_TARGETS_H_
