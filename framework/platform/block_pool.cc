#include "headrace/framework/platform/block_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <list>
#include <map>
#include <new>
#include <utility>

#include "headrace/framework/mutex.h"
#include "headrace/framework/platform/thread_exit.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kRecycle = false;  // Recycling would hide a use after free.
#elif defined(__has_feature)
constexpr bool kRecycle = !__has_feature(address_sanitizer);
#else
constexpr bool kRecycle = true;
#endif

constexpr size_t kMaxIdleBytes = size_t{1} << 30;
constexpr auto kMaxIdleTime = std::chrono::seconds(2);
constexpr size_t kMinMappedBytes = size_t{1} << 20;
constexpr size_t kMinHugePageBytes = size_t{4} << 20;
constexpr size_t kMaxThreadCachedBytes = size_t{2} << 20;

struct Block {
  void* memory = nullptr;
  size_t size = 0;
};

// Four sizes per doubling, so that blocks of nearly equal size serve each
// other.
size_t RoundUp(size_t size) {
  const size_t step = std::max<size_t>(std::bit_floor(size) / 4, 64);
  return (size + step - 1) / step * step;
}

void* NewBlock(size_t size) {
  if (!kRecycle || size < kMinMappedBytes) return std::aligned_alloc(64, size);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  if (size >= kMinHugePageBytes) madvise(memory, size, MADV_HUGEPAGE);
#endif
  return memory;
}

void DeleteBlock(Block block) {
  if (!kRecycle || block.size < kMinMappedBytes) {
    std::free(block.memory);
  } else {
    munmap(block.memory, block.size);
  }
}

class SharedPool {
 public:
  static SharedPool& Get() {
    static SharedPool* const pool = [] {
      // A child must not inherit the lock from a thread that it does not have.
      pthread_atfork([]() ABSL_NO_THREAD_SAFETY_ANALYSIS { Get().mu_.Lock(); },
                     &UnlockAfterFork, &UnlockAfterFork);
      return new SharedPool;
    }();
    return *pool;
  }

  // Takes the block of this size that was returned last, if there is one.
  void* Take(size_t size) {
    MutexLock lock(mu_);
    auto found = by_size_.upper_bound(size);
    if (found == by_size_.begin() || (--found)->first != size) return nullptr;
    return Remove(found->second).memory;
  }

  // Destructors call this and Trim, so neither may throw.
  void Return(Block block) {
    const Clock::time_point now = Clock::now();
    try {
      IdleList idle = {{block, now, {}}};
      MutexLock lock(mu_);
      idle.front().by_size = by_size_.emplace(block.size, idle.begin());
      by_age_.splice(by_age_.end(), idle);
      idle_bytes_ += block.size;
    } catch (const std::bad_alloc&) {
      DeleteBlock(block);
    }
    Trim(now - kMaxIdleTime);
  }

  // Frees blocks returned before `cutoff`, and more while the pool is too big.
  void Trim(Clock::time_point cutoff) {
    for (Block stale; (stale = TakeStale(cutoff)).memory != nullptr;) {
      DeleteBlock(stale);
    }
  }

 private:
  struct Idle;
  using IdleList = std::list<Idle>;
  using SizeIndex = std::multimap<size_t, IdleList::iterator>;
  struct Idle {
    Block block;
    Clock::time_point since;
    SizeIndex::iterator by_size;
  };

  static void UnlockAfterFork() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    Get().mu_.Unlock();
  }

  Block TakeStale(Clock::time_point cutoff) {
    MutexLock lock(mu_);
    const bool found = !by_age_.empty() && (by_age_.front().since < cutoff ||
                                            idle_bytes_ > kMaxIdleBytes);
    return found ? Remove(by_age_.begin()) : Block();
  }

  Block Remove(IdleList::iterator idle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    const Block block = idle->block;
    by_size_.erase(idle->by_size);
    by_age_.erase(idle);
    idle_bytes_ -= block.size;
    return block;
  }

  Mutex mu_;
  IdleList by_age_ ABSL_GUARDED_BY(mu_);
  SizeIndex by_size_ ABSL_GUARDED_BY(mu_);
  size_t idle_bytes_ ABSL_GUARDED_BY(mu_) = 0;
};

// Fork handlers run from the newest to the oldest. The thread pool's waits for
// tasks that may need this pool's lock, so it must be the newer.
[[gnu::constructor(101)]] void MakePoolEarly() { SharedPool::Get(); }

// The blocks that this thread returned last, newest first. A map function's
// temporaries stay in its core's cache and take no lock.
class ThreadCache {
 public:
  void Close() {
    is_closed = true;
    for (Block block : blocks_) {
      if (block.memory != nullptr) SharedPool::Get().Return(block);
    }
  }

  void* Take(size_t size) {
    for (Block& block : blocks_) {
      if (block.size == size) return std::exchange(block, {}).memory;
    }
    return nullptr;
  }

  // Returns the block that no longer fits, which may be empty.
  Block Put(Block block) {
    for (Block& slot : blocks_) {
      std::swap(slot, block);
      if (block.memory == nullptr) break;
    }
    return block;
  }

  bool will_close = false;
  // Buffers may still be freed afterwards, while the thread ends.
  bool is_closed = false;

 private:
  std::array<Block, 4> blocks_;
};

constinit thread_local ThreadCache thread_cache;

void CloseThreadCache() { thread_cache.Close(); }

bool UseThreadCache(size_t size) {
  if (size > kMaxThreadCachedBytes || thread_cache.is_closed) return false;
  if (!thread_cache.will_close) {
    thread_cache.will_close = AtThreadExit<CloseThreadCache>();
  }
  return thread_cache.will_close;
}

}  // namespace

void* TakeBlock(size_t size) {
  size = RoundUp(size);
  if (!kRecycle) return NewBlock(size);
  void* memory = UseThreadCache(size) ? thread_cache.Take(size) : nullptr;
  if (memory == nullptr) memory = SharedPool::Get().Take(size);
  if (memory == nullptr) memory = NewBlock(size);
  if (memory == nullptr) {
    TrimBlockPool();
    memory = NewBlock(size);
  }
  return memory;
}

void ReturnBlock(void* memory, size_t size) {
  Block block = {memory, RoundUp(size)};
  if (!kRecycle) return DeleteBlock(block);
  if (UseThreadCache(block.size)) block = thread_cache.Put(block);
  if (block.memory != nullptr) SharedPool::Get().Return(block);
}

void TrimBlockPool() { SharedPool::Get().Trim(Clock::time_point::max()); }

}  // namespace headrace
