// A draw needs none of the earlier ones, so the compiler vectorizes these plain
// loops for each instruction set.

#include "headrace/kernels/random/uniform_loops.h"

#include <cstddef>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/random/uniform_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::sampling::HWY_NAMESPACE {

void FillUnitFloats(RandomStream stream, absl::Span<float> out) {
  float* const values = out.data();
  for (size_t i = 0; i < out.size(); ++i) {
    const auto bits = static_cast<int32_t>(stream.At(i) >> 40);
    values[i] = static_cast<float>(bits) * 0x1p-24f;
  }
}

void FillRange(RandomStream stream, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out) {
  uint32_t* const values = out.data();
  for (size_t i = 0; i < out.size(); ++i) {
    // No vector unit gives the high word of a product, so it is made of halves.
    const uint64_t draw = stream.At(i);
    const uint64_t carry = (draw & 0xffffffff) * bound >> 32;
    values[i] =
        low + static_cast<uint32_t>(((draw >> 32) * bound + carry) >> 32);
  }
}

}  // namespace headrace::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::sampling {

HWY_EXPORT(FillUnitFloats);
void FillUnitFloats(RandomStream stream, absl::Span<float> out) {
  HWY_DYNAMIC_DISPATCH(FillUnitFloats)(stream, out);
}

HWY_EXPORT(FillRange);
void FillRange(RandomStream stream, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out) {
  HWY_DYNAMIC_DISPATCH(FillRange)(stream, low, bound, out);
}

}  // namespace headrace::sampling
#endif  // HWY_ONCE
