// What the image decoders have in common, and those that keep no state.

#ifndef HEADRACE_KERNELS_IMAGE_CODEC_H_
#define HEADRACE_KERNELS_IMAGE_CODEC_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace headrace::image {

enum class Format { kJpeg, kPng, kGif, kBmp, kWebp };

// Goes by the first bytes. The error shows them.
absl::StatusOr<Format> DetectFormat(std::string_view file);
std::string_view FormatName(Format format);

// The size of a decoded image. Its samples are in the order of these fields.
struct Layout {
  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  // Whether the format is one that has frames, even if the file has only one.
  bool animation = false;
};

struct Window {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

// Refuses an empty image, one over Limit::kImageSamples, and one of more than
// 2^24 pixels that is over Limit::kImagePixelsPerByte.
absl::Status CheckLayout(const Layout& layout, size_t file_size);

// A decoder calls this once, after CheckLayout, for the memory to fill.
using PixelAllocator =
    absl::FunctionRef<absl::StatusOr<uint8_t*>(const Layout&)>;

// In each of these, `channels` is 0 for the file's own number. A damaged file
// gives InvalidArgument.

// With `wide`, samples have 16 bits in the machine's byte order. `library_only`
// turns off the fast path, to test and measure it.
absl::Status DecodePng(std::string_view file, int channels, bool wide,
                       PixelAllocator allocate, bool library_only = false);
absl::Status DecodeBmp(std::string_view file, int channels,
                       PixelAllocator allocate);
absl::Status DecodeGif(std::string_view file, int channels,
                       bool first_frame_only, PixelAllocator allocate);
absl::Status DecodeWebp(std::string_view file, int channels,
                        bool first_frame_only, PixelAllocator allocate);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_CODEC_H_
