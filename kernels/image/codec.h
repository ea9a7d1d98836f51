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

enum class Format { kJpeg, kPng, kGif, kBmp, kWebp, kTiff, kPnm };

// Goes by the first bytes. The error shows them.
absl::StatusOr<Format> DetectFormat(std::string_view file);
std::string_view FormatName(Format format);

// In the machine's byte order.
enum class Sample { kUint8 = 1, kUint16 = 2, kFloat = 4 };

// The form of a decoded image. Its samples are in the order of the first four
// fields. Its channels are gray or RGB, and perhaps alpha.
struct Layout {
  int64_t pixel_bytes() const { return channels * static_cast<int>(sample); }

  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  // Whether the format is one that has frames, even if the file has only one.
  bool animation = false;
  Sample sample = Sample::kUint8;
  // Whether the samples are numbers that must keep their values in any type.
  // Otherwise they are brightnesses, and the type's largest, or 1.0, is white.
  bool unscaled = false;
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

// What the caller would like. A decoder follows the first two fields as far as
// its format makes that cheap, and its Layout says what it gives.
struct Wanted {
  int channels = 0;   // 1, 3, 4, or 0 for the file's own number.
  bool wide = false;  // Samples of 16 bits.
  bool first_frame_only = false;
  // One unscaled channel, with the indices into the palette or the levels of
  // gray. Only for PNG, BMP and TIFF, and with `channels` of 0 or 1.
  bool palette_indices = false;
};

// The error for `palette_indices` in an image that has none.
absl::Status NoPalette(Format format);

// Each of these takes a file of its format, as DetectFormat has it. A damaged
// one gives InvalidArgument.

// `library_only` turns off the fast path, to test and measure it.
absl::Status DecodePng(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate, bool library_only = false);
absl::Status DecodeBmp(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate);
absl::Status DecodeGif(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate);
absl::Status DecodeWebp(std::string_view file, const Wanted& wanted,
                        PixelAllocator allocate);
// A file of several pages is refused, unless only the first is wanted.
absl::Status DecodeTiff(std::string_view file, const Wanted& wanted,
                        PixelAllocator allocate);
absl::Status DecodePnm(std::string_view file, PixelAllocator allocate);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_CODEC_H_
