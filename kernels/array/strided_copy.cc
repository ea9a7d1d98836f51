#include "headrace/kernels/array/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "headrace/kernels/array/channel_copy.h"
#include "headrace/kernels/array/plane_transpose.h"
#include "headrace/kernels/array/run_copier.h"
#include "headrace/kernels/for_this_cpu.h"

namespace headrace {
namespace {

// Copies one of every kStep elements, as for a channel or a box's corner. See
// FixedCopier for why these loops use the builtin.
template <typename T, int kStep>
HR_LOOP void PickEach(const char* from, char* to, int64_t size) {
  ForEachIndex(size, [=](int64_t i) {
    constexpr int64_t kBytes = sizeof(T);
    T value;
    __builtin_memcpy(&value, from + i * kStep * kBytes, kBytes);
    __builtin_memcpy(to + i * kBytes, &value, kBytes);
  });
}

template <typename T>
HR_LOOP void FillLine(const char* from, char* to, int64_t size) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  if constexpr (sizeof(T) == 1) {
    std::memset(to, value, size);
  } else {
    ForEachIndex(size, [=](int64_t i) {
      __builtin_memcpy(to + i * sizeof(T), &value, sizeof(T));
    });
  }
}

// Returns false, having done nothing, unless the line is one of those.
template <typename T>
bool PickLine(const char* from, char* to, CopyAxis axis) {
  constexpr int64_t kBytes = sizeof(T);
  constexpr int64_t kMinSize = 32;
  if (axis.size < kMinSize || axis.to_stride != kBytes) return false;
  const auto pick =
      axis.from_stride == 0            ? ForThisCpu<&FillLine<T>>()
      : axis.from_stride == -kBytes    ? ForThisCpu<&PickEach<T, -1>>()
      : axis.from_stride == 2 * kBytes ? ForThisCpu<&PickEach<T, 2>>()
      : axis.from_stride == 3 * kBytes ? ForThisCpu<&PickEach<T, 3>>()
      : axis.from_stride == 4 * kBytes ? ForThisCpu<&PickEach<T, 4>>()
                                       : nullptr;
  if (pick != nullptr) pick(from, to, axis.size);
  return pick != nullptr;
}

// Here and in CopyPlane, strides count bytes and each step copies one run. The
// first two cases let the compiler see the strides, and so vectorize.
template <typename Copier>
void CopyLine(Copier copy, const char* __restrict from, char* __restrict to,
              CopyAxis axis) {
  if constexpr (std::is_same_v<Copier, FixedCopier<1>>) {
    if (PickLine<uint8_t>(from, to, axis)) return;
  } else if constexpr (std::is_same_v<Copier, FixedCopier<4>>) {
    if (PickLine<uint32_t>(from, to, axis)) return;
  }
  const int64_t bytes = copy.bytes;
  if (axis.to_stride == bytes && axis.from_stride == 0) {
    for (int64_t i = 0; i < axis.size; ++i) copy(from, to + i * bytes);
  } else if (axis.to_stride == bytes && axis.from_stride == -bytes) {
    for (int64_t i = 0; i < axis.size; ++i) {
      copy(from - i * bytes, to + i * bytes);
    }
  } else {
    for (int64_t i = 0; i < axis.size; ++i) {
      copy(from + i * axis.from_stride, to + i * axis.to_stride);
    }
  }
}

template <typename Copier>
void CopyPlane(Copier copy, const char* from, char* to, CopyAxis outer,
               CopyAxis inner) {
  constexpr int64_t kShortLine = 4;
  if (inner.size <= kShortLine && outer.size > inner.size) {
    std::swap(outer, inner);
  }
  // Where successive lines touch the same cache lines, they are cut short so
  // that those are still there.
  const bool lines_share =
      (outer.from_stride != 0 &&
       std::abs(outer.from_stride) < std::abs(inner.from_stride)) ||
      outer.to_stride < inner.to_stride;
  const int64_t limit = !lines_share               ? inner.size
                        : outer.size <= kShortLine ? 512
                                                   : 32;
  for (int64_t first = 0; first < inner.size; first += limit) {
    CopyAxis line = inner;
    line.size = std::min(limit, inner.size - first);
    for (int64_t i = 0; i < outer.size; ++i) {
      CopyLine(copy, from + first * inner.from_stride + i * outer.from_stride,
               to + first * inner.to_stride + i * outer.to_stride, line);
    }
  }
}

void ForEachPlace(const char* from, char* to, absl::Span<const CopyAxis> axes,
                  absl::FunctionRef<void(const char*, char*)> visit) {
  if (axes.empty()) return visit(from, to);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    ForEachPlace(from + i * axes[0].from_stride, to + i * axes[0].to_stride,
                 axes.subspan(1), visit);
  }
}

