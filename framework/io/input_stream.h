// The bytes of a file from start to end, decompressed if need be.

#ifndef HEADRACE_FRAMEWORK_IO_INPUT_STREAM_H_
#define HEADRACE_FRAMEWORK_IO_INPUT_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/cancellation.h"

namespace headrace {

class IteratorContext;

enum class Compression {
  kNone,
  kZlib,
  kGzip,
  kXz,
  kBzip2,
  kZstd,
  // For InputStream::Open: whichever of those the file's first bytes show.
  kByContent,
};

// From "", "ZLIB", "GZIP", "XZ", "BZIP2" or "ZSTD".
absl::StatusOr<Compression> ParseCompression(std::string_view name);
std::string_view CompressionName(Compression compression);

// What a file that starts with `head` may be compressed with.
Compression GuessCompression(std::string_view head);

// DataLoss, with the remedy, if the guess is not `expected`.
absl::Status CheckCompression(std::string_view head, Compression expected);

// If `head`, the start of a file, is that of a compressed one: a sentence that
// says which compression_type to pass, after ". ". Otherwise empty. It goes by
// the first few bytes, so it is for a file that has proved unreadable.
std::string CompressionHint(std::string_view head);

// Whether a file that starts with `head` is compressed, beyond fair doubt. It
// looks at kSignatureBytes, or at fewer if the file has no more.
inline constexpr size_t kSignatureBytes = 256;
bool IsCompressed(std::string_view head);

class InputStream {
 public:
  // Reads fail once `cancellation`, which must outlast the stream, says so.
  static absl::StatusOr<std::unique_ptr<InputStream>> Open(
      std::string_view path, Compression compression,
      const Cancellation* cancellation = nullptr);
  // The same for a stage that will read on, and whose InputContext() this is. A
  // remote file is read ahead.
  static absl::StatusOr<std::unique_ptr<InputStream>> Open(
      std::string_view path, Compression compression,
      const IteratorContext& context);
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

#endif  // HEADRACE_FRAMEWORK_IO_INPUT_STREAM_H_
