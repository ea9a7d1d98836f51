#include "headrace/kernels/image/jpeg_testing.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

namespace headrace::image {

std::string MakeJpeg(int height, int width, const JpegKind& kind) {
  jpeg_error_mgr errors;
  jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;  // NOLINT
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = height;
  info.image_width = width;
  info.in_color_space = kind.space;
  info.input_components =
      kind.space == JCS_RGB ? 3 : (kind.space == JCS_CMYK ? 4 : 1);
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, kind.quality, TRUE);
  info.optimize_coding = kind.own_codes;
  if (kind.progressive) jpeg_simple_progression(&info);
  info.restart_interval = kind.restart_interval;
  info.comp_info[0].h_samp_factor = kind.across;
  info.comp_info[0].v_samp_factor = kind.down;
  jpeg_start_compress(&info, TRUE);
  std::mt19937 random;
  std::vector<JSAMPLE> row(width * info.input_components);
  for (int y = 0; y < height; ++y) {
    std::ranges::generate(row, std::ref(random));
    JSAMPROW rows[] = {row.data()};
    jpeg_write_scanlines(&info, rows, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  const std::string file(reinterpret_cast<char*>(bytes), size);
  std::free(bytes);
  return file;
}

}  // namespace headrace::image
