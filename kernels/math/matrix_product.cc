// Goto's method: a panel of `b`, a few vectors wide, stays in the cache while
// all rows of `a` pass it, and a block of the result stays in registers. The
// BLAS libraries that do this for every CPU are larger than the whole wheel.

#include "headrace/kernels/math/matrix_product.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/platform/subnormals.h"
#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/math/matrix_product.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::math::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// With their operands, these sums fill 32 registers or 16.
constexpr int kBlockRows = 6;
constexpr int kBlockVectors =
    HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t kPanelDepth = 512;
// Fewer rows do not repay copying the panel.
constexpr int64_t kMinPackedRows = 4 * kBlockRows;

template <typename T>
struct Panel {
  const T* b;
  int64_t b_stride;
  int64_t a_stride;
  int64_t out_stride;
  int64_t depth;
  size_t last_lanes;  // How much of its last vector is in the matrix.
  bool adds;          // Whether `out` has the sums of earlier panels.
};

template <int kRows, int kVectors, bool kIsWhole, typename T>
HWY_NOINLINE void MultiplyBlock(const Panel<T> panel, const T* a, T* out) {
  const hn::ScalableTag<T> d;
  const size_t lanes = hn::Lanes(d);
  const auto load = [&](const T* row, int j) HWY_ATTR {
    return kIsWhole || j + 1 < kVectors
               ? hn::LoadU(d, row + j * lanes)
               : hn::LoadN(d, row + j * lanes, panel.last_lanes);
  };
  hn::Vec<decltype(d)> sums[kRows][kVectors];
  HWY_UNROLL(8)
  for (int i = 0; i < kRows; ++i) {
    HWY_UNROLL(4)
    for (int j = 0; j < kVectors; ++j) {
      sums[i][j] =
          panel.adds ? load(out + i * panel.out_stride, j) : hn::Zero(d);
    }
  }
  for (int64_t k = 0; k < panel.depth; ++k) {
    hn::Vec<decltype(d)> row[kVectors];
    HWY_UNROLL(4)
    for (int j = 0; j < kVectors; ++j)
      row[j] = load(panel.b + k * panel.b_stride, j);
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      const auto factor = hn::Set(d, a[i * panel.a_stride + k]);
      HWY_UNROLL(4)
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = hn::MulAdd(factor, row[j], sums[i][j]);
      }
    }
  }
  HWY_UNROLL(8)
  for (int i = 0; i < kRows; ++i, out += panel.out_stride) {
    HWY_UNROLL(4)
    for (int j = 0; j < kVectors; ++j) {
      if (kIsWhole || j + 1 < kVectors) {
        hn::StoreU(sums[i][j], d, out + j * lanes);
      } else {
        hn::StoreN(sums[i][j], d, out + j * lanes, panel.last_lanes);
      }
    }
  }
}

// For a panel of `vectors`, which are at most kVectors.
template <int kVectors, bool kIsWhole, typename T>
void MultiplyPanel(const Panel<T>& panel, int64_t vectors, const T* a,
                   int64_t rows, T* out) {
  if constexpr (kVectors > 1 && !kIsWhole) {
    if (vectors < kVectors) {
      return MultiplyPanel<kVectors - 1, false>(panel, vectors, a, rows, out);
    }
  }
  int64_t i = 0;
  for (; i + kBlockRows <= rows; i += kBlockRows) {
    MultiplyBlock<kBlockRows, kVectors, kIsWhole>(panel, a + i * panel.a_stride,
                                                  out + i * panel.out_stride);
  }
  for (; i < rows; ++i) {
    MultiplyBlock<1, kVectors, kIsWhole>(panel, a + i * panel.a_stride,
                                         out + i * panel.out_stride);
  }
}

template <typename T>
T Dot(const T* a, const T* b, int64_t size) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  auto even = hn::Zero(d), odd = hn::Zero(d);
  int64_t i = 0;
  for (; i + 2 * lanes <= size; i += 2 * lanes) {
    even = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), even);
    odd = hn::MulAdd(hn::LoadU(d, a + i + lanes), hn::LoadU(d, b + i + lanes),
                     odd);
  }
  for (; i < size; i += lanes) {
    even = hn::MulAdd(hn::LoadN(d, a + i, size - i),
                      hn::LoadN(d, b + i, size - i), even);
  }
  return hn::ReduceSum(d, hn::Add(even, odd));
}

// Where the factors of `a` are that are not zero, as after one_hot.
struct Nonzeros {
  std::vector<int32_t> depths;
  std::vector<size_t> row_ends;
};

// Gives up, and returns false, as soon as they seem too many to gain from.
template <typename T>
bool FindNonzeros(const T* a, int64_t rows, int64_t depth, Nonzeros& found) {
  constexpr int64_t kMinZerosEach = 8;
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  for (int64_t i = 0; i < rows; ++i, a += depth) {
    for (int64_t k = 0; k < depth; k += lanes) {
      const auto some = hn::LoadN(d, a + k, depth - k);
      uint64_t bits = hn::BitsFromMask(d, hn::Not(hn::Eq(some, hn::Zero(d))));
      for (; bits != 0; bits &= bits - 1) {
        found.depths.push_back(
            static_cast<int32_t>(k + std::countr_zero(bits)));
      }
    }
    found.row_ends.push_back(found.depths.size());
    if (std::ssize(found.depths) * kMinZerosEach > (i + 1) * depth)
      return false;
  }
  return true;
}

