// The bytes of a file from start to end, decompressed if need be.

#ifndef HEADRACE_KERNELS_DATA_READERS_INPUT_STREAM_H_
#define HEADRACE_KERNELS_DATA_READERS_INPUT_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace {

enum class Compression { kNone, kZlib, kGzip };

// From "", "ZLIB" or "GZIP".
absl::StatusOr<Compression> ParseCompression(std::string_view name);

// If `head`, the start of a file, is that of a compressed one: a sentence that
// says which compression_type to pass, after ". ". Otherwise empty.
std::string_view CompressionHint(std::string_view head);

class InputStream {
 public:
  static absl::StatusOr<std::unique_ptr<InputStream>> Open(
      std::string_view path, Compression compression);
  // Reads `bytes`, which must outlast the stream.
  static std::unique_ptr<InputStream> Over(std::string_view bytes,
                                           Compression compression);

  virtual ~InputStream() = default;

  // Returns a count that is 0 only at the end. It delivers all that is intact
  // before it fails. Compressed data that stops early is DataLoss, not an end.
  virtual absl::StatusOr<size_t> Read(absl::Span<char> out) = 0;

  // Moves past `count` bytes, or to the end.
  virtual absl::Status Skip(uint64_t count);

  // How many bytes are left, or -1 if that is not known.
  virtual int64_t remaining() const { return -1; }
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_INPUT_STREAM_H_
