#include "headrace/framework/platform/subnormals.h"

namespace headrace {
namespace {

// The clobbers keep a loop's loads and stores, and so its arithmetic, in scope.
#ifdef __x86_64__
constexpr uint64_t kFlush = 0x8040;  // MXCSR's FTZ and DAZ.

uint64_t Mode() { return __builtin_ia32_stmxcsr(); }

void SetMode(uint64_t mode) {
  const auto word = static_cast<uint32_t>(mode);
  asm volatile("ldmxcsr %0" : : "m"(word) : "memory");
}
#elif defined(__aarch64__)
constexpr uint64_t kFlush = uint64_t{1} << 24;  // FPCR's FZ.

uint64_t Mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void SetMode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
constexpr uint64_t kFlush = 0;

uint64_t Mode() { return 0; }
void SetMode(uint64_t) {}
#endif

}  // namespace

WithoutSubnormals::WithoutSubnormals() : before_(Mode()) {
  SetMode(before_ | kFlush);
}

WithoutSubnormals::~WithoutSubnormals() { SetMode(before_); }

}  // namespace headrace
