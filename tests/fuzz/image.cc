// The image parsers that are ours: the fast paths of JPEG and PNG, BMP, PNM,
// the samples of TIFF, and EXIF data.

#include <cstdint>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/exif.h"
#include "headrace/kernels/image/jpeg_decoder.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

using Pixels = std::vector<uint8_t>;

absl::StatusOr<Pixels> DecodeJpeg(image::JpegDecoder& decoder,
                                  std::string_view file, uint8_t choice,
                                  bool library_only) {
  HR_ASSIGN_OR_RETURN(const image::Layout layout,
                      decoder.Open(file, {.channels = choice & 1,
                                          .ratio = 1 << (choice >> 1) % 4,
                                          .approximate = true,
                                          .library_only = library_only,
                                          .fancy_upscaling = (choice & 8) == 0,
                                          .accurate_dct = (choice & 16) != 0}));
  const int64_t quarters = (choice >> 5) % 4;
  image::Window window = {layout.height * quarters / 4,
                          layout.width * quarters / 4};
  window.height = layout.height - window.top - window.top / 4;
  window.width = layout.width - window.left - window.left / 4;
  Pixels pixels(window.height * window.width * layout.channels);
  HR_RETURN_IF_ERROR(decoder.Read(window, quarters == 0, pixels.data()));
  return pixels;
}

absl::StatusOr<Pixels> DecodeOther(image::Format format, std::string_view file,
                                   uint8_t choice, bool library_only) {
  Pixels pixels;
  image::Layout layout;
  const auto allocate =
      [&](const image::Layout& given) -> absl::StatusOr<uint8_t*> {
    layout = given;
    pixels.resize(layout.height * layout.width * layout.pixel_bytes());
    return pixels.data();
  };
  constexpr int kChannels[] = {0, 3, 4, 1};
  const int channels = kChannels[choice % 4];
  const image::Wanted wanted = {
      .channels = channels,
      .wide = (choice & 8) != 0,
      .first_frame_only = (choice & 16) != 0,
      .palette_indices = (choice & 32) != 0 && channels <= 1};
  switch (format) {
    case image::Format::kPng:
      HR_RETURN_IF_ERROR(
          image::DecodePng(file, wanted, allocate, library_only));
      break;
    case image::Format::kBmp:
      HR_RETURN_IF_ERROR(image::DecodeBmp(file, wanted, allocate));
      break;
    case image::Format::kTiff:
      HR_RETURN_IF_ERROR(image::DecodeTiff(file, wanted, allocate));
      break;
    case image::Format::kPnm:
      HR_RETURN_IF_ERROR(image::DecodePnm(file, allocate));
      break;
    default:
      return InvalidArgument("a library parses all of this format");
  }
  Pixels upright(pixels.size());
  image::ExifOrientation(file, format)
      .Turn(pixels.data(), layout, upright.data());
  return upright;
}

}  // namespace

bool FuzzImage(std::string_view input) {
  const uint8_t choice = TakeChoice(input);
  const Tensor exact = ExactString(input);
  const std::string_view file = exact.scalar<String>();
  const absl::StatusOr<image::Format> format = image::DetectFormat(file);
  if (!format.ok()) return false;
  image::ExifOrientation(file, *format);
  absl::StatusOr<Pixels> pixels;
  absl::StatusOr<Pixels> expected;
  if (*format == image::Format::kJpeg) {
    // What a decoder has seen before must make no difference.
    static absl::NoDestructor<image::JpegDecoder> used;
    image::JpegDecoder fresh;
    pixels = DecodeJpeg(*used, file, choice, /*library_only=*/false);
    // At full size, the fast path must give the library's pixels.
    expected =
        DecodeJpeg(fresh, file, choice, /*library_only=*/(choice & 6) == 0);
  } else {
    pixels = DecodeOther(*format, file, choice, /*library_only=*/false);
    expected = DecodeOther(*format, file, choice, /*library_only=*/true);
  }
  ABSL_CHECK_EQ(pixels.ok(), expected.ok());
  ABSL_CHECK(!pixels.ok() || *pixels == *expected);
  return pixels.ok();
}

}  // namespace headrace::fuzz
