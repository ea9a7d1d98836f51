// libtiff inflates the strips or tiles, and this file gives their samples a
// meaning. libtiff's own conversion to RGBA keeps only 8 bits and multiplies
// colours by alpha, so it is left the colour spaces that are rare.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <type_traits>

#include "absl/types/span.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/channels.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/tiff_file.h"

namespace headrace::image {
namespace {

template <typename... Args>
absl::Status Failure(const Args&... cause) {
  return InvalidArgument("cannot decode the TIFF image: ", cause...);
}

template <typename T>
using Zeros = std::unique_ptr<T[], decltype(&std::free)>;

// Unlike a vector's, this memory costs nothing until it is written. So a small
// file that claims many samples fails before it has taken any.
template <typename T>
absl::StatusOr<Zeros<T>> AllocateZeros(int64_t count) {
  Zeros<T> zeros(static_cast<T*>(std::calloc(count, sizeof(T))), std::free);
  if (zeros != nullptr) return zeros;
  return ResourceExhausted("no memory for ", count, " samples of a TIFF image");
}

// How the first page is stored.
struct Page {
  Layout layout;  // With every sample that a pixel has.
  uint16_t photometric = 0;
  uint16_t bits = 0;
  uint16_t format = 0;
  // How many samples of a pixel give its colour, or 0 in a rare colour space.
  int colours = 0;
  bool premultiplied = false;
};

int ColoursIn(uint16_t photometric) {
  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_PALETTE:
      return 1;
    case PHOTOMETRIC_RGB:
      return 3;
    case PHOTOMETRIC_SEPARATED:
      return 4;
    default:
      return 0;
  }
}

absl::Status ChooseSample(Page& page) {
  const int bits = page.bits;
  const bool is_unsigned =
      page.format == SAMPLEFORMAT_UINT || page.format == SAMPLEFORMAT_VOID;
  if (is_unsigned && bits >= 1 && bits <= 16) {
    page.layout.sample = bits <= 8 ? Sample::kUint8 : Sample::kUint16;
    return absl::OkStatus();
  }
  const bool is_float =
      page.format == SAMPLEFORMAT_IEEEFP && (bits == 32 || bits == 64);
  const bool is_integer = (is_unsigned || page.format == SAMPLEFORMAT_INT) &&
                          (bits == 8 || bits == 16 || bits == 32);
  if ((!is_float && !is_integer) ||
      (page.photometric != PHOTOMETRIC_MINISBLACK &&
       page.photometric != PHOTOMETRIC_RGB)) {
    return Failure("samples of ", bits, " bits in format ", page.format,
                   " are not supported with photometric interpretation ",
                   page.photometric);
  }
  // Such integers are measurements, which fill only a little of their range.
  page.layout.unscaled = is_integer;
  page.layout.sample = Sample::kFloat;
  return absl::OkStatus();
}

absl::StatusOr<Page> ReadPage(const TiffFile& file) {
  Page page = {
      .layout = {.height = file.Field<uint32_t>(TIFFTAG_IMAGELENGTH),
                 .width = file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                 .channels = file.Field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)},
      .bits = file.Field<uint16_t>(TIFFTAG_BITSPERSAMPLE),
      .format = file.Field<uint16_t>(TIFFTAG_SAMPLEFORMAT)};
  HR_RETURN_IF_ERROR(CheckLayout(page.layout, file.size()));
  if (!TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &page.photometric)) {
    return Failure("it does not say what its samples mean");
  }
  page.colours = ColoursIn(page.photometric);
  if (page.colours == 0) return page;
  if (page.layout.channels < page.colours) {
    return Failure("a pixel has ", page.layout.channels, " samples, but needs ",
                   page.colours);
  }
  HR_RETURN_IF_ERROR(ChooseSample(page));
  uint16_t extras = 0;
  const uint16_t* kinds = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  page.premultiplied = page.layout.channels > page.colours && extras > 0 &&
                       kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  return page;
}

// The size of a tile or a strip. A tile may be larger than the image, so the
// limits hold for it too.
absl::StatusOr<Layout> BlockOf(const TiffFile& file, Layout image) {
  if (TIFFIsTiled(file.get())) {
    image.height = file.Field<uint32_t>(TIFFTAG_TILELENGTH);
    image.width = file.Field<uint32_t>(TIFFTAG_TILEWIDTH);
  } else {
    image.height = std::min<int64_t>(
        image.height, file.Field<uint32_t>(TIFFTAG_ROWSPERSTRIP));
  }
  HR_RETURN_IF_ERROR(CheckLayout(image, file.size()));
  return image;
}

template <typename Stored, typename T>
void Copy(const uint8_t* in, int64_t count, int64_t step, T* out) {
  if (std::is_same_v<Stored, T> && step == 1) {
    std::memcpy(out, in, count * sizeof(T));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, in + i * sizeof(value), sizeof(value));
    out[i * step] = static_cast<T>(value);
  }
}

