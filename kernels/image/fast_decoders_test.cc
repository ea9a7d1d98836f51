// The decoders' fast paths against the libraries, on each instruction set.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/image/baseline_jpeg.h"
#include "headrace/kernels/image/jpeg_decoder.h"
#include "headrace/kernels/image/jpeg_testing.h"
#include "headrace/kernels/image/plain_png.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::image {
namespace {

using Pixels = std::vector<uint8_t>;

class FastDecoders : public testing::TestWithParam<int64_t> {
 protected:
  FastDecoders() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~FastDecoders() override { hwy::SetSupportedTargetsForTest(0); }

  absl::StatusOr<Pixels> Jpeg(const std::string& file,
                              const JpegOptions& options, Window window = {}) {
    HR_ASSIGN_OR_RETURN(const Layout layout, decoder_.Open(file, options));
    const bool whole = window.height == 0;
    if (whole) window = {0, 0, layout.height, layout.width};
    Pixels pixels(window.height * window.width * layout.channels);
    HR_RETURN_IF_ERROR(decoder_.Read(window, whole, pixels.data()));
    return pixels;
  }

  // Empty if the fast path declines.
  Pixels FastJpeg(const std::string& file, int channels, const Window& window) {
    jpeg_error_mgr errors;
    jpeg_decompress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&info);
    const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&info); };
    jpeg_mem_src(&info, reinterpret_cast<const uint8_t*>(file.data()),
                 file.size());
    jpeg_read_header(&info, TRUE);
    info.dct_method = JDCT_IFAST;
    info.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_calc_output_dimensions(&info);
    Pixels pixels(window.height * window.width * channels);
    const std::string scan =
        file.substr(file.size() - info.src->bytes_in_buffer);
    return baseline_.Decode(info, scan, window, pixels.data()) ? pixels
                                                               : Pixels();
  }

  Window RandomWindow(int64_t height, int64_t width) {
    const int64_t top = random_() % height, left = random_() % width;
    return {top, left, 1 + static_cast<int64_t>(random_() % (height - top)),
            1 + static_cast<int64_t>(random_() % (width - left))};
  }

  JpegDecoder decoder_;
  BaselineJpeg baseline_;
  std::mt19937 random_;
};

INSTANTIATE_TEST_SUITE_P(
    EachTarget, FastDecoders,
    testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

constexpr JpegKind kCommonJpegs[] = {
    {1, 1},
    {2, 1},
    {1, 2},
    {2, 2},
    {1, 1, JCS_GRAYSCALE},
    {2, 2, JCS_GRAYSCALE},
    {.restart_interval = 1},
    {2, 1, JCS_RGB, false, 3},
    {.quality = 100},
    {.quality = 100, .own_codes = true},
    {.quality = 3, .own_codes = true},
};

TEST_P(FastDecoders, JpegMatchesLibraryBitForBit) {
  for (const JpegKind& kind : kCommonJpegs) {
    for (auto [height, width] :
         {std::pair{1, 5}, {17, 16}, {48, 64}, {34, 6}, {67, 147}}) {
      const std::string file = MakeJpeg(height, width, kind);
      for (int i = 0; i < 12; ++i) {
        const int channels = i % 3 == 1 ? 1 : 3;
        const Window window =
            i < 2 ? Window{0, 0, height, width} : RandomWindow(height, width);
        ASSERT_EQ(
            FastJpeg(file, channels, window),
            *Jpeg(file, {.channels = channels, .library_only = true}, window))
            << "kind " << &kind - kCommonJpegs << ", width " << width;
      }
    }
  }
}

TEST_P(FastDecoders, JpegLeavesTheUnusualToLibrary) {
  std::string truncated = MakeJpeg(16, 16);
  truncated.resize(truncated.size() - 20);
  for (const std::string& file :
       {MakeJpeg(16, 16, {.progressive = true}), MakeJpeg(16, 16, {4, 1}),
        MakeJpeg(16, 4), truncated, truncated + "\xff\xd9"}) {
    EXPECT_EQ(FastJpeg(file, 3, {0, 0, 16, 4}), Pixels());
  }
}

TEST_P(FastDecoders, DamagedJpegGivesWhatLibraryGives) {
  const std::string file = MakeJpeg(24, 24, {.restart_interval = 3});
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] ^= 1 << random_() % 8;
    const auto own = Jpeg(damaged, {});
    const auto of_library = Jpeg(damaged, {.library_only = true});
#ifdef __x86_64__
    ASSERT_EQ(own, of_library) << i;
#else
    // Damage can make the transform overflow. We then give what the library
    // does on x86-64, and it has other pixels on each architecture.
    ASSERT_EQ(own.status(), of_library.status()) << i;
#endif
  }
}

Pixels MeansOfBoxes(const Pixels& square, int side, int channels, int ratio,
                    const Window& window) {
  Pixels means;
  for (int64_t y = window.top; y < window.top + window.height; ++y) {
    for (int64_t x = window.left; x < window.left + window.width; ++x) {
      for (int channel = 0; channel < channels; ++channel) {
        int sum = ratio * ratio / 2;
        for (int i = 0; i < ratio * ratio; ++i) {
          const int64_t pixel =
              (y * ratio + i / ratio) * side + x * ratio + i % ratio;
          sum += square[pixel * channels + channel];
        }
        means.push_back(sum / (ratio * ratio));
      }
    }
  }
  return means;
}

