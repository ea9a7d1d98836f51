#include "headrace/kernels/image/codec.h"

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
  if (file.empty()) return InvalidArgument("the image file is empty");
  return InvalidArgument(
      "expected a JPEG, PNG, GIF, BMP or WebP image, but the ", file.size(),
      " bytes start with \"", absl::CHexEscape(file.substr(0, 16)), "\"");
}

std::string_view FormatName(Format format) {
  constexpr std::string_view kNames[] = {"JPEG", "PNG", "GIF", "BMP", "WebP"};
  return kNames[static_cast<int>(format)];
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
