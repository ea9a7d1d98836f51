#include "headrace/framework/buffer.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "absl/base/config.h"
#include "absl/base/optimization.h"
#include "headrace/framework/platform/block_pool.h"
#include "headrace/framework/platform/thread_exit.h"

namespace headrace {
namespace {

// A pooled block starts on a cache line; this makes its bytes do so too.
constexpr size_t kPadding = 64 - sizeof(Buffer);

// No machine has this much, and sums of such sizes cannot overflow.
constexpr size_t kMaxSize = size_t{1} << 46;

// Blocks too small for the pool are recycled within each thread. A map function
// asks for the same few sizes for every element, and malloc's own cache holds
// only seven blocks of a size, and none above a kilobyte.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
constexpr bool kRecycle = false;  // Recycling would hide a use after free.
#else
constexpr bool kRecycle = true;
#endif

// For each size. A thread that only frees, as a consumer does, soon has this
// much, and hands the rest to malloc.
constexpr size_t kMaxIdleBytes = size_t{16} << 10;

// Sizes go up by 16 bytes at first, and then by eight steps per doubling.
struct SizeClass {
  constexpr explicit SizeClass(size_t wanted) {
    const int shift = std::max<int>(std::bit_width(wanted - 1) - 4, 4);
    const size_t steps = (wanted - 1) >> shift;
    index = (shift - 4) * 8 + steps;
    size = (steps + 1) << shift;
  }

  size_t index;
  size_t size;
};

struct IdleBlock {
  IdleBlock* next;
};

// Has no destructor, so that it can be used until its thread is gone.
struct Cache {
  struct List {
    IdleBlock* first;
    size_t bytes;
  };
  List lists[SizeClass(2 * kMinPooledBytes).index + 1];
  uint64_t allocated;
  bool has_sweeper;
};

constinit thread_local Cache cache = {};

// Empties the cache when its thread ends, and makes it look full from then on.
void Sweep() {
  for (Cache::List& list : cache.lists) {
    while (list.first != nullptr) {
      std::free(std::exchange(list.first, list.first->next));
    }
    list.bytes = kMaxIdleBytes;
  }
}

void* TakeSmallBlock(size_t size) {
  if (!kRecycle) return std::malloc(size);
  const SizeClass size_class(size);
  Cache::List& list = cache.lists[size_class.index];
  if (list.first == nullptr) return std::malloc(size_class.size);
  list.bytes -= size_class.size;
  return std::exchange(list.first, list.first->next);
}

void ReturnSmallBlock(void* block, size_t size) {
  const SizeClass size_class(size);
  Cache::List& list = cache.lists[size_class.index];
  if (!kRecycle || list.bytes >= kMaxIdleBytes) return std::free(block);
  if (ABSL_PREDICT_FALSE(!cache.has_sweeper)) {
    cache.has_sweeper = AtThreadExit<Sweep>();
    if (!cache.has_sweeper) return std::free(block);
  }
  list.bytes += size_class.size;
  list.first = new (block) IdleBlock{list.first};
}

}  // namespace

Buffer* Buffer::Allocate(size_t size, Finalizer finalizer) {
  if (size > kMaxSize) return nullptr;
  cache.allocated += size;
  char* memory;
  if (size < kMinPooledBytes) {
    memory = static_cast<char*>(TakeSmallBlock(sizeof(Buffer) + size));
  } else {
    memory = static_cast<char*>(TakeBlock(kPadding + sizeof(Buffer) + size));
    if (memory != nullptr) memory += kPadding;
  }
  return memory == nullptr ? nullptr : new (memory) Buffer(size, finalizer);
}

Buffer* Buffer::Holding(std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  Buffer* buffer = Allocate(sizeof(Owner), [](char* data, size_t) {
    std::destroy_at(reinterpret_cast<Owner*>(data));
  });
  if (buffer == nullptr) return nullptr;
  new (buffer->data()) Owner(std::move(owner));
  buffer->is_borrowed_ = true;
  return buffer;
}

uint64_t Buffer::AllocatedByThisThread() { return cache.allocated; }

void Buffer::Free() {
  if (finalizer_ != nullptr) finalizer_(data(), size_);
  if (size_ < kMinPooledBytes) {
    ReturnSmallBlock(this, sizeof(Buffer) + size_);
  } else {
    ReturnBlock(reinterpret_cast<char*>(this) - kPadding);
  }
}

}  // namespace headrace
