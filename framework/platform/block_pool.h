// Recycles large blocks of memory. malloc returns them to the kernel, and a
// pipeline that asks for the same sizes again would fault in every page anew.

#ifndef HEADRACE_FRAMEWORK_PLATFORM_BLOCK_POOL_H_
#define HEADRACE_FRAMEWORK_PLATFORM_BLOCK_POOL_H_

#include <cstddef>

namespace headrace {

inline constexpr size_t kMinPooledBytes = size_t{32} << 10;

// Returns at least `size` bytes aligned to 64, or null if memory has run out.
// All of these functions are thread-safe.
void* TakeBlock(size_t size);

void ReturnBlock(void* block);

// Frees the blocks that wait in the shared pool.
void TrimBlockPool();

struct BlockPoolBytes {
  size_t lent = 0;  // With the few that each thread keeps at hand.
  size_t peak_lent = 0;
  // Waiting in the shared pool. The pool grows only while these and the lent
  // ones are within a quarter more than the peak, and a few megabytes.
  size_t idle = 0;
};
BlockPoolBytes MeasureBlockPool();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_BLOCK_POOL_H_
