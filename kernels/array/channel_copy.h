// Vectorized copies of pixels with three or four channels, which a loop over
// elements handles poorly: between planes and interleaved pixels, in reverse
// order of pixels or channels, and from one channel to all.

#ifndef HEADRACE_KERNELS_ARRAY_CHANNEL_COPY_H_
#define HEADRACE_KERNELS_ARRAY_CHANNEL_COPY_H_

#include <cstdint>

#include "headrace/kernels/array/strided_copy.h"

namespace headrace {

// Whether CopyChannels takes a block with these axes. Strides count elements,
// which are `width` bytes of plain data.
bool CanCopyChannels(int64_t width, CopyAxis pixels, CopyAxis channels);

void CopyChannels(int64_t width, const char* from, char* to, CopyAxis pixels,
                  CopyAxis channels);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_CHANNEL_COPY_H_
