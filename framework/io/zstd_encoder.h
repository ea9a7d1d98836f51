#ifndef HEADRACE_FRAMEWORK_IO_ZSTD_ENCODER_H_
#define HEADRACE_FRAMEWORK_IO_ZSTD_ENCODER_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct ZSTD_CCtx_s;

namespace headrace {

// Makes Zstandard frames with checksums. One caller at a time.
class ZstdEncoder {
 public:
  enum class Flush {
    kNothing,
    kBlock,  // A reader can get all the bytes so far.
    kFrame,  // The output so far is a whole file.
  };

  // A `level` of 0 is the library's default.
  static absl::StatusOr<ZstdEncoder> Create(int level = 0);

  // Takes `bytes`, and returns what is ready to be written.
  absl::StatusOr<std::string> Encode(std::string_view bytes, Flush flush);

 private:
  struct Free {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  ZstdEncoder() = default;

  std::unique_ptr<ZSTD_CCtx_s, Free> context_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_ZSTD_ENCODER_H_
