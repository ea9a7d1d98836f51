#include "headrace/kernels/for_this_cpu.h"

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/for_this_cpu.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {

VectorUnit OwnVectorUnit() {
  if (HWY_TARGET == HWY_AVX2) return VectorUnit::kAvx2;
  return HWY_TARGET <= HWY_AVX3 ? VectorUnit::kAvx512 : VectorUnit::kBaseline;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(OwnVectorUnit);
VectorUnit ChosenVectorUnit() { return HWY_DYNAMIC_DISPATCH(OwnVectorUnit)(); }

}  // namespace headrace
#endif  // HWY_ONCE