// Writes the values of `count` samples, `step` apart.
template <typename T>
void Unpack(const Page& page, const uint8_t* in, int64_t count, int64_t step,
            T* out) {
  const int bits = page.bits;
  if constexpr (std::is_integral_v<T>) {
    if (bits == 8 * sizeof(T)) return Copy<T>(in, count, step, out);
    uint32_t pending = 0;
    int pending_bits = 0;
    for (int64_t i = 0; i < count; ++i) {
      for (; pending_bits < bits; pending_bits += 8) {
        pending = pending << 8 | *in++;
      }
      pending_bits -= bits;
      out[i * step] = pending >> pending_bits & ((1U << bits) - 1);
    }
  } else {
    auto copy = Copy<uint32_t, T>;
    if (page.format == SAMPLEFORMAT_IEEEFP) {
      copy = bits == 32 ? Copy<float, T> : Copy<double, T>;
    } else if (page.format == SAMPLEFORMAT_INT) {
      copy = bits == 8    ? Copy<int8_t, T>
             : bits == 16 ? Copy<int16_t, T>
                          : Copy<int32_t, T>;
    }
    copy(in, count, step, out);
  }
}

// Fills `out` with the values of all samples, pixel by pixel.
template <typename T>
absl::Status ReadSamples(const TiffFile& file, const Page& page, T* out) {
  const Layout& image = page.layout;
  HR_ASSIGN_OR_RETURN(const Layout block, BlockOf(file, image));
  const bool in_planes =
      file.Field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t planes = in_planes ? image.channels : 1;
  const int64_t together = image.channels / planes;
  const int64_t stride = (block.width * together * page.bits + 7) / 8;
  const auto read =
      TIFFIsTiled(file.get()) ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  const int64_t size = block.height * stride;
  HR_ASSIGN_OR_RETURN(const auto bytes, AllocateZeros<uint8_t>(size));
  uint32_t number = 0;
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t top = 0; top < image.height; top += block.height) {
      const int64_t rows = std::min(block.height, image.height - top);
      for (int64_t left = 0; left < image.width; left += block.width) {
        const int64_t columns = std::min(block.width, image.width - left);
        if (read(file.get(), number++, bytes.get(), size) < rows * stride) {
          return file.Failure();
        }
        for (int64_t y = 0; y < rows; ++y) {
          const int64_t pixel = (top + y) * image.width + left;
          Unpack(page, bytes.get() + y * stride, columns * together, planes,
                 out + pixel * image.channels + plane);
        }
      }
    }
  }
  return absl::OkStatus();
}

// Turns the values of each pixel's samples into gray or RGB, and perhaps alpha.
template <typename T>
class Interpreter {
 public:
  Interpreter(const TiffFile& file, const Page& page) : page_(page) {
    if (page.photometric != PHOTOMETRIC_PALETTE) return;
    TIFFGetField(file.get(), TIFFTAG_COLORMAP, &palette_[0], &palette_[1],
                 &palette_[2]);
  }

  absl::Status Run(const T* in, const Layout& layout, T* out) const {
    if (page_.photometric == PHOTOMETRIC_PALETTE && palette_[0] == nullptr) {
      return Failure("its palette is missing");
    }
    const int colours = layout.channels >= 3 ? 3 : 1;
    for (int64_t i = layout.height * layout.width; i > 0; --i) {
      for (int c = 0; c < colours; ++c) out[c] = Colour(in, c);
      if (layout.channels > colours) out[colours] = Level(in[page_.colours]);
      if (page_.premultiplied) {
        const T alpha = Level(in[page_.colours]);
        for (int c = 0; c < colours; ++c) out[c] = Divided(out[c], alpha);
      }
      in += page_.layout.channels;
      out += layout.channels;
    }
    return absl::OkStatus();
  }

 private:
  static constexpr T kFull = kFullScale<T>;
  using Product = std::conditional_t<std::is_integral_v<T>, uint32_t, T>;

  T Level(T value) const {
    if (page_.bits >= 8 * sizeof(T) || !std::is_integral_v<T>) return value;
    return Product{value} * kFull / ((1U << page_.bits) - 1);
  }

  static T Divided(T colour, T alpha) {
    if (alpha == 0) return 0;
    return std::min<Product>(Product{colour} * kFull / alpha, kFull);
  }

  T Colour(const T* pixel, int c) const {
    if constexpr (std::is_integral_v<T>) {
      switch (page_.photometric) {
        case PHOTOMETRIC_MINISWHITE:
          return kFull - Level(pixel[0]);
        case PHOTOMETRIC_PALETTE:
          return palette_[c][pixel[0]] >> (16 - 8 * sizeof(T));
        case PHOTOMETRIC_SEPARATED: {
          const Product light = kFull - Level(pixel[c]);
          return (light * (kFull - Level(pixel[3])) + kFull / 2) / kFull;
        }
      }
    }
    return Level(pixel[c]);
  }

