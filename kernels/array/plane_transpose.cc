#include "headrace/kernels/array/plane_transpose.h"

#include <algorithm>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/array/plane_transpose.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "headrace/kernels/transpose-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

// No vector has more lanes, and no side of the plane has fewer elements.
constexpr int64_t kSide = 16;

template <typename T>
void TransposeAs(const char* source, char* target, CopyAxis outer,
                 CopyAxis inner) {
  constexpr hn::CappedTag<T, kSide> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  // The last squares overlap the ones before them.
  for (int64_t row = 0; row < outer.size; row += kLanes) {
    const int64_t i = std::min(row, outer.size - kLanes);
    for (int64_t column = 0; column < inner.size; column += kLanes) {
      const int64_t j = std::min(column, inner.size - kLanes);
      const T* from =
          reinterpret_cast<const T*>(source) + i + j * inner.from_stride;
      T* to = reinterpret_cast<T*>(target) + i * outer.to_stride + j;
      hn::Vec<decltype(d)> square[kLanes];
      HWY_UNROLL(16)
      for (int k = 0; k < kLanes; ++k)
        square[k] = hn::LoadU(d, from + k * inner.from_stride);
      Transpose(d, square);
      HWY_UNROLL(16)
      for (int k = 0; k < kLanes; ++k)
        hn::StoreU(square[k], d, to + k * outer.to_stride);
    }
  }
}

void TransposeAny(int64_t width, const char* from, char* to, CopyAxis outer,
                  CopyAxis inner) {
  const auto transpose = width == 1   ? TransposeAs<uint8_t>
                         : width == 2 ? TransposeAs<uint16_t>
                         : width == 4 ? TransposeAs<uint32_t>
                                      : TransposeAs<uint64_t>;
  transpose(from, to, outer, inner);
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(TransposeAny);

bool CanTransposePlane(int64_t width, CopyAxis outer, CopyAxis inner) {
  return width <= 8 && outer.from_stride == 1 && inner.to_stride == 1 &&
         inner.from_stride != 0 &&
         std::min(outer.size, inner.size) >= HWY_STATIC_DISPATCH(kSide);
}

void TransposePlane(int64_t width, const char* from, char* to, CopyAxis outer,
                    CopyAxis inner) {
  HWY_DYNAMIC_DISPATCH(TransposeAny)(width, from, to, outer, inner);
}

}  // namespace headrace
#endif  // HWY_ONCE
