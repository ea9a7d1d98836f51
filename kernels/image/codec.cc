#include "headrace/kernels/image/codec.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"

namespace headrace::image {

absl::StatusOr<Format> DetectFormat(std::string_view file) {
  if (file.starts_with("\xff\xd8\xff")) return Format::kJpeg;
  if (file.starts_with("\x89PNG\r\n\x1a\n")) return Format::kPng;
  if (file.starts_with("GIF8")) return Format::kGif;
  if (file.starts_with("BM")) return Format::kBmp;
  if (file.starts_with("RIFF") && file.size() >= 12 &&
      file.substr(8, 4) == "WEBP") {
    return Format::kWebp;
  }
  using std::string_view_literals::operator""sv;
  for (const auto start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (file.starts_with(start)) return Format::kTiff;
  }
  if (file.size() >= 3 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
      (absl::ascii_isspace(file[2]) || file[2] == '#')) {
    return Format::kPnm;
  }
  if (file.empty()) return InvalidArgument("the image file is empty");
  return InvalidArgument(
      "expected a JPEG, PNG, GIF, BMP, WebP, TIFF or PNM image, but the ",
      file.size(), " bytes start with \"", absl::CHexEscape(file.substr(0, 16)),
      "\"");
}

std::string_view FormatName(Format format) {
  constexpr std::string_view kNames[] = {"JPEG", "PNG",  "GIF", "BMP",
                                         "WebP", "TIFF", "PNM"};
  return kNames[static_cast<int>(format)];
}

absl::Status NoPalette(Format format) {
  return InvalidArgument(
      "palette_indices needs a PNG, BMP or TIFF image with one index or level "
      "of gray for each pixel, which this ",
      FormatName(format), " image is not");
}

absl::Status CheckLayout(const Layout& layout, size_t file_size) {
  constexpr double kAlwaysPlausiblePixels = 0x1p24;

  const auto claim = [&](const auto&... rest) {
    return absl::StrCat(
        "the image claims ",
        layout.frames == 1 ? "" : absl::StrCat(layout.frames, " frames of "),
        layout.height, " rows of ", layout.width, " pixels", rest...);
  };
  if (layout.frames <= 0 || layout.height <= 0 || layout.width <= 0) {
    return InvalidArgument(claim(", so it is empty"));
  }
  const double pixels =
      static_cast<double>(layout.frames) * layout.height * layout.width;
  if (pixels * layout.channels > GetLimit(Limit::kImageSamples)) {
    return LimitError(Limit::kImageSamples,
                      claim(" in ", layout.channels, " channels"));
  }
  if (pixels > kAlwaysPlausiblePixels &&
      pixels / file_size > GetLimit(Limit::kImagePixelsPerByte)) {
    return LimitError(Limit::kImagePixelsPerByte,
                      claim(" in a file of ", file_size, " bytes"));
  }
  return absl::OkStatus();
}

}  // namespace headrace::image
