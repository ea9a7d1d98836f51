#ifndef HEADRACE_FRAMEWORK_IO_BLOCK_READER_H_
#define HEADRACE_FRAMEWORK_IO_BLOCK_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/buffer.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/tstring.h"

namespace headrace {

// Reads a stream in blocks, and hands out slices of them without copying.
class BlockReader {
 public:
  // A `block_size` of 0 selects one that fits a core's cache.
  BlockReader(std::unique_ptr<InputStream> stream, size_t block_size);

  // The bytes that have been read and not yet consumed.
  std::string_view available() const { return available_; }

  // Makes at least `size` bytes available, which may move them. Returns false
  // if the stream ends first; all that was left is then available.
  absl::StatusOr<bool> Ensure(size_t size) {
    if (available_.size() >= size) return true;
    return Refill(size, /*room=*/size);
  }
  // The same for one more byte, for a record whose length is not known. The
  // blocks grow geometrically up to about `most` bytes, so a record is moved
  // only a few times.
  absl::StatusOr<bool> Extend(size_t most);

  // At least the next `size` bytes, as far as they can be had. A stream that
  // fails here fails again when what is intact has been consumed.
  std::string_view Peek(size_t size) {
    Ensure(size).IgnoreError();
    failed_ = false;
    return available_;
  }

  // Shares `part`, which lies within available().
  String Share(std::string_view part) const {
    return part.empty() ? String() : String(*block_, part);
  }
  // `size` is at most that of available().
  void Consume(size_t size) {
    available_.remove_prefix(size);
    offset_ += size;
  }
  // Consumes up to `size` bytes, reading as few as it can.
  absl::Status Skip(uint64_t size);

  // How many bytes have been consumed.
  uint64_t offset() const { return offset_; }
  // How many have not, or -1 if that is not known.
  int64_t remaining() const;

  // Whether the last attempt to get more bytes failed, or GiveUp was called.
  bool failed() const { return failed_; }
  // For a format that will not find the next record after this error.
  void GiveUp() { failed_ = true; }

 private:
  // As Ensure. If that takes a new block, it has space for `room` bytes.
  absl::StatusOr<bool> Refill(size_t size, size_t room);
  absl::Status StartBlock(size_t size, size_t room);

  const std::unique_ptr<InputStream> stream_;
  const size_t block_size_;
  BufferPtr block_;
  std::string_view available_;
  absl::Span<char> free_;  // The rest of the block, after `available_`.
  uint64_t offset_ = 0;
  bool failed_ = false;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_BLOCK_READER_H_
