// The product of matrices, which MatMul and Conv2D share.

#ifndef HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_
#define HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "headrace/kernels/math/arithmetic.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {

// MultiplyFloatMatrices for any type.
template <typename T>
void MultiplyMatrices(const T* a, const T* b, T* out, int64_t rows,
                      int64_t depth, int64_t columns) {
  if constexpr (std::is_same_v<T, float>) {
    MultiplyFloatMatrices(a, b, out, rows, depth, columns);
  } else {
    for (int64_t i = 0; i < rows; ++i, out += columns) {
      std::fill_n(out, columns, T(0));
      for (int64_t k = 0; k < depth; ++k) {
        const T factor = a[i * depth + k];
        for (int64_t j = 0; j < columns; ++j) {
          out[j] = Add()(out[j], Multiply()(factor, b[k * columns + j]));
        }
      }
    }
  }
}

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_
