// The eight ways in which a camera may have stored a picture, and their
// undoing.

#ifndef HEADRACE_KERNELS_IMAGE_ORIENTATION_H_
#define HEADRACE_KERNELS_IMAGE_ORIENTATION_H_

#include <cstdint>

#include "headrace/kernels/image/codec.h"

namespace headrace::image {

class Orientation {
 public:
  // That of a picture which is stored upright.
  Orientation() = default;
  // As in viewers, a value other than 1 to 8 means upright.
  static Orientation FromExif(uint64_t value);

  bool is_upright() const {
    return !transposed_ && !rows_reversed_ && !columns_reversed_;
  }
  // Whether the stored rows are the upright picture's columns.
  bool is_transposed() const { return transposed_; }

  Layout Upright(Layout stored) const;
  // Where a window of the upright picture lies in the stored one.
  Window Stored(Window upright, const Layout& stored) const;

  // Writes each frame of `in` upright to `out`, which must not overlap it.
  void Turn(const uint8_t* in, const Layout& stored, uint8_t* out) const;

 private:
  bool transposed_ = false;
  // Of the stored picture.
  bool rows_reversed_ = false;
  bool columns_reversed_ = false;
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_ORIENTATION_H_
