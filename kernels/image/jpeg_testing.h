#ifndef HEADRACE_KERNELS_IMAGE_JPEG_TESTING_H_
#define HEADRACE_KERNELS_IMAGE_JPEG_TESTING_H_

#include <cstdio>  // jpeglib.h needs FILE.
#include <string>

#include "jpeglib.h"

namespace headrace::image {

struct JpegKind {
  // The first component's sampling factors; the others have 1.
  int across = 2, down = 2;
  J_COLOR_SPACE space = JCS_RGB;
  bool progressive = false;
  int restart_interval = 0;
  int quality = 75;
  bool own_codes = false;  // In place of the standard's Huffman tables.
};

// Noise, so that a wrong neighbour shows in every pixel.
std::string MakeJpeg(int height, int width, const JpegKind& kind = {});

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_JPEG_TESTING_H_