TEST_P(FastDecoders, ReducedJpegHasMeansOfBoxes) {
  constexpr int kSide = 80;
  for (const JpegKind& kind : kCommonJpegs) {
    const std::string file = MakeJpeg(kSide, kSide, kind);
    const Pixels gray = *Jpeg(file, {.channels = 1});
    const Pixels colour =
        *Jpeg(file, {.channels = 3, .fancy_upscaling = false});
    for (const int ratio : {2, 4, 8}) {
      const Window window = RandomWindow(kSide / ratio, kSide / ratio);
      JpegOptions options = {
          .channels = 1, .ratio = ratio, .approximate = true};
      ASSERT_EQ(*Jpeg(file, options, window),
                MeansOfBoxes(gray, kSide, 1, ratio, window));

      // Colours are clamped after the mean is taken, so they are only near.
      if (kind.quality < 50) continue;
      options.channels = 3;
      const Pixels ours = *Jpeg(file, options, window);
      const Pixels means = MeansOfBoxes(colour, kSide, 3, ratio, window);
      size_t distance = 0;
      for (size_t i = 0; i < ours.size(); ++i) {
        distance += std::abs(ours[i] - means[i]);
      }
      EXPECT_LT(distance, 3 * ours.size()) << &kind - kCommonJpegs;
    }
  }
}

struct PngKind {
  int type = PNG_COLOR_TYPE_RGB;
  int filters = PNG_ALL_FILTERS;
  bool transparent = false;
};

// Noise with many ties, in many IDAT chunks, and with text after them.
std::string MakePng(int height, int width, const PngKind& kind) {
  std::string file;
  png_structp png =
      png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_write_fn(
      png, &file,
      [](png_structp png, png_bytep bytes, size_t size) {
        static_cast<std::string*>(png_get_io_ptr(png))
            ->append(bytes, bytes + size);
      },
      nullptr);
  png_set_IHDR(png, info, width, height, 8, kind.type, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
  const png_color colours[] = {{1, 2, 3}, {40, 50, 60}, {255, 0, 128}};
  if (kind.type == PNG_COLOR_TYPE_PALETTE) png_set_PLTE(png, info, colours, 3);
  png_set_check_for_invalid_index(png, 0);
  const png_byte alpha = 0;
  png_color_16 black = {};
  if (kind.transparent) png_set_tRNS(png, info, &alpha, 1, &black);
  png_set_filter(png, 0, kind.filters);
  png_set_compression_buffer_size(png, 97);
  png_write_info(png, info);
  std::mt19937 random;
  Pixels row(png_get_rowbytes(png, info));
  for (int y = 0; y < height; ++y) {
    for (uint8_t& x : row) x = random() % (y % 8 < 4 ? 5 : 256);
    png_write_row(png, row.data());
  }
  png_write_chunk(png, reinterpret_cast<png_const_bytep>("tEXt"),
                  reinterpret_cast<png_const_bytep>("a\0b"), 3);
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

absl::StatusOr<Pixels> Png(const std::string& file, int channels,
                           bool library_only) {
  Pixels pixels;
  const auto allocate = [&](const Layout& layout) -> absl::StatusOr<uint8_t*> {
    pixels.resize(layout.height * layout.width * layout.channels);
    return pixels.data();
  };
  HR_RETURN_IF_ERROR(
      DecodePng(file, {.channels = channels}, allocate, library_only));
  return pixels;
}

bool FastPathTakes(std::string_view file, const Layout& layout) {
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] {
    png_destroy_read_struct(&png, &info, nullptr);
  };
  const std::string_view chunks = file.substr(file.find("IDAT") - 4);
  png_set_read_fn(png, &file, [](png_structp png, png_bytep out, size_t size) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), size));
  });
  png_read_info(png, info);
  Pixels pixels(layout.height * layout.width * layout.channels);
  return DecodePlainPng(png, info, chunks, layout, pixels.data());
}

TEST_P(FastDecoders, PngMatchesLibrary) {
  for (const int type :
       {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
        PNG_COLOR_TYPE_RGBA, PNG_COLOR_TYPE_PALETTE}) {
    for (const int filter : {PNG_FILTER_NONE, PNG_FILTER_SUB, PNG_FILTER_UP,
                             PNG_FILTER_AVG, PNG_FILTER_PAETH}) {
      for (const int width : {1, 2, 67}) {
        const bool transparent = width > 1 && !(type & PNG_COLOR_MASK_ALPHA);
        const std::string file = MakePng(9, width, {type, filter, transparent});
        const int taken = type == PNG_COLOR_TYPE_GA ? 2 : 3;
        ASSERT_TRUE(FastPathTakes(file, {1, 9, width, taken}));
        for (int channels = 0; channels <= 4; ++channels) {
          ASSERT_EQ(*Png(file, channels, false), *Png(file, channels, true))
              << type << " " << filter << " " << width << " " << channels;
        }
      }
    }
  }
}

TEST_P(FastDecoders, PngOfSeveralStripsMatchesLibrary) {
  const std::string file = MakePng(200, 1000, {});
  EXPECT_TRUE(FastPathTakes(file, {1, 200, 1000, 3}));
  EXPECT_TRUE(*Png(file, 3, false) == *Png(file, 3, true));
}

TEST_P(FastDecoders, DamagedPngGivesWhatLibraryGives) {
  const std::string file = MakePng(9, 9, {});
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] ^= 1 << random_() % 8;
    for (const std::string& bad : {damaged, file.substr(0, i)}) {
      ASSERT_EQ(Png(bad, 3, false), Png(bad, 3, true)) << i;
    }
  }
}

}  // namespace
}  // namespace headrace::image
