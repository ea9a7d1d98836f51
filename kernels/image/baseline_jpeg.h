// The fast path of JpegDecoder, for the files that cameras and data sets mostly
// have: one Huffman-coded scan of gray or YCbCr, with chroma halved or not.
//
// Most of libjpeg-turbo's time on a photograph goes to mispredicted branches in
// its entropy decoder, which its interface gives no way to replace. It still
// reads every header, and decodes every file that is unusual or damaged.

#ifndef HEADRACE_KERNELS_IMAGE_BASELINE_JPEG_H_
#define HEADRACE_KERNELS_IMAGE_BASELINE_JPEG_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>  // jpeglib.h needs FILE.
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/jpeg_huffman.h"
#include "headrace/kernels/image/jpeg_pixels.h"
#include "jpeglib.h"

namespace headrace::image {

// Keeps its buffers from file to file. Not thread-safe.
class BaselineJpeg {
 public:
  // Writes the pixels that libjpeg would give in `window`, with the options in
  // `header`, of the file that goes on with `scan`. If those ask for a reduced
  // size, each pixel is the mean of its box, which is close to libjpeg's.
  // Returns false, perhaps after writing some, if the file is not for this.
  bool Decode(const jpeg_decompress_struct& header, std::string_view scan,
              const Window& window, uint8_t* out);

  // One block of a minimum coded unit.
  struct Block {
    const HuffmanCode* dc;
    const AcCode* ac;
    int component;
    // Where it goes, for each of the units that are transformed together.
    int16_t* places[BlockGroup::kBlocks];
  };

  // A position in the scan.
  struct Cursor {
    BitReader bits;
    const uint8_t* end = nullptr;
    uint16_t last_dc[3] = {};
  };

 private:
  struct Component {
    uint8_t* Row(int64_t y) {
      return &rows[kRowSlack + (y & (16 * down - 1)) * stride];
    }

    int across = 1, down = 1;  // Its blocks in a unit.
    Multipliers multipliers;
    BlockGroup groups[4];
    // The window's columns of the last two rows of units.
    std::vector<uint8_t> rows;
    size_t stride = 0;
  };

  bool SetUp(const jpeg_decompress_struct& header);
  bool SetUpCodes(const jpeg_decompress_struct& header);
  // With `keep`, at most BlockGroup::kBlocks of them.
  bool ReadUnits(int64_t count, bool keep);
  bool DecodeUnitRow(int64_t row, int64_t count);
  // These give row `y` of the result, from column `x` of the kept samples on.
  const uint8_t* PixelRow(int64_t y, int64_t x, int64_t width);
  const uint8_t* ReducedPixelRow(int64_t y, int64_t x, int64_t width);

  ScanData scan_;
  HuffmanCode dc_codes_[NUM_HUFF_TBLS];
  AcCode ac_codes_[NUM_HUFF_TBLS];
  Component components_[3];
  std::vector<Block> blocks_;
  std::vector<uint8_t> pixels_;

  int num_components_ = 0;
  int channels_ = 0;
  int ratio_ = 1;
  int64_t chroma_height_ = 0;
  int64_t kept_chroma_width_ = 0;

  Cursor cursor_;
  size_t next_interval_ = 0;
  int64_t interval_units_ = 0;
  int64_t units_until_restart_ = 0;
};

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_BASELINE_JPEG_H_
