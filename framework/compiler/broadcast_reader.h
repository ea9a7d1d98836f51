#ifndef HEADRACE_FRAMEWORK_COMPILER_BROADCAST_READER_H_
#define HEADRACE_FRAMEWORK_COMPILER_BROADCAST_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "headrace/framework/tensor.h"
#include "headrace/framework/tensor_shape.h"

namespace headrace {

// Elementwise loops take this many elements at a time: whole vectors and whole
// pixels, which stay in the first-level cache.
inline constexpr int64_t kTileSize = 768;

// Uninitialized memory that starts on a cache line.
class TileMemory {
 public:
  // What it held is lost if it has to grow.
  void Reserve(size_t bytes) {
    if (bytes <= lines_ * sizeof(Line)) return;
    const size_t lines = (bytes + sizeof(Line) - 1) / sizeof(Line);
    memory_ = std::make_unique_for_overwrite<Line[]>(lines);
    lines_ = lines;
  }
  char* data() { return reinterpret_cast<char*>(memory_.get()); }

 private:
  struct alignas(64) Line {
    char bytes[64];
  };

  std::unique_ptr<Line[]> memory_;
  size_t lines_ = 0;
};

// Presents an operand as if it had a larger shape, a tile at a time. A tile has
// bitwise copies, which borrow the contents of strings.
class BroadcastReader {
 public:
  BroadcastReader() = default;
  BroadcastReader(const Tensor& operand, const TensorShape& shape) {
    Plan(operand, shape);
    Start(operand);
  }

  // Prepares for operands like this one. `shape` is not empty, and they
  // broadcast to it.
  void Plan(const Tensor& operand, const TensorShape& shape);

  // Goes to the first element. `is_constant` says that every operand since Plan
  // has had these values.
  void Start(const Tensor& operand, bool is_constant = false) {
    data_ = operand.data();
    position_ = 0;
    if (mode_ == Mode::kGather) Rewind();
    if (mode_ == Mode::kCycle && !(is_constant && is_filled_)) FillCycle();
  }

  // The next `count` elements, which are at most kTileSize.
  const char* Next(int64_t count) {
    if (mode_ == Mode::kGather) return Gather(count);
    const char* const start = mode_ == Mode::kCycle ? tile_.data() : data_;
    const char* const next = start + position_ * width_;
    position_ += count;
    if (mode_ == Mode::kCycle) position_ = chunk_ == 1 ? 0 : position_ % chunk_;
    return next;
  }

 private:
  enum class Mode {
    kDirect,  // It has the shape already.
    kCycle,   // It is read round and round, from a tile that is filled once.
    kGather,
  };

  struct Axis {
    int64_t size;
    int64_t stride;  // In elements; 0 where the operand is broadcast.
    int64_t position = 0;
  };

  void Rewind();
  void FillCycle();
  const char* Gather(int64_t count);
  void SkipRows(int64_t rows);

  Mode mode_ = Mode::kDirect;
  int64_t width_ = 0;  // Of an element, in bytes.
  // A row is some copies of a chunk of the operand's elements.
  int64_t chunk_ = 1;
  int64_t copies_ = 1;
  absl::InlinedVector<Axis, 4> outer_;  // Over the rows, from the innermost.

  const char* data_ = nullptr;
  int64_t offset_ = 0;    // Of this row's chunk.
  int64_t position_ = 0;  // Within the row.
  bool is_filled_ = false;
  TileMemory tile_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_BROADCAST_READER_H_
