// Deflate and its checksums. They come from ISA-L where the build has it, and
// otherwise from zlib, which takes two to three times as long.

#ifndef HEADRACE_FRAMEWORK_IO_DEFLATE_H_
#define HEADRACE_FRAMEWORK_IO_DEFLATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/types/span.h"

namespace headrace {

// That of gzip and PNG.
uint32_t Crc32(std::string_view bytes);
// That of TFRecords.
uint32_t Crc32c(std::string_view bytes);

// Writes a bare stream, quickly rather than well. Returns its size, or 0 if it
// does not fit or `bytes` is over 1 GiB.
size_t Deflate(std::string_view bytes, absl::Span<char> out);

// Inflates one stream, a step at a time.
class Inflater {
 public:
  enum Wrapper { kBare, kZlib, kGzip };
  enum Step { kMore, kEnd, kDamaged, kWrongChecksum, kNoMemory };

  // A gzip header must come in one piece, which this much is taken to hold.
  static constexpr size_t kMaxHeaderBytes = 8 << 10;

  // With `salvages`, the output of a damaged stream is exactly what precedes
  // the damage. The input must then come in large pieces, each of which stays
  // in place until the next is given.
  explicit Inflater(Wrapper wrapper, bool salvages = false);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  // Moves the starts of `in` and `out` past what it has used, at most 1 GiB of
  // each. Once it has returned anything but kMore, it returns that again.
  Step Advance(std::string_view& in, absl::Span<char>& out);

  // After kEnd, how many bytes it took that follow a stream other than gzip's.
  size_t overread_bytes() const;

  // Begins another stream.
  void Reset();

 private:
  static constexpr size_t kMaxStepBytes = size_t{1} << 30;

  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_DEFLATE_H_
