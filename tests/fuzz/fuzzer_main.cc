// libFuzzer's entry points, for the target that HR_FUZZ_TARGET names.

#include <cstddef>
#include <cstdint>

#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

#ifdef HR_FUZZ_TARGET
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  headrace::fuzz::LowerLimits();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  headrace::fuzz::HR_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
#endif
