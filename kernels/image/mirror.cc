#include "headrace/kernels/image/mirror.h"

#include <array>
#include <cstring>

#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/mirror.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t kBlock = 16;

// For each size of pixel, the shuffle that takes the whole pixels at the end of
// a block to its start, in reverse order.
constexpr auto kShuffles = [] {
  std::array<std::array<uint8_t, kBlock>, kBlock + 1> shuffles = {};
  for (int size = 1; size <= kBlock; ++size) {
    for (int i = 0; i < kBlock / size * size; ++i) {
      shuffles[size][i] = kBlock - (i / size + 1) * size + i % size;
    }
  }
  return shuffles;
}();

void Mirror(const uint8_t* in, int64_t rows, int64_t width, int64_t pixel_bytes,
            uint8_t* HWY_RESTRICT out) {
  const hn::Full128<uint8_t> d;
  const bool small = pixel_bytes <= kBlock;
  const auto shuffle = hn::LoadU(d, kShuffles[small ? pixel_bytes : 0].data());
  const int64_t step = kBlock / pixel_bytes * pixel_bytes;
  const int64_t stride = width * pixel_bytes;
  for (int64_t y = 0; y < rows; ++y, in += stride, out += stride) {
    // A row's last block may read into the row above, and write into the row
    // below, which is overwritten next.
    const bool enclosed =
        y * stride >= kBlock && (rows - 1 - y) * stride >= kBlock;
    const int64_t blocks_end =
        !small ? 0 : (enclosed ? stride : stride - kBlock + 1);
    int64_t i = 0;
    HWY_UNROLL(2)
    for (; i < blocks_end; i += step) {
      const auto block = hn::LoadU(d, in + (stride - i - kBlock));
      hn::StoreU(hn::TableLookupBytes(block, shuffle), d, out + i);
    }
    for (; i < stride; i += pixel_bytes) {
      std::memcpy(out + i, in + (stride - i - pixel_bytes), pixel_bytes);
    }
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(Mirror);

void MirrorRows(const char* in, int64_t rows, int64_t width,
                int64_t pixel_bytes, char* out) {
  HWY_DYNAMIC_DISPATCH(Mirror)
  (reinterpret_cast<const uint8_t*>(in), rows, width, pixel_bytes,
   reinterpret_cast<uint8_t*>(out));
}

}  // namespace headrace::image
#endif  // HWY_ONCE
