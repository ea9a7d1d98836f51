#include "headrace/framework/io/block_reader.h"

#include <algorithm>

#include "headrace/framework/errors.h"

namespace headrace {
namespace {

// With its header, a block of this size just fills one of the pool's.
constexpr size_t kDefaultBlockBytes = (size_t{256} << 10) - 64;
// A larger buffer_size would gain nothing.
constexpr size_t kMaxBlockBytes = size_t{1} << 31;

// A record of this size is worth a system call and a block of its own. Then no
// part of it is copied from one block to the next, and it pins nothing else.
constexpr size_t kLargeRecordBytes = size_t{32} << 10;
// Read with such a record, for the header of the next.
constexpr size_t kLookAheadBytes = 16;

}  // namespace

BlockReader::BlockReader(std::unique_ptr<InputStream> stream, size_t block_size)
    : stream_(std::move(stream)), block_size_(block_size) {}

absl::StatusOr<bool> BlockReader::Extend(size_t most) {
  const size_t size = available_.size() + 1;
  // No last step of a few bytes, for which all would be moved once more.
  return Refill(size,
                /*room=*/3 * size > most ? std::max(size, most) : 2 * size);
}

absl::Status BlockReader::StartBlock(size_t size, size_t room) {
  size_t capacity = room + kLookAheadBytes;
  if (block_size_ > 0) {
    capacity = std::max(capacity, std::min(block_size_, kMaxBlockBytes));
  } else if (room < kLargeRecordBytes) {
    capacity = kDefaultBlockBytes;
  }
  // One more byte than is left finds the end, or finds that the file has grown.
  if (const int64_t left = remaining(); left >= 0) {
    capacity = std::min(capacity, std::max<size_t>(left + 1, size));
  }
  BufferPtr block(Buffer::Allocate(capacity));
  if (!block) {
    return ResourceExhausted("out of memory for ", capacity, " bytes");
  }
  std::ranges::copy(available_, block->data());
  available_ = {block->data(), available_.size()};
  free_ = absl::MakeSpan(block->data(), capacity).subspan(available_.size());
  block_ = std::move(block);
  return absl::OkStatus();
}

absl::StatusOr<bool> BlockReader::Refill(size_t size, size_t room) {
  failed_ = true;
  if (available_.size() + free_.size() < size) {
    HR_RETURN_IF_ERROR(StartBlock(size, room));
  }
  while (available_.size() < size) {
    HR_ASSIGN_OR_RETURN(const size_t count, stream_->Read(free_));
    if (count == 0) break;
    available_ = {available_.data(), available_.size() + count};
    free_.remove_prefix(count);
  }
  failed_ = false;
  return available_.size() >= size;
}

absl::Status BlockReader::Skip(uint64_t size) {
  const size_t buffered = std::min<uint64_t>(size, available_.size());
  Consume(buffered);
  offset_ += size - buffered;
  return stream_->Skip(size - buffered);
}

int64_t BlockReader::remaining() const {
  const int64_t unread = stream_->remaining();
  return unread < 0 ? -1 : unread + static_cast<int64_t>(available_.size());
}

}  // namespace headrace
