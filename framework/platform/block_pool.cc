#include "headrace/framework/platform/block_pool.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <iterator>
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

// A block starts with its size, since it may be larger than was asked for.
constexpr size_t kHeaderBytes = 64;
// What the pool may keep idle whatever the peak.
constexpr size_t kSpareBytes = size_t{16} << 20;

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

// Without this, tensors of varied sizes would each leave an idle block behind.
bool Serves(size_t size, size_t wanted) {
  return size >= wanted && size - wanted <= wanted / 2;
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

  // The memory is null if there is none to be had.
  Block Take(size_t size) {
    if (const Block idle = TakeIdle(size); idle.memory != nullptr) return idle;
    for (Block excess; (excess = TakeExcess(size)).memory != nullptr;)
      DeleteBlock(excess);
    void* memory = NewBlock(size);
    if (memory == nullptr) {
      Trim(Clock::time_point::max());
      memory = NewBlock(size);
    }
    if (memory == nullptr) return {};
    MutexLock lock(mu_);
    Lend(size);
    return {memory, size};
  }

  BlockPoolBytes Measure() {
    MutexLock lock(mu_);
    return bytes_;
  }

  // Destructors call this and Trim, so neither may throw.
  void Return(Block block) {
    if (!kRecycle) return Discard(block);
    const Clock::time_point now = Clock::now();
    try {
      IdleList idle = {{block, now, {}}};
      MutexLock lock(mu_);
      idle.front().by_size = by_size_.emplace(block.size, idle.begin());
      by_age_.splice(by_age_.end(), idle);
      bytes_.idle += block.size;
      bytes_.lent -= block.size;
    } catch (const std::bad_alloc&) {
      Discard(block);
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

  void Lend(size_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    bytes_.lent += size;
    bytes_.peak_lent = std::max(bytes_.peak_lent, bytes_.lent);
  }

  void Discard(Block block) {
    DeleteBlock(block);
    MutexLock lock(mu_);
    bytes_.lent -= block.size;
  }

  // Of the smallest blocks that serve, the one that was returned last.
  Block TakeIdle(size_t size) {
    MutexLock lock(mu_);
    const auto least = by_size_.lower_bound(size);
    if (least == by_size_.end() || !Serves(least->first, size)) return {};
    Lend(least->first);
    return Remove(std::prev(by_size_.upper_bound(least->first))->second);
  }

  // The oldest idle block, if a new one of `size` would make the pool too
  // large.
  Block TakeExcess(size_t size) {
    MutexLock lock(mu_);
    const size_t peak = std::max(bytes_.peak_lent, bytes_.lent + size);
    const bool fits =
        bytes_.lent + size + bytes_.idle <= peak + peak / 4 + kSpareBytes;
    return fits ? Block() : Remove(by_age_.begin());
  }

  Block TakeStale(Clock::time_point cutoff) {
    MutexLock lock(mu_);
    const bool found = !by_age_.empty() && (by_age_.front().since < cutoff ||
                                            bytes_.idle > kMaxIdleBytes);
    return found ? Remove(by_age_.begin()) : Block();
  }

  Block Remove(IdleList::iterator idle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    const Block block = idle->block;
    by_size_.erase(idle->by_size);
    by_age_.erase(idle);
    bytes_.idle -= block.size;
    return block;
  }

  Mutex mu_;
  IdleList by_age_ ABSL_GUARDED_BY(mu_);
  SizeIndex by_size_ ABSL_GUARDED_BY(mu_);
  BlockPoolBytes bytes_ ABSL_GUARDED_BY(mu_);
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

  Block Take(size_t size) {
    for (Block& block : blocks_) {
      if (Serves(block.size, size)) return std::exchange(block, {});
    }
    return {};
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
  if (!kRecycle || size > kMaxThreadCachedBytes || thread_cache.is_closed)
    return false;
  if (!thread_cache.will_close) {
    thread_cache.will_close = AtThreadExit<CloseThreadCache>();
  }
  return thread_cache.will_close;
}

}  // namespace

void* TakeBlock(size_t size) {
  size = RoundUp(kHeaderBytes + size);
  Block block = UseThreadCache(size) ? thread_cache.Take(size) : Block();
  if (block.memory == nullptr) block = SharedPool::Get().Take(size);
  if (block.memory == nullptr) return nullptr;
  *static_cast<size_t*>(block.memory) = block.size;
  return static_cast<char*>(block.memory) + kHeaderBytes;
}

void ReturnBlock(void* memory) {
  void* const start = static_cast<char*>(memory) - kHeaderBytes;
  Block block = {start, *static_cast<size_t*>(start)};
  if (UseThreadCache(block.size)) block = thread_cache.Put(block);
  if (block.memory != nullptr) SharedPool::Get().Return(block);
}

BlockPoolBytes MeasureBlockPool() { return SharedPool::Get().Measure(); }

void TrimBlockPool() { SharedPool::Get().Trim(Clock::time_point::max()); }

}  // namespace headrace