// Drops axes of size 1, and joins neighbours that step as one axis would.
CopyAxes Simplify(absl::Span<const CopyAxis> axes) {
  CopyAxes simple;
  for (const CopyAxis& axis : axes) {
    if (axis.size == 1) continue;
    if (!simple.empty() &&
        simple.back().from_stride == axis.size * axis.from_stride &&
        simple.back().to_stride == axis.size * axis.to_stride) {
      simple.back() = {simple.back().size * axis.size, axis.from_stride,
                       axis.to_stride};
    } else {
      simple.push_back(axis);
    }
  }
  return simple;
}

// The innermost plane has the last axis, along which writes are closest. Gives
// it the one along which reads are, too.
void MoveClosestInward(CopyAxes& axes) {
  if (axes.size() <= 2) return;
  const auto closest = std::ranges::min_element(
      axes, {}, [](const CopyAxis& a) { return std::abs(a.from_stride); });
  if (closest->from_stride != 0 && closest < axes.end() - 2) {
    std::rotate(closest, closest + 1, axes.end() - 1);
  }
}

void CountBytes(absl::Span<CopyAxis> axes, int64_t width) {
  for (CopyAxis& axis : axes) {
    axis.from_stride *= width;
    axis.to_stride *= width;
  }
}

// Returns false, having done nothing, unless the innermost plane has a vector
// loop.
bool CopyByVectors(int64_t width, const char* from, char* to, CopyAxes axes) {
  MoveClosestInward(axes);
  CopyAxis inner = axes.back();
  axes.pop_back();
  CopyAxis outer = axes.back();
  axes.pop_back();
  const bool transposes = CanTransposePlane(width, outer, inner);
  if (!transposes && outer.size < inner.size) std::swap(outer, inner);
  if (!transposes && !CanCopyChannels(width, outer, inner)) return false;
  CountBytes(absl::MakeSpan(axes), width);
  ForEachPlace(from, to, axes, [&](const char* source, char* target) {
    (transposes ? TransposePlane : CopyChannels)(width, source, target, outer,
                                                 inner);
  });
  return true;
}

}  // namespace

void CopyStrided(const Tensor& from, int64_t from_offset, Tensor& to,
                 int64_t to_offset, absl::Span<const CopyAxis> axes) {
  if (std::ranges::count(axes, 0, &CopyAxis::size) > 0) return;
  const int64_t width = DataTypeSize(from.dtype());
  const char* source = from.data() + from_offset * width;
  char* target = to.mutable_data() + to_offset * width;
  CopyAxes loops = Simplify(axes);
  if (loops.size() >= 2 && CopyByVectors(width, source, target, loops)) return;

  int64_t run = 1;
  if (!loops.empty() && loops.back().from_stride == 1 &&
      loops.back().to_stride == 1) {
    run = loops.back().size;
    loops.pop_back();
  }
  MoveClosestInward(loops);
  CountBytes(absl::MakeSpan(loops), width);
  WithRunCopier(from.dtype(), run, [&](auto copy) {
    if (loops.empty()) return copy(source, target);
    if (loops.size() == 1) return CopyLine(copy, source, target, loops[0]);
    ForEachPlace(source, target,
                 absl::MakeConstSpan(loops).first(loops.size() - 2),
                 [&](const char* plane_from, char* plane_to) {
                   CopyPlane(copy, plane_from, plane_to, loops.end()[-2],
                             loops.end()[-1]);
                 });
  });
}

TensorShape::Dims StridesOf(const TensorShape& shape) {
  TensorShape::Dims strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape.dim(axis);
  }
  return strides;
}

void CopyBroadcast(const Tensor& from, Tensor& to) {
  CopyAxes axes(to.rank());
  int64_t from_stride = 1;
  int64_t to_stride = 1;
  for (int axis = -1; axis >= -to.rank(); --axis) {
    const int64_t size = -axis <= from.rank() ? from.dim(axis) : 1;
    axes.end()[axis] = {to.dim(axis), size == 1 ? 0 : from_stride, to_stride};
    from_stride *= size;
    to_stride *= to.dim(axis);
  }
  CopyStrided(from, 0, to, 0, axes);
}

}  // namespace headrace
