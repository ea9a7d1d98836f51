#include "headrace/kernels/math/axis_folds.h"

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "headrace/kernels/for_this_cpu.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::math {
namespace {

// The widest type of T's kind. A sum kept in it loses nothing that T can show.
template <typename T>
using Widest = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
    std::conditional_t<std::is_floating_point_v<T>, double, Complex128>>;

// Rows up to this long are folded many at a time.
constexpr int64_t kShortRow = 64;
constexpr int64_t kChunkSize = 1024;
// Enough independent totals to keep a vector unit busy.
constexpr int64_t kPartialBytes = 1024;

template <typename F, typename Total, typename T>
HR_LOOP void FoldPairs(const T* x, int64_t pairs, Total* out) {
  ForEachIndex(pairs, [=](int64_t i) {
    out[i] = F()(Total(x[2 * i]), Total(x[2 * i + 1]));
  });
}

template <typename F, typename Total, typename T>
HR_LOOP void FoldOddRows(const T* x, int64_t rows, int64_t width, Total* out) {
  if (width == 3) {
    return ForEachIndex(rows, [=](int64_t i) {
      out[i] =
          F()(F()(Total(x[3 * i]), Total(x[3 * i + 1])), Total(x[3 * i + 2]));
    });
  }
  for (int64_t row = 0; row < rows; ++row, x += width) {
    Total total = x[0];
#pragma GCC unroll 2
    for (int64_t i = 1; i < width; ++i) total = F()(total, Total(x[i]));
    out[row] = total;
  }
}

// Joining neighbours halves every row at once, wherever the rows begin.
template <typename F, typename Total, typename T>
HR_LOOP void FoldShortRows(const T* x, int64_t rows, int64_t width,
                           Total* out) {
  if (width % 2 != 0) return FoldOddRows<F>(x, rows, width, out);
  if (width == 2) return FoldPairs<F>(x, rows, out);
  alignas(64) Total halves[2][kChunkSize / 2];
  const int64_t most = kChunkSize / width;
  for (int64_t first = 0; first < rows; first += most) {
    const int64_t count = std::min(most, rows - first);
    Total *from = halves[0], *to = halves[1];
    int64_t left = width / 2;
    FoldPairs<F>(x + first * width, count * left, from);
    for (; left % 2 == 0; std::swap(from, to)) {
      left /= 2;
      FoldPairs<F>(from, count * left, left == 1 ? out + first : to);
    }
    if (left > 1) FoldOddRows<F>(from, count, left, out + first);
  }
}

template <typename F, typename Total, typename T>
HR_LOOP void FoldInto(Total* totals, const T* x, int64_t size) {
  ForEachIndex(size,
               [=](int64_t i) { totals[i] = F()(totals[i], Total(x[i])); });
}

// Sizes that are known here keep the partial totals in registers.
template <int kLanes, typename F, typename Total>
HR_LOOP Total JoinLanes(Total* lanes) {
  if constexpr (kLanes == 1) {
    return lanes[0];
  } else {
    for (int j = 0; j < kLanes / 2; ++j)
      lanes[j] = F()(lanes[j], lanes[j + kLanes / 2]);
    return JoinLanes<kLanes / 2, F>(lanes);
  }
}

template <typename F, typename Total, typename T>
HR_LOOP Total FoldLongRow(const T* x, int64_t size) {
  constexpr int kLanes = std::min<int>(kShortRow, 256 / sizeof(Total));
  alignas(64) Total lanes[kLanes];
  std::copy_n(x, kLanes, lanes);
  int64_t i = kLanes;
  for (; i + kLanes <= size; i += kLanes) FoldInto<F>(lanes, x + i, kLanes);
  FoldInto<F>(lanes, x + i, size - i);
  return JoinLanes<kLanes, F>(lanes);
}

template <typename F, typename Total, typename T>
HR_LOOP void FoldAxis(const void* input, AxisView view, void* output) {
  const T* x = static_cast<const T*>(input);
  Total* out = static_cast<Total*>(output);
  if (view.inner == 1 && view.size <= kShortRow) {
    return FoldShortRows<F>(x, view.outer, view.size, out);
  }
  if (view.inner == 1) {
    for (int64_t row = 0; row < view.outer; ++row) {
      out[row] = FoldLongRow<F, Total>(x + row * view.size, view.size);
    }
    return;
  }
  // Narrow rows are taken in groups, as if they were one, and joined at the
  // end.
  constexpr int64_t kPartials = kPartialBytes / sizeof(Total);
  alignas(64) Total partials[kPartials];
  const auto group = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(kPartials / view.inner, 1, view.size)));
  const int64_t width = group * view.inner;
  const int64_t size = view.size * view.inner;
  for (int64_t block = 0; block < view.outer;
       ++block, x += size, out += view.inner) {
    Total* const totals = group == 1 ? out : partials;
    ForEachIndex(width, [=](int64_t i) { totals[i] = Total(x[i]); });
    for (int64_t first = width; first < size; first += width) {
      FoldInto<F>(totals, x + first, std::min(width, size - first));
    }
    for (int64_t half = width / 2; half >= view.inner; half /= 2) {
      FoldInto<F>(totals, totals + half, half);
    }
    if (group > 1) std::copy_n(partials, view.inner, out);
  }
}

template <typename From, typename To>
HR_LOOP void Narrow(const From* totals, int64_t size, To* out) {
  for (int64_t i = 0; i < size; ++i) out[i] = Convert<To>(totals[i]);
}

template <typename F, typename T>
constexpr bool kIsCommon =
    IsIn(kDataTypeOf<T>, kVectorTypes) &&
    (!std::is_same_v<F, Multiply> || std::is_same_v<T, float>);

template <typename F, typename Total, typename T>
void FoldRows(const void* x, void* out, int64_t rows, int64_t width) {
  const auto fold = ForThisCpu<&FoldAxis<F, Total, T>, kIsCommon<F, T>>();
  if constexpr (std::is_same_v<Total, T>) {
    fold(x, {rows, width, 1}, out);
  } else {
    const auto narrow = ForThisCpu<&Narrow<Total, T>, kIsCommon<F, T>>();
    alignas(64) Total totals[kChunkSize];
    for (int64_t first = 0; first < rows; first += kChunkSize) {
      const int64_t count = std::min(kChunkSize, rows - first);
      fold(static_cast<const T*>(x) + first * width, {count, width, 1}, totals);
      narrow(totals, count, static_cast<T*>(out) + first);
    }
  }
}

template <Fold kFold>
absl::StatusOr<AxisFold> Find(DataType dtype) {
  return DispatchFold<kFold>(
      dtype, []<typename F, typename T>() -> absl::StatusOr<AxisFold> {
        constexpr bool kGrows = kFold == Fold::kSum || kFold == Fold::kProduct;
        using Total = std::conditional_t<kGrows, Widest<T>, T>;
        return AxisFold{kDataTypeOf<Total>,
                        ForThisCpu<&FoldAxis<F, Total, T>, kIsCommon<F, T>>(),
                        FoldRows<F, Total, T>};
      });
}

}  // namespace

absl::StatusOr<AxisFold> FindAxisFold(Fold fold, DataType dtype) {
  // In the order of Fold.
  constexpr absl::StatusOr<AxisFold> (*kFinders[])(DataType) = {
      Find<Fold::kSum>, Find<Fold::kProduct>, Find<Fold::kMinimum>,
      Find<Fold::kMaximum>};
  return kFinders[static_cast<int>(fold)](dtype);
}

}  // namespace headrace::math
