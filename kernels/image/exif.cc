// EXIF data has the structure of a TIFF file, which other formats embed.

#include "headrace/kernels/image/exif.h"

#include <bit>
#include <cstdint>

#include "absl/strings/strip.h"
#include "headrace/kernels/byte_view.h"

namespace headrace::image {
namespace {

constexpr std::string_view kExifPrefix("Exif\0\0", 6);

std::string_view ExifOfJpeg(ByteView file) {
  constexpr uint8_t kApp1 = 0xe1;
  constexpr uint8_t kStartOfScan = 0xda;
  for (uint64_t at = 2; at < file.size();) {
    const uint8_t marker = file.U8(at + 1);
    // Like libjpeg, this passes over padding and stray bytes.
    if (file.U8(at) != 0xff || marker == 0xff || marker == 0) {
      ++at;
      continue;
    }
    if (marker == kStartOfScan) break;
    const uint16_t length = file.U16(at + 2);
    if (marker == kApp1 && length >= 2) {
      const std::string_view segment = file.Bytes(at + 4, length - 2);
      if (segment.starts_with(kExifPrefix)) return segment;
    }
    at += 2 + length;
  }
  return {};
}

std::string_view ExifOfPng(ByteView file) {
  for (uint64_t at = 8; at < file.size();) {
    const uint64_t length = file.U32(at);
    const std::string_view name = file.Bytes(at + 4, 4);
    if (name == "eXIf") return file.Bytes(at + 8, length);
    if (name == "IEND") break;
    at += 12 + length;
  }
  return {};
}

std::string_view ExifOfWebp(ByteView file) {
  for (uint64_t at = 12; at < file.size();) {
    const uint64_t length = file.U32(at + 4);
    if (file.Bytes(at, 4) == "EXIF") return file.Bytes(at + 8, length);
    at += 8 + length + length % 2;
  }
  return {};
}

// Looks in the first directory, since a later one is a thumbnail's.
Orientation OrientationIn(std::string_view exif) {
  constexpr uint16_t kBigTiff = 43;
  constexpr uint16_t kOrientationTag = 0x112;
  constexpr uint16_t kLongType = 4;

  // Only JPEG calls for the prefix, but writers put it in the others too.
  absl::ConsumePrefix(&exif, kExifPrefix);
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return {};
  const ByteView tiff(exif,
                      exif[0] == 'I' ? std::endian::little : std::endian::big);
  const bool is_big = tiff.U16(2) == kBigTiff;
  const int word = is_big ? 8 : 4;
  const int count_bytes = is_big ? 8 : 2;
  const uint64_t directory = tiff.Unsigned(word, word);
  uint64_t entries = tiff.Unsigned(directory, count_bytes);
  // An entry is a tag, a type, a word for the count and a word for the value.
  for (uint64_t at = directory + count_bytes; entries > 0 && at < tiff.size();
       --entries, at += 4 + 2 * word) {
    if (tiff.U16(at) != kOrientationTag) continue;
    const int width = tiff.U16(at + 2) == kLongType ? 4 : 2;
    return Orientation::FromExif(tiff.Unsigned(at + 4 + word, width));
  }
  return {};
}

}  // namespace

Orientation ExifOrientation(std::string_view file, Format format) {
  switch (format) {
    case Format::kJpeg:
      return OrientationIn(ExifOfJpeg({file, std::endian::big}));
    case Format::kPng:
      return OrientationIn(ExifOfPng({file, std::endian::big}));
    case Format::kWebp:
      return OrientationIn(ExifOfWebp({file, std::endian::little}));
    case Format::kTiff:
      return OrientationIn(file);
    case Format::kGif:
    case Format::kBmp:
    case Format::kPnm:
      break;
  }
  return {};
}

}  // namespace headrace::image
