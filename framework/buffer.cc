#include "headrace/framework/buffer.h"

#include <cstdlib>
#include <new>

#include "headrace/framework/block_pool.h"

namespace headrace {
namespace {

// A pooled block starts on a cache line; this makes its bytes do so too.
constexpr size_t kPadding = 64 - sizeof(Buffer);

// No machine has this much, and sums of such sizes cannot overflow.
constexpr size_t kMaxSize = size_t{1} << 46;

}  // namespace

Buffer* Buffer::Allocate(size_t size, Finalizer finalizer) {
  if (size > kMaxSize) return nullptr;
  char* memory;
  if (size < kMinPooledBytes) {
    memory = static_cast<char*>(std::malloc(sizeof(Buffer) + size));
  } else {
    memory = static_cast<char*>(TakeBlock(kPadding + sizeof(Buffer) + size));
    if (memory != nullptr) memory += kPadding;
  }
  return memory == nullptr ? nullptr : new (memory) Buffer(size, finalizer);
}

void Buffer::Free() {
  if (finalizer_ != nullptr) finalizer_(data(), size_);
  if (size_ < kMinPooledBytes) {
    std::free(this);
  } else {
    ReturnBlock(reinterpret_cast<char*>(this) - kPadding,
                kPadding + sizeof(Buffer) + size_);
  }
}

}  // namespace headrace
