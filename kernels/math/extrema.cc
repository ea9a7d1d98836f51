#include "headrace/kernels/math/extrema.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <type_traits>

#include "headrace/kernels/for_this_cpu.h"

namespace headrace::math {
namespace {

constexpr int64_t kChunkSize = 1024;
// Shorter rows, and narrower ones across the axis, do not fill vectors.
constexpr int64_t kLongRow = 128;
constexpr int64_t kWideRow = 8;

template <Fold kFold>
using Beats =
    std::conditional_t<kFold == Fold::kMaximum, std::greater<>, std::less<>>;

template <Fold kFold, typename T>
HR_LOOP T Better(T best, T value) {
  return Beats<kFold>()(value, best) ? value : best;
}

template <Fold kFold, typename T>
HR_LOOP int64_t FindInLine(const T* x, int64_t size, int64_t stride) {
  T best = Identity<T>(kFold);
  int64_t found = 0;
  for (int64_t i = 0; i < size; ++i) {
    found = Beats<kFold>()(x[i * stride], best) ? i : found;
    best = Better<kFold>(best, x[i * stride]);
  }
  return found;
}

// Finds the value first, and then its place.
template <Fold kFold, typename T>
HR_LOOP int64_t FindInLongRow(const T* x, int64_t size) {
  constexpr int64_t kLanes = kLongRow / 2;
  alignas(64) T lanes[kLanes];
  std::fill_n(lanes, kLanes, Identity<T>(kFold));
  for (int64_t next = 0; next < size; next += kLanes) {
    const T* const block = x + std::min(next, size - kLanes);
    for (int j = 0; j < kLanes; ++j)
      lanes[j] = Better<kFold>(lanes[j], block[j]);
  }
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int j = 0; j < half; ++j)
      lanes[j] = Better<kFold>(lanes[j], lanes[j + half]);
  }
  const T best = lanes[0];
  if (best == Identity<T>(kFold)) return 0;
  for (int64_t next = 0;; next += kLanes) {
    const int64_t first = std::min(next, size - kLanes);
    int found = kLanes;
    for (int j = 0; j < kLanes; ++j) {
      found = std::min<int>(found, x[first + j] == best ? j : kLanes);
    }
    if (found < kLanes) return first + found;
  }
}

// A knock-out between neighbours halves every row at once.
template <Fold kFold, typename T>
HR_LOOP void FindInShortRows(const T* x, int64_t rows, int64_t width,
                             int64_t* out) {
  alignas(64) T values[2][kChunkSize];
  alignas(64) int32_t places[2][kChunkSize];
  const int64_t most = kChunkSize / width;
  for (int64_t first = 0; first < rows; first += most) {
    const int64_t count = std::min(most, rows - first);
    const T* const chunk = x + first * width;
    T *value = values[0], *next_value = values[1];
    int32_t *place = places[0], *next_place = places[1];
    ForEachIndex(count * width, [=](int64_t i) {
      value[i] = Better<kFold>(Identity<T>(kFold), chunk[i]);
      place[i] = static_cast<int32_t>(i);
    });
    int64_t left = width;
    for (; left % 2 == 0; left /= 2) {
      ForEachIndex(count * left / 2, [=](int64_t i) {
        const T a = value[2 * i], b = value[2 * i + 1];
        const int32_t of_a = place[2 * i], of_b = place[2 * i + 1];
        next_place[i] = Beats<kFold>()(b, a) ? of_b : of_a;
        next_value[i] = Better<kFold>(a, b);
      });
      std::swap(value, next_value);
      std::swap(place, next_place);
    }
    for (int64_t row = 0; row < count; ++row) {
      const int64_t winner =
          left == 1 ? 0 : FindInLine<kFold>(value + row * left, left, 1);
      out[first + row] = place[row * left + winner] - row * width;
    }
  }
}

template <Fold kFold, typename T>
HR_LOOP void FindAcrossRows(const T* x, int64_t size, int64_t inner,
                            int64_t* out) {
  alignas(64) T values[kChunkSize];
  alignas(64) int32_t places[kChunkSize];
  T* const best = values;
  int32_t* const found = places;
  for (int64_t first = 0; first < inner; first += kChunkSize) {
    const int64_t count = std::min(kChunkSize, inner - first);
    std::fill_n(best, count, Identity<T>(kFold));
    std::fill_n(found, count, 0);
    for (int32_t i = 0; i < size; ++i) {
      const T* const row = x + i * inner + first;
      ForEachIndex(count, [=](int64_t j) {
        const int32_t before = found[j];
        found[j] = Beats<kFold>()(row[j], best[j]) ? i : before;
        best[j] = Better<kFold>(best[j], row[j]);
      });
    }
    std::copy_n(found, count, out + first);
  }
}

// Takes kGroup narrow rows for one wide one, and then compares its winners.
constexpr int64_t kGroup = 32;

template <Fold kFold, typename T>
HR_LOOP void FindAcrossNarrowRows(const T* x, int64_t size, int64_t inner,
                                  int64_t* out) {
  int64_t groups[kGroup * kWideRow];
  FindAcrossRows<kFold>(x, size / kGroup, inner * kGroup, groups);
  for (int64_t j = 0; j < inner; ++j) {
    T best = Identity<T>(kFold);
    int64_t found = 0;
    const auto consider = [&](int64_t i) {
      const T value = x[i * inner + j];
      if (Beats<kFold>()(value, best) || (value == best && i < found)) {
        best = value;
        found = i;
      }
    };
    for (int64_t i = 0; i < kGroup; ++i)
      consider(groups[i * inner + j] * kGroup + i);
    for (int64_t i = size / kGroup * kGroup; i < size; ++i) consider(i);
    out[j] = found;
  }
}

template <Fold kFold, typename T>
HR_LOOP void FindAll(const T* x, AxisView view, int64_t* out) {
  const auto [outer, size, inner] = view;
  const bool fits_int32 = size <= std::numeric_limits<int32_t>::max();
  if (inner == 1 && size < kLongRow && size % 2 == 0) {
    return FindInShortRows<kFold>(x, outer, size, out);
  }
  for (int64_t block = 0; block < outer;
       ++block, x += size * inner, out += inner) {
    if (inner == 1 && size >= kLongRow) {
      *out = FindInLongRow<kFold>(x, size);
    } else if (inner >= kWideRow && fits_int32) {
      FindAcrossRows<kFold>(x, size, inner, out);
    } else if (size >= kLongRow && fits_int32) {
      FindAcrossNarrowRows<kFold>(x, size, inner, out);
    } else {
      for (int64_t j = 0; j < inner; ++j)
        out[j] = FindInLine<kFold>(x + j, size, inner);
    }
  }
}

}  // namespace

absl::Status FindExtrema(Fold fold, const Tensor& x, AxisView view,
                         int64_t* out) {
  return Dispatch<kRealTypes & ~kHalfTypes>(x.dtype(), [&]<typename T>() {
    constexpr bool kIsCommon =
        IsIn(kDataTypeOf<T>, kVectorTypes) && sizeof(T) <= 4;
    const auto find =
        fold == Fold::kMaximum
            ? ForThisCpu<&FindAll<Fold::kMaximum, T>, kIsCommon>()
            : ForThisCpu<&FindAll<Fold::kMinimum, T>, kIsCommon>();
    find(x.flat<T>().data(), view, out);
    return absl::OkStatus();
  });
}

}  // namespace headrace::math
