#ifndef HEADRACE_FRAMEWORK_PLATFORM_SUBNORMALS_H_
#define HEADRACE_FRAMEWORK_PLATFORM_SUBNORMALS_H_

#include <cstdint>

namespace headrace {

// While it lives, this thread's arithmetic takes subnormal operands and results
// for zero, as all of TensorFlow's does. The tails of a Gaussian filter are
// subnormal, and Intel's CPUs multiply by those many times as slowly.
//
// Keep it to a loop that runs no code of the user's. On architectures other
// than x86-64 and aarch64 it does nothing.
class WithoutSubnormals {
 public:
  WithoutSubnormals();
  WithoutSubnormals(const WithoutSubnormals&) = delete;
  WithoutSubnormals& operator=(const WithoutSubnormals&) = delete;
  ~WithoutSubnormals();

 private:
  const uint64_t before_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_SUBNORMALS_H_
