#ifndef HEADRACE_KERNELS_IMAGE_PNG_ERRORS_H_
#define HEADRACE_KERNELS_IMAGE_PNG_ERRORS_H_

#include <csetjmp>
#include <cstdio>

#include "png.h"

namespace headrace::image {

// Turns libpng's fatal errors into return values, and drops its warnings.
class PngErrors {
 public:
  // `png` must not outlive this.
  void Watch(png_structp png) {
    png_set_error_fn(
        png, this,
        [](png_structp png, png_const_charp cause) {
          auto& self = *static_cast<PngErrors*>(png_get_error_ptr(png));
          std::snprintf(self.cause_, sizeof(self.cause_), "%s", cause);
          std::longjmp(self.jump_, 1);
        },
        [](png_structp, png_const_charp) {});
  }

  // Whether `calls` ran to its end. It is left by longjmp otherwise, so nothing
  // in it may have a destructor.
  template <typename Calls>
  bool Try(const Calls& calls) {
    if (setjmp(jump_) != 0) return false;
    calls();
    return true;
  }

  // Why Try last failed.
  const char* cause() const { return cause_; }

 private:
  std::jmp_buf jump_;
  char cause_[200] = "";
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_PNG_ERRORS_H_
