// The fast path of DecodePng, for files of 8 bits a sample that are not
// interlaced.
//
// libpng spends its time in zlib and in undoing the row filters, and can take
// neither from elsewhere. It still reads every header, and decodes every file
// that is unusual or damaged.

#ifndef HEADRACE_KERNELS_IMAGE_PLAIN_PNG_H_
#define HEADRACE_KERNELS_IMAGE_PLAIN_PNG_H_

#include <cstdint>
#include <string_view>

#include "headrace/kernels/image/codec.h"
#include "png.h"

namespace headrace::image {

// Writes the pixels that libpng would give at `layout`. `chunks` is the file
// from its first IDAT chunk on, and `info` has what came before. Returns false,
// perhaps after writing some, if the file is not for this.
bool DecodePlainPng(png_structp png, png_infop info, std::string_view chunks,
                    const Layout& layout, uint8_t* out);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_PLAIN_PNG_H_
