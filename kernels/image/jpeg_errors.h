#ifndef HEADRACE_KERNELS_IMAGE_JPEG_ERRORS_H_
#define HEADRACE_KERNELS_IMAGE_JPEG_ERRORS_H_

#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE.

#include "jpeglib.h"

namespace headrace::image {

// Turns libjpeg's fatal errors into return values, and drops its warnings.
class JpegErrors : public jpeg_error_mgr {
 public:
  JpegErrors() {
    jpeg_std_error(this);
    emit_message = [](j_common_ptr, int) {};
    error_exit = [](j_common_ptr info) {
      auto& self = *static_cast<JpegErrors*>(info->err);
      self.format_message(info, self.text_);
      self.Raise(self.text_);
    };
  }

  // Whether `calls` ran to its end. It is left by longjmp otherwise, so nothing
  // in it may have a destructor.
  template <typename Calls>
  bool Try(const Calls& calls) {
    if (setjmp(jump_) != 0) return false;
    calls();
    return true;
  }

  // Makes the running Try fail.
  [[noreturn]] void Raise(const char* cause) {
    cause_ = cause;
    std::longjmp(jump_, 1);
  }

  // Why Try last failed.
  const char* cause() const { return cause_; }

 private:
  std::jmp_buf jump_;
  const char* cause_ = "";
  char text_[JMSG_LENGTH_MAX];
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_JPEG_ERRORS_H_