  const Page& page_;
  const uint16_t* palette_[3] = {};
};

template <typename T>
absl::Status DecodeAs(const TiffFile& file, const Page& page,
                      const Wanted& wanted, PixelAllocator allocate) {
  const int64_t extras = page.layout.channels - page.colours;
  const bool is_gray =
      page.colours == 1 && page.photometric != PHOTOMETRIC_PALETTE;
  // Bands may be dropped only for a caller who asks for the colours alone.
  if (extras > 1 && (is_gray || wanted.channels % 4 == 0)) {
    return Failure("it has ", page.layout.channels,
                   " bands, which are more than its colours and alpha");
  }
  Layout layout = page.layout;
  if (wanted.palette_indices) {
    layout.unscaled = true;
  } else {
    layout.channels = (is_gray ? 1 : 3) + (extras > 0 ? 1 : 0);
  }
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  HR_ASSIGN_OR_RETURN(uint8_t* const memory, allocate(layout));
  T* const out = reinterpret_cast<T*>(memory);

  const bool is_plain = (page.photometric == PHOTOMETRIC_MINISBLACK ||
                         page.photometric == PHOTOMETRIC_RGB) &&
                        page.bits == 8 * sizeof(T) && extras <= 1 &&
                        !page.premultiplied;
  if (is_plain || wanted.palette_indices) return ReadSamples(file, page, out);
  HR_ASSIGN_OR_RETURN(
      const auto values,
      AllocateZeros<T>(layout.height * layout.width * page.layout.channels));
  HR_RETURN_IF_ERROR(ReadSamples(file, page, values.get()));
  return Interpreter<T>(file, page).Run(values.get(), layout, out);
}

// YCbCr, which JPEG compression uses, Lab and others.
absl::Status DecodeRare(const TiffFile& file, const Page& page,
                        PixelAllocator allocate) {
  const Layout layout = {
      .height = page.layout.height, .width = page.layout.width, .channels = 3};
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  HR_RETURN_IF_ERROR(BlockOf(file, layout).status());
  HR_ASSIGN_OR_RETURN(uint8_t* out, allocate(layout));
  const int64_t count = layout.height * layout.width;
  HR_ASSIGN_OR_RETURN(const auto pixels, AllocateZeros<uint32_t>(count));
  // Asked for the file's own orientation, libtiff turns nothing.
  if (!TIFFReadRGBAImageOriented(
          file.get(), layout.width, layout.height, pixels.get(),
          file.Field<uint16_t>(TIFFTAG_ORIENTATION), /*stop_on_error*/ 1)) {
    return file.Failure();
  }
  for (const uint32_t pixel : absl::MakeSpan(pixels.get(), count)) {
    *out++ = TIFFGetR(pixel);
    *out++ = TIFFGetG(pixel);
    *out++ = TIFFGetB(pixel);
  }
  return absl::OkStatus();
}

// Thumbnails, the levels of a pyramid and masks are not pages.
absl::Status CheckIsOnePage(std::string_view bytes) {
  const TiffFile file(bytes);
  if (file.get() == nullptr) return file.Failure();
  while (!TIFFLastDirectory(file.get())) {
    if (!TIFFReadDirectory(file.get())) return file.Failure();
    if ((file.Field<uint32_t>(TIFFTAG_SUBFILETYPE) &
         (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
      return InvalidArgument(
          "the TIFF image has several pages; expand_animations=False gives the "
          "first");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeTiff(std::string_view bytes, const Wanted& wanted,
                        PixelAllocator allocate) {
  const TiffFile file(bytes);
  if (file.get() == nullptr) return file.Failure();
  if (!wanted.first_frame_only && !TIFFLastDirectory(file.get())) {
    HR_RETURN_IF_ERROR(CheckIsOnePage(bytes));
  }
  HR_ASSIGN_OR_RETURN(const Page page, ReadPage(file));
  if (wanted.palette_indices &&
      (page.colours != 1 || page.layout.channels != 1 ||
       page.format == SAMPLEFORMAT_IEEEFP)) {
    return NoPalette(Format::kTiff);
  }
  if (page.colours == 0) return DecodeRare(file, page, allocate);
  switch (page.layout.sample) {
    case Sample::kUint8:
      return DecodeAs<uint8_t>(file, page, wanted, allocate);
    case Sample::kUint16:
      return DecodeAs<uint16_t>(file, page, wanted, allocate);
    case Sample::kFloat:
      break;
  }
  return DecodeAs<float>(file, page, wanted, allocate);
}

}  // namespace headrace::image
