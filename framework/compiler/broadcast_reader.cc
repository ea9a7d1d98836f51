#include "headrace/framework/compiler/broadcast_reader.h"

#include <algorithm>
#include <cstring>

namespace headrace {
namespace {

// Spread may write this many bytes beyond its end.
constexpr int64_t kStoreBytes = 16;
// A longer operand is read where it lies.
constexpr int64_t kMaxCycle = 4096;

template <int64_t kBytes>
char* SpreadFixed(const char* from, int64_t chunks, int64_t copies, char* to) {
  constexpr int64_t kStep = kStoreBytes / kBytes * kBytes;
  for (int64_t i = 0; i < chunks; ++i, from += kBytes) {
    char pattern[kStoreBytes] = {};
    for (int64_t at = 0; at < kStep; at += kBytes) {
      std::memcpy(pattern + at, from, kBytes);
    }
    char* const end = to + copies * kBytes;
    for (; end - to > 3 * kStep; to += 4 * kStep) {
      for (int j = 0; j < 4; ++j) {
        std::memcpy(to + j * kStep, pattern, kStoreBytes);
      }
    }
    for (int j = 0; j < 3 && end - to > j * kStep; ++j) {
      std::memcpy(to + j * kStep, pattern, kStoreBytes);
    }
    to = end;
  }
  return to;
}

// Writes each of `chunks` runs of `bytes` several times, and returns the end.
char* Spread(const char* from, int64_t chunks, int64_t bytes, int64_t copies,
             char* to) {
  switch (bytes) {
    case 1:
      return SpreadFixed<1>(from, chunks, copies, to);
    case 2:
      return SpreadFixed<2>(from, chunks, copies, to);
    case 3:
      return SpreadFixed<3>(from, chunks, copies, to);
    case 4:
      return SpreadFixed<4>(from, chunks, copies, to);
    case 8:
      return SpreadFixed<8>(from, chunks, copies, to);
    case 12:
      return SpreadFixed<12>(from, chunks, copies, to);
    case 16:
      return SpreadFixed<16>(from, chunks, copies, to);
    default:
      break;
  }
  const int64_t size = bytes * copies;
  for (int64_t i = 0; i < chunks; ++i, from += bytes, to += size) {
    std::memcpy(to, from, bytes);
    for (int64_t filled = bytes; filled < size; filled *= 2) {
      std::memcpy(to + filled, to, std::min(filled, size - filled));
    }
  }
  return to;
}

}  // namespace

void BroadcastReader::Plan(const Tensor& operand, const TensorShape& shape) {
  width_ = static_cast<int64_t>(DataTypeSize(operand.dtype()));
  mode_ = Mode::kDirect;
  if (operand.size() == shape.num_elements()) return;

  // Neighbours of one kind are joined, so the two kinds alternate.
  outer_ = {{.size = 1, .stride = 1}};
  int64_t stride = 1;
  for (int axis = -1; axis >= -shape.rank(); --axis) {
    const int64_t size = shape.dim(axis);
    if (size == 1) continue;
    const bool moves = -axis <= operand.rank() && operand.dim(axis) != 1;
    if ((outer_.back().stride != 0) == moves) {
      outer_.back().size *= size;
    } else {
      outer_.push_back({size, moves ? stride : 0});
    }
    if (moves) stride *= size;
  }
  chunk_ = outer_[0].size;
  copies_ = outer_[1].size;
  outer_.erase(outer_.begin(), outer_.begin() + 2);

  int64_t held = kTileSize;
  mode_ = Mode::kGather;
  if (outer_.empty() && chunk_ <= kMaxCycle) {
    mode_ = Mode::kCycle;
    is_filled_ = false;
    // Enough for a tile that starts anywhere in the chunk.
    copies_ = std::min(copies_, (kTileSize + 2 * (chunk_ - 1)) / chunk_);
    held = copies_ * chunk_;
  }
  tile_.Reserve(held * width_ + kStoreBytes);
}

void BroadcastReader::Rewind() {
  offset_ = 0;
  for (Axis& axis : outer_) axis.position = 0;
}

void BroadcastReader::FillCycle() {
  Spread(data_, 1, chunk_ * width_, copies_, tile_.data());
  is_filled_ = true;
}

const char* BroadcastReader::Gather(int64_t count) {
  const int64_t row = chunk_ * copies_;
  char* to = tile_.data();
  while (count > 0) {
    const char* from = data_ + offset_ * width_;
    if (position_ == 0 && count >= row && !outer_.empty()) {
      const int64_t rows =
          std::min(count / row, outer_[0].size - outer_[0].position);
      to = Spread(from, rows, chunk_ * width_, copies_, to);
      count -= rows * row;
      SkipRows(rows);
      continue;
    }
    const int64_t phase = position_ % chunk_;
    int64_t taken = std::min(count, row - position_);
    const bool is_partial = phase != 0 || taken <= chunk_;
    taken =
        is_partial ? std::min(taken, chunk_ - phase) : taken - taken % chunk_;
    count -= taken;
    position_ += taken;
    if (position_ == row) SkipRows(1);
    from += phase * width_;
    if (is_partial && count == 0 && to == tile_.data()) return from;
    to = is_partial ? std::copy_n(from, taken * width_, to)
                    : Spread(from, 1, chunk_ * width_, taken / chunk_, to);
  }
  return tile_.data();
}

void BroadcastReader::SkipRows(int64_t rows) {
  position_ = 0;
  for (Axis& axis : outer_) {
    offset_ += axis.stride * rows;
    axis.position += rows;
    if (axis.position < axis.size) return;
    offset_ -= axis.stride * axis.size;
    axis.position = 0;
    rows = 1;
  }
}

}  // namespace headrace
