// The vectorized copy of a plane whose rows become its columns.

#ifndef HEADRACE_KERNELS_ARRAY_PLANE_TRANSPOSE_H_
#define HEADRACE_KERNELS_ARRAY_PLANE_TRANSPOSE_H_

#include <cstdint>

#include "headrace/kernels/array/strided_copy.h"

namespace headrace {

// Whether TransposePlane takes a block with these axes. Strides count elements,
// which are `width` bytes of plain data.
bool CanTransposePlane(int64_t width, CopyAxis outer, CopyAxis inner);

void TransposePlane(int64_t width, const char* from, char* to, CopyAxis outer,
                    CopyAxis inner);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_PLANE_TRANSPOSE_H_
