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

// `size` is what TakeBlock was asked for.
void ReturnBlock(void* block, size_t size);

// Frees the blocks that wait in the shared pool.
void TrimBlockPool();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_BLOCK_POOL_H_
