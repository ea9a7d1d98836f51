#include "headrace/kernels/image/orientation.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

namespace headrace::image {
namespace {

// Fills `out` with the pixels at `first + y * down + x * right`. It goes by
// tiles, so that a walk down the stored columns stays in the cache.
template <typename Size>
void Gather(const uint8_t* first, int64_t down, int64_t right, int64_t height,
            int64_t width, Size pixel_bytes, uint8_t* out) {
  constexpr int64_t kTile = 64;
  for (int64_t top = 0; top < height; top += kTile) {
    const int64_t bottom = std::min(top + kTile, height);
    for (int64_t left = 0; left < width; left += kTile) {
      const int64_t end = std::min(left + kTile, width);
      for (int64_t y = top; y < bottom; ++y) {
        for (int64_t x = left; x < end; ++x) {
          std::memcpy(out + (y * width + x) * pixel_bytes,
                      first + (y * down + x * right), pixel_bytes);
        }
      }
    }
  }
}

}  // namespace

Orientation Orientation::FromExif(uint64_t value) {
  Orientation result;
  result.transposed_ = value >= 5 && value <= 8;
  result.rows_reversed_ = value == 3 || value == 4 || value == 6 || value == 7;
  result.columns_reversed_ =
      value == 2 || value == 3 || value == 7 || value == 8;
  return result;
}

Layout Orientation::Upright(Layout stored) const {
  if (transposed_) std::swap(stored.height, stored.width);
  return stored;
}

Window Orientation::Stored(Window upright, const Layout& stored) const {
  Window window = upright;
  if (transposed_) {
    window = {upright.left, upright.top, upright.width, upright.height};
  }
  if (rows_reversed_) window.top = stored.height - window.top - window.height;
  if (columns_reversed_) {
    window.left = stored.width - window.left - window.width;
  }
  return window;
}

void Orientation::Turn(const uint8_t* in, const Layout& stored,
                       uint8_t* out) const {
  const int64_t pixel_bytes = stored.pixel_bytes();
  const int64_t row_bytes = stored.width * pixel_bytes;
  const int64_t frame_bytes = stored.height * row_bytes;
  const Window corner = Stored({0, 0, 1, 1}, stored);
  in += corner.top * row_bytes + corner.left * pixel_bytes;
  int64_t down = rows_reversed_ ? -row_bytes : row_bytes;
  int64_t right = columns_reversed_ ? -pixel_bytes : pixel_bytes;
  if (transposed_) std::swap(down, right);

  const Layout upright = Upright(stored);
  const auto turn = [&](auto size) {
    for (int64_t frame = 0; frame < stored.frames; ++frame) {
      Gather(in + frame * frame_bytes, down, right, upright.height,
             upright.width, size, out + frame * frame_bytes);
    }
  };
  // A size that the compiler knows saves a call for each pixel.
  switch (pixel_bytes) {
    case 1:
      return turn(std::integral_constant<int64_t, 1>());
    case 3:
      return turn(std::integral_constant<int64_t, 3>());
    case 4:
      return turn(std::integral_constant<int64_t, 4>());
    default:
      return turn(pixel_bytes);
  }
}

}  // namespace headrace::image
