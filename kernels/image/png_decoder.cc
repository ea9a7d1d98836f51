#include <bit>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/plain_png.h"
#include "headrace/kernels/image/png_errors.h"

namespace headrace::image {
namespace {

void ReadBytes(png_structp png, png_bytep out, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file ends too early");
  std::memcpy(out, rest.data(), count);
  rest.remove_prefix(count);
}

int NativeChannels(png_structp png, png_infop info) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) {
    return png_get_channels(png, info);
  }
  return png_get_valid(png, info, PNG_INFO_tRNS) != 0 ? 4 : 3;
}

// Has libpng convert whatever the file holds to `channels` samples.
void RequestChannels(png_structp png, png_infop info, int channels) {
  const int type = png_get_color_type(png, info);
  const bool has_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
  const bool has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0 ||
                         png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  const bool wants_colour = channels >= 3;
  const bool wants_alpha = channels % 2 == 0;

  // Palettes, packed bits and transparent colours become plain samples.
  png_set_expand(png);
  if (has_alpha && !wants_alpha) png_set_strip_alpha(png);
  if (wants_alpha && !has_alpha)
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  if (wants_colour && !has_colour) png_set_gray_to_rgb(png);
  if (has_colour && !wants_colour) {
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  }
}

// Turns `count` bytes into as many 16-bit samples in the same memory.
void WidenInPlace(uint8_t* samples, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) {
    samples[2 * i] = samples[2 * i + 1] = samples[i];
  }
}

}  // namespace

absl::Status DecodePng(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate, bool library_only) {
  PngErrors errors;
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  absl::Cleanup destroy = [&] {
    png_destroy_read_struct(&png, &info, nullptr);
  };
  if (info == nullptr) return ResourceExhausted("no memory for a PNG decoder");
  errors.Watch(png);
  const auto failure = [&] {
    return InvalidArgument("cannot decode the PNG image: ", errors.cause());
  };

  std::string_view rest = file;
  png_set_read_fn(png, &rest, ReadBytes);
  if (!errors.Try([&] { png_read_info(png, info); })) return failure();
  const bool indices = wanted.palette_indices;
  if (indices && png_get_channels(png, info) != 1) {
    return NoPalette(Format::kPng);
  }
  int channels = indices ? 1 : wanted.channels;
  if (channels == 0) channels = NativeChannels(png, info);
  const bool stored_wide = png_get_bit_depth(png, info) == 16;
  const bool wide = indices ? stored_wide : wanted.wide;
  const Layout layout = {.height = png_get_image_height(png, info),
                         .width = png_get_image_width(png, info),
                         .channels = channels,
                         .sample = wide ? Sample::kUint16 : Sample::kUint8,
                         .unscaled = indices};
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));

  const bool read_wide = wide && stored_wide;
  const int64_t stride = layout.width * channels * (read_wide ? 2 : 1);
  // libpng has stopped after the first IDAT chunk's length and type.
  const std::string_view chunks = file.substr(file.size() - rest.size() - 8);
  const auto read_with_library = [&] {
    if (indices) {
      png_set_packing(png);
    } else {
      RequestChannels(png, info, channels);
    }
    if (!read_wide) {
      png_set_strip_16(png);
    } else if (std::endian::native == std::endian::little) {
      png_set_swap(png);
    }
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != stride) {
      png_error(png, "its pixel format is not supported");
    }
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < layout.height; ++y) {
        png_read_row(png, out + y * stride, nullptr);
      }
    }
    png_read_end(png, nullptr);
  };
  if ((library_only || !DecodePlainPng(png, info, chunks, layout, out)) &&
      !errors.Try(read_with_library)) {
    return failure();
  }
  if (wide && !read_wide) WidenInPlace(out, layout.height * stride);
  return absl::OkStatus();
}

}  // namespace headrace::image
