// Uncompressed Windows bitmaps of 8, 24 or 32 bits a pixel.

#include <cstdlib>
#include <cstring>

#include "headrace/framework/errors.h"
#include "headrace/kernels/image/codec.h"

namespace headrace::image {
namespace {

// Where the header's little-endian fields are.
constexpr size_t kPixelOffsetAt = 10;
constexpr size_t kWidthAt = 18;
constexpr size_t kHeightAt = 22;
constexpr size_t kBitsPerPixelAt = 28;
constexpr size_t kCompressionAt = 30;
constexpr size_t kFieldsEnd = 34;

constexpr uint32_t kUncompressed = 0;
constexpr uint32_t kBitFields = 3;

template <typename T>
T Field(std::string_view file, size_t offset) {
  T value;
  std::memcpy(&value, file.data() + offset, sizeof(value));
  return value;
}

template <typename... Args>
absl::Status Failure(const Args&... cause) {
  return InvalidArgument("cannot decode the BMP image: ", cause...);
}

// From gray, BGR or BGRA to gray, RGB or RGBA.
void ConvertRow(const uint8_t* in, int in_channels, int64_t width, uint8_t* out,
                int out_channels) {
  for (int64_t x = 0; x < width; ++x, in += in_channels, out += out_channels) {
    for (int c = 0; c < out_channels && c < 3; ++c) {
      out[c] = in[in_channels == 1 ? 0 : 2 - c];
    }
    if (out_channels == 4) out[3] = in_channels == 4 ? in[3] : 255;
  }
}

}  // namespace

absl::Status DecodeBmp(std::string_view file, int channels,
                       PixelAllocator allocate) {
  if (channels == 1) {
    return InvalidArgument("channels must be 0, 3 or 4 for a BMP image, not 1");
  }
  if (file.size() < kFieldsEnd) return Failure("the file ends in its header");
  const int bits = Field<uint16_t>(file, kBitsPerPixelAt);
  if (bits != 8 && bits != 24 && bits != 32) {
    return Failure("it has ", bits, " bits a pixel, not 8, 24 or 32");
  }
  const uint32_t compression = Field<uint32_t>(file, kCompressionAt);
  if (compression != kUncompressed && compression != kBitFields) {
    return Failure("compression method ", compression, " is not supported");
  }
  const int stored_channels = bits / 8;
  // Rows are stored from the bottom up, unless the height is negative.
  const int64_t signed_height = Field<int32_t>(file, kHeightAt);
  const Layout layout = {
      .height = std::abs(signed_height),
      .width = Field<int32_t>(file, kWidthAt),
      .channels = channels == 0 ? stored_channels : channels};
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));

  const int64_t offset = Field<uint32_t>(file, kPixelOffsetAt);
  const int64_t row_bytes = layout.width * stored_channels;
  const int64_t stride = (row_bytes + 3) / 4 * 4;
  const int64_t needed = offset + (layout.height - 1) * stride + row_bytes;
  if (needed > file.size()) {
    return Failure("the file has ", file.size(), " bytes of ", needed);
  }
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));
  const auto* pixels = reinterpret_cast<const uint8_t*>(file.data()) + offset;
  for (int64_t y = 0; y < layout.height; ++y) {
    const int64_t row = signed_height < 0 ? y : layout.height - 1 - y;
    ConvertRow(pixels + row * stride, stored_channels, layout.width,
               out + y * layout.width * layout.channels, layout.channels);
  }
  return absl::OkStatus();
}

}  // namespace headrace::image
