// The product of matrices, which MatMul and Conv2D share.

#ifndef HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_
#define HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_

#include <algorithm>
#include <cstdint>

#include "headrace/kernels/math/arithmetic.h"

namespace headrace::math {

// out[rows, columns] = a[rows, depth] * b[depth, columns], all row-major. The
// order in which an element is summed does not depend on its row. Subnormal
// numbers count as zero.
void MultiplyMatrices(const float* a, const float* b, float* out, int64_t rows,
                      int64_t depth, int64_t columns);
void MultiplyMatrices(const double* a, const double* b, double* out,
                      int64_t rows, int64_t depth, int64_t columns);

// The same for any other type.
template <typename T>
void MultiplyMatrices(const T* a, const T* b, T* out, int64_t rows,
                      int64_t depth, int64_t columns) {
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

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_MATRIX_PRODUCT_H_
