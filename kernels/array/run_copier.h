#ifndef HEADRACE_KERNELS_ARRAY_RUN_COPIER_H_
#define HEADRACE_KERNELS_ARRAY_RUN_COPIER_H_

#include <algorithm>
#include <cstdint>

#include "headrace/framework/types.h"

namespace headrace {

// A copier moves a run of consecutive elements, `bytes` long, to memory that
// does not overlap it.
template <int64_t kBytes>
struct FixedCopier {
  void operator()(const char* from, char* to) const {
    // Bazel fortifies std::memcpy, and clang vectorizes no loop with that.
    __builtin_memcpy(to, from, kBytes);
  }
  static constexpr int64_t bytes = kBytes;
};

template <typename T>
struct TypedCopier {
  void operator()(const char* from, char* to) const {
    std::copy_n(reinterpret_cast<const T*>(from), bytes / sizeof(T),
                reinterpret_cast<T*>(to));
  }
  int64_t bytes;
};

// Calls `body` with a copier for runs of `count` elements. Runs the size of a
// number or a pixel become a move or two rather than a call to memcpy.
template <typename Body>
auto WithRunCopier(DataType dtype, int64_t count, Body&& body) {
  const int64_t bytes = count * DataTypeSize(dtype);
  if (dtype == DataType::kString) return body(TypedCopier<String>{bytes});
  if (IsIn(dtype, kHandleTypes)) return body(TypedCopier<Variant>{bytes});
  switch (bytes) {
    case 1:
      return body(FixedCopier<1>());
    case 2:
      return body(FixedCopier<2>());
    case 3:
      return body(FixedCopier<3>());
    case 4:
      return body(FixedCopier<4>());
    case 8:
      return body(FixedCopier<8>());
    case 12:
      return body(FixedCopier<12>());
    case 16:
      return body(FixedCopier<16>());
    default:
      return body(TypedCopier<char>{bytes});
  }
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_RUN_COPIER_H_
