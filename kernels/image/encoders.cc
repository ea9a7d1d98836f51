#include "headrace/kernels/image/encoders.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/jpeg_errors.h"
#include "headrace/kernels/image/png_errors.h"

namespace headrace::image {
namespace {

// Collects libjpeg's output in a string that doubles as needed.
class JpegSink : public jpeg_destination_mgr {
 public:
  JpegSink() {
    init_destination = [](j_compress_ptr info) { Of(info).Grow(); };
    empty_output_buffer = [](j_compress_ptr info) -> boolean {
      Of(info).Grow();
      return TRUE;
    };
    term_destination = [](j_compress_ptr) {};
  }

  std::string Take() && {
    file_.resize(file_.size() - free_in_buffer);
    return std::move(file_);
  }

 private:
  static JpegSink& Of(j_compress_ptr info) {
    return *static_cast<JpegSink*>(info->dest);
  }

  void Grow() {
    const size_t used = file_.size();
    file_.resize(std::max<size_t>(2 * used, 4096));
    next_output_byte = reinterpret_cast<JOCTET*>(file_.data()) + used;
    free_in_buffer = file_.size() - used;
  }

  std::string file_;
};

void Configure(jpeg_compress_struct& info, const Layout& layout,
               const JpegSettings& settings) {
  info.image_height = layout.height;
  info.image_width = layout.width;
  info.input_components = static_cast<int>(layout.channels);
  info.in_color_space = layout.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, settings.quality, /*force_baseline=*/TRUE);
  if (settings.progressive) jpeg_simple_progression(&info);
  info.optimize_coding = settings.optimize_size;
  info.density_unit = settings.density_in_cm ? 2 : 1;
  info.X_density = settings.x_density;
  info.Y_density = settings.y_density;
  if (!settings.chroma_downsampling) {
    info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  }
}

absl::Status CheckSides(const Layout& layout, int64_t limit) {
  if (std::max(layout.height, layout.width) <= limit) return absl::OkStatus();
  return InvalidArgument("cannot encode ", layout.height, " rows of ",
                         layout.width, " pixels: the limit of each is ", limit);
}

}  // namespace

absl::StatusOr<std::string> EncodeJpeg(const uint8_t* pixels,
                                       const Layout& layout,
                                       const JpegSettings& settings) {
  HR_RETURN_IF_ERROR(CheckSides(layout, JPEG_MAX_DIMENSION));
  using std::string_view_literals::operator""sv;
  const std::string xmp = settings.xmp_metadata.empty()
                              ? ""
                              : absl::StrCat("http://ns.adobe.com/xap/1.0/\0"sv,
                                             settings.xmp_metadata);
  JpegErrors errors;
  JpegSink sink;
  jpeg_compress_struct info = {};
  info.err = &errors;
  absl::Cleanup destroy = [&] { jpeg_destroy_compress(&info); };
  const bool ok = errors.Try([&] {
    jpeg_create_compress(&info);
    info.dest = &sink;
    Configure(info, layout, settings);
    jpeg_start_compress(&info, /*write_all_tables=*/TRUE);
    if (!xmp.empty()) {
      jpeg_write_marker(&info, JPEG_APP0 + 1,
                        reinterpret_cast<const JOCTET*>(xmp.data()),
                        xmp.size());
    }
    for (int64_t y = 0; y < layout.height; ++y) {
      // libjpeg only reads the row.
      auto* row =
          const_cast<uint8_t*>(pixels + y * layout.width * layout.channels);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  if (!ok) return InvalidArgument("cannot encode a JPEG: ", errors.cause());
  return std::move(sink).Take();
}

absl::StatusOr<std::string> EncodePng(const uint8_t* pixels,
                                      const Layout& layout, bool wide,
                                      int compression) {
  HR_RETURN_IF_ERROR(CheckSides(layout, PNG_USER_WIDTH_MAX));
  PngErrors errors;
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  if (info == nullptr) return ResourceExhausted("no memory for a PNG encoder");
  errors.Watch(png);

  std::string file;
  png_set_write_fn(
      png, &file,
      [](png_structp png, png_bytep bytes, size_t count) {
        static_cast<std::string*>(png_get_io_ptr(png))
            ->append(reinterpret_cast<const char*>(bytes), count);
      },
      [](png_structp) {});
  constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                            PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const int64_t stride = layout.width * layout.channels * (wide ? 2 : 1);
  const bool ok = errors.Try([&] {
    png_set_compression_level(png, compression);
    png_set_IHDR(png, info, layout.width, layout.height, wide ? 16 : 8,
                 kTypes[layout.channels - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    if (wide && std::endian::native == std::endian::little) png_set_swap(png);
    for (int64_t y = 0; y < layout.height; ++y) {
      png_write_row(png, pixels + y * stride);
    }
    png_write_end(png, nullptr);
  });
  if (!ok) return InvalidArgument("cannot encode a PNG: ", errors.cause());
  return file;
}

}  // namespace headrace::image
