#ifndef HEADRACE_FRAMEWORK_BUFFER_H_
#define HEADRACE_FRAMEWORK_BUFFER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace headrace {

// A reference-counted block of memory, shared by the tensors and strings that
// point into it. The bytes follow this header in the same allocation. Large
// blocks are recycled, which spares their page faults.
class alignas(16) Buffer {
 public:
  // Runs on the bytes before they are freed.
  using Finalizer = void (*)(char* data, size_t size);

  // Returns a buffer with one reference, or null if memory has run out. The
  // bytes are uninitialized, and aligned to at least 16.
  static Buffer* Allocate(size_t size, Finalizer finalizer = nullptr);
  // One that keeps `owner` alive, for tensors that point into its memory.
  static Buffer* Holding(std::shared_ptr<const void> owner);
  // The sum of the sizes that the calling thread has ever asked for.
  static uint64_t AllocatedByThisThread();

  void AddReference() { references_.fetch_add(1, std::memory_order_relaxed); }
  void DropReference() {
    if (unique() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      Free();
    }
  }

  // Whether the caller holds the only reference.
  bool unique() const {
    return references_.load(std::memory_order_acquire) == 1;
  }

  // Whether it came from Holding(), so that its tensors must not be written.
  bool is_borrowed() const { return is_borrowed_; }
  // Requires that it did.
  const void* owner() const {
    return reinterpret_cast<const std::shared_ptr<const void>*>(this + 1)
        ->get();
  }

  char* data() { return reinterpret_cast<char*>(this + 1); }
  size_t size() const { return size_; }

 private:
  Buffer(size_t size, Finalizer finalizer)
      : size_(size), finalizer_(finalizer) {}
  void Free();

  std::atomic<int64_t> references_{1};
  size_t size_;
  Finalizer finalizer_;
  bool is_borrowed_ = false;
};

// Owns one reference to a Buffer, or none.
class BufferPtr {
 public:
  BufferPtr() = default;
  explicit BufferPtr(Buffer* adopted) : buffer_(adopted) {}
  BufferPtr(BufferPtr&& other) noexcept
      : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferPtr& operator=(BufferPtr&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferPtr() {
    if (buffer_ != nullptr) buffer_->DropReference();
  }

  Buffer* get() const { return buffer_; }
  Buffer* operator->() const { return buffer_; }
  Buffer& operator*() const { return *buffer_; }
  explicit operator bool() const { return buffer_ != nullptr; }

 private:
  Buffer* buffer_ = nullptr;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_BUFFER_H_