// A zero times anything else would be NaN.
template <typename T>
bool IsFinite(const T* values, int64_t size) {
  const hn::ScalableTag<T> d;
  for (int64_t i = 0; i < size; i += hn::Lanes(d)) {
    if (!hn::AllTrue(d, hn::IsFinite(hn::LoadN(d, values + i, size - i))))
      return false;
  }
  return true;
}

template <typename T>
void SparseProduct(const T* a, const Nonzeros& nonzeros, const T* b, T* out,
                   int64_t depth, int64_t columns) {
  constexpr int kVectors = 8;
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d), width = kVectors * lanes;
  for (int64_t next = 0; next < columns; next += width) {
    // The last panel overlaps the one before it.
    const int64_t j = std::min(next, columns - width);
    for (size_t row = 0, at = 0; row < nonzeros.row_ends.size(); ++row) {
      hn::Vec<decltype(d)> sums[kVectors];
      for (auto& sum : sums) sum = hn::Zero(d);
      for (; at < nonzeros.row_ends[row]; ++at) {
        const int64_t k = nonzeros.depths[at];
        const auto factor = hn::Set(d, a[row * depth + k]);
        HWY_UNROLL(8)
        for (int v = 0; v < kVectors; ++v) {
          sums[v] = hn::MulAdd(
              factor, hn::LoadU(d, b + k * columns + j + v * lanes), sums[v]);
        }
      }
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v)
        hn::StoreU(sums[v], d, out + row * columns + j + v * lanes);
    }
  }
}

template <typename T>
void DenseProduct(const T* a, const T* b, T* out, int64_t rows, int64_t depth,
                  int64_t columns) {
  const int64_t lanes = hn::Lanes(hn::ScalableTag<T>());
  const int64_t most = kBlockVectors * lanes;
  const bool packs = rows >= kMinPackedRows && columns > most;
  TileMemory packed;
  if (packs) packed.Reserve(std::min(depth, kPanelDepth) * most * sizeof(T));
  if (depth == 0) std::fill_n(out, rows * columns, 0);
  for (int64_t k = 0; k < depth; k += kPanelDepth) {
    for (int64_t j = 0; j < columns; j += most) {
      const int64_t width = std::min(most, columns - j);
      const int64_t vectors = (width + lanes - 1) / lanes;
      Panel<T> panel = {
          .b = b + k * columns + j,
          .b_stride = columns,
          .a_stride = depth,
          .out_stride = columns,
          .depth = std::min(kPanelDepth, depth - k),
          .last_lanes = static_cast<size_t>(width - (vectors - 1) * lanes),
          .adds = k > 0};
      if (packs) {
        T* const copy = reinterpret_cast<T*>(packed.data());
        for (int64_t i = 0; i < panel.depth; ++i) {
          std::copy_n(panel.b + i * columns, width, copy + i * most);
        }
        panel.b = copy;
        panel.b_stride = most;
      }
      if (width == most) {
        MultiplyPanel<kBlockVectors, true>(panel, vectors, a + k, rows,
                                           out + j);
      } else {
        MultiplyPanel<kBlockVectors, false>(panel, vectors, a + k, rows,
                                            out + j);
      }
    }
  }
}

template <typename T>
void Product(const T* a, const T* b, T* out, int64_t rows, int64_t depth,
             int64_t columns) {
  // Eight of the widest vectors.
  constexpr int64_t kMinSparseColumns = 128;
  constexpr int64_t kMinDotDepth = 16;
  if (columns == 1 && depth >= kMinDotDepth) {
    for (int64_t i = 0; i < rows; ++i) out[i] = Dot(a + i * depth, b, depth);
  } else if (Nonzeros nonzeros; rows >= kMinPackedRows &&
                                columns >= kMinSparseColumns &&
                                std::in_range<int32_t>(depth) &&
                                FindNonzeros(a, rows, depth, nonzeros) &&
                                IsFinite(b, depth * columns)) {
    SparseProduct(a, nonzeros, b, out, depth, columns);
  } else {
    DenseProduct(a, b, out, rows, depth, columns);
  }
}

}  // namespace
}  // namespace headrace::math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::math {

void MultiplyMatrices(const float* a, const float* b, float* out, int64_t rows,
                      int64_t depth, int64_t columns) {
  const WithoutSubnormals flush;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Product<float>)
  (a, b, out, rows, depth, columns);
}

void MultiplyMatrices(const double* a, const double* b, double* out,
                      int64_t rows, int64_t depth, int64_t columns) {
  const WithoutSubnormals flush;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Product<double>)
  (a, b, out, rows, depth, columns);
}

}  // namespace headrace::math
#endif  // HWY_ONCE
