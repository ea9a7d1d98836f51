#include "headrace/kernels/image/plain_png.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/io/deflate.h"
#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/plain_png.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The samples of one pixel, and perhaps some of the next that do not count.
constexpr hn::Full64<int16_t> kPixel;
using Pixel = hn::Vec<decltype(kPixel)>;

// Of the three, the nearest to left + above - corner. That depends only on
// where 3 * corner - left - above lies, which makes the chain from one pixel to
// the next half as long as with the three distances.
HWY_INLINE Pixel Paeth(Pixel left, Pixel above, Pixel corner) {
  const Pixel low = hn::Min(left, above), high = hn::Max(left, above);
  const Pixel mark = corner + corner + corner - above - left;
  return hn::IfThenElse(mark > low, hn::IfThenElse(high > mark, corner, low),
                        high);
}

template <typename Predict>
HWY_INLINE void AddPredictions(const uint8_t* in, const uint8_t* prior,
                               size_t size, size_t step, uint8_t* out,
                               const Predict& predict) {
  const hn::Rebind<uint8_t, decltype(kPixel)> packed;
  const hn::Repartition<uint8_t, decltype(kPixel)> bytes;
  const hn::RebindToUnsigned<decltype(kPixel)> shorts;
  Pixel left = hn::Zero(kPixel), corner = left;
  for (size_t i = 0; i < size; i += step) {
    const Pixel above = hn::PromoteTo(kPixel, hn::LoadU(packed, prior + i));
    const Pixel rest = hn::PromoteTo(kPixel, hn::LoadU(packed, in + i));
    // A sum of bytes wraps around, as the format wants.
    left =
        hn::BitCast(kPixel, hn::BitCast(bytes, predict(left, above, corner)) +
                                hn::BitCast(bytes, rest));
    corner = above;
    hn::StoreU(hn::TruncateTo(packed, hn::BitCast(shorts, left)), packed,
               out + i);
  }
}

// `in` is a row's filter type and `size` samples, with `step` in a pixel. Up to
// a vector's length after each of the three rows is touched.
bool Unfilter(const uint8_t* in, const uint8_t* prior, size_t size, size_t step,
              uint8_t* out) {
  const hn::ScalableTag<uint8_t> d;
  switch (*in++) {
    case PNG_FILTER_VALUE_NONE:
      std::memcpy(out, in, size);
      return true;
    case PNG_FILTER_VALUE_SUB:
      AddPredictions(in, prior, size, step, out,
                     [](Pixel left, Pixel, Pixel) HWY_ATTR { return left; });
      return true;
    case PNG_FILTER_VALUE_UP:
      for (size_t i = 0; i < size; i += hn::Lanes(d)) {
        hn::StoreU(hn::LoadU(d, in + i) + hn::LoadU(d, prior + i), d, out + i);
      }
      return true;
    case PNG_FILTER_VALUE_AVG:
      AddPredictions(in, prior, size, step, out,
                     [](Pixel left, Pixel above, Pixel)
                         HWY_ATTR { return hn::ShiftRight<1>(left + above); });
      return true;
    case PNG_FILTER_VALUE_PAETH:
      AddPredictions(in, prior, size, step, out, Paeth);
      return true;
    default:
      return false;
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {
namespace {

HWY_EXPORT(Unfilter);

constexpr size_t kSlack = 64;
// Rows are inflated about this many bytes at a time, which stay in the cache.
constexpr size_t kStripBytes = 256 << 10;

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

// The data of the IDAT chunks, if all chunks are whole, and only text comes
// between those and the end.
std::optional<std::vector<std::string_view>> FindData(std::string_view chunks) {
  constexpr size_t kFraming = 12;
  std::vector<std::string_view> pieces;
  bool in_data = true;
  while (chunks.size() >= kFraming) {
    const size_t size = png_get_uint_32(BytesOf(chunks));
    if (size > std::min<size_t>(chunks.size() - kFraming, PNG_UINT_31_MAX) ||
        Crc32(chunks.substr(4, size + 4)) !=
            png_get_uint_32(BytesOf(chunks) + size + 8)) {
      break;
    }
    const std::string_view type = chunks.substr(4, 4);
    if (type == "IEND" && size == 0) return pieces;
    in_data = in_data && type == "IDAT";
    if (in_data) {
      pieces.push_back(chunks.substr(8, size));
    } else if (type != "tEXt" && type != "zTXt" && type != "iTXt") {
      break;
    }
    chunks.remove_prefix(size + kFraming);
  }
  return std::nullopt;
}

// Whether the window that a zlib stream declares is valid, and has room for any
// reference among `size` bytes. zlib checks that, and ISA-L does not.
bool HasFullWindow(absl::Span<const std::string_view> pieces, size_t size) {
  constexpr int kLargest = 7;
  if (pieces.empty() || pieces[0].empty()) return false;
  const int window = *BytesOf(pieces[0]) >> 4;
  return window == kLargest || (window < kLargest && size <= 256 << window);
}

// One zlib stream, in pieces.
class PixelStream {
 public:
  explicit PixelStream(absl::Span<const std::string_view> pieces)
      : pieces_(pieces) {}

  // Whether the stream had `size` more bytes.
  bool Read(uint8_t* bytes, uint32_t size) {
    absl::Span<char> out(reinterpret_cast<char*>(bytes), size);
    const Inflater::Step step = Fill(out);
    return out.empty() && (step == Inflater::kMore || step == Inflater::kEnd);
  }

  // Whether the stream ends here, with the right checksum.
  bool Finish() {
    char extra = 0;
    absl::Span<char> out(&extra, 1);
    return Fill(out) == Inflater::kEnd && !out.empty();
  }

 private:
  Inflater::Step Fill(absl::Span<char>& out) {
    while (true) {
      if (in_.empty() && !pieces_.empty()) {
        in_ = pieces_.front();
        pieces_.remove_prefix(1);
      }
      const Inflater::Step step = inflater_.Advance(in_, out);
      if (step != Inflater::kMore || out.empty() || !in_.empty() ||
          pieces_.empty()) {
        return step;
      }
    }
  }

  absl::Span<const std::string_view> pieces_;
  std::string_view in_;
  Inflater inflater_{Inflater::kZlib};
};

using Palette = std::array<std::array<uint8_t, 4>, 256>;

// The colours of a file with one sample in a pixel. As in libpng, those that
// the palette lacks are black.
Palette ColoursOf(png_structp png, png_infop info) {
  Palette palette = {};
  png_colorp colours = nullptr;
  int count = 0;
  if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
    png_get_PLTE(png, info, &colours, &count);
    for (int i = 0; i < count; ++i) {
      palette[i] = {colours[i].red, colours[i].green, colours[i].blue};
    }
  } else {
    for (size_t i = 0; i < palette.size(); ++i) palette[i].fill(i);
  }
  return palette;
}

// `pixel(x)` points to four bytes, of which the first three count.
template <typename Pixel>
void WriteRgb(size_t width, uint8_t* out, const Pixel& pixel) {
  for (size_t x = 0; x + 1 < width; ++x) std::memcpy(out + 3 * x, pixel(x), 4);
  std::memcpy(out + 3 * (width - 1), pixel(width - 1), 3);
}

}  // namespace

bool DecodePlainPng(png_structp png, png_infop info, std::string_view chunks,
                    const Layout& layout, uint8_t* out) {
  const size_t step = png_get_channels(png, info);
  const bool as_stored = step == layout.channels &&
                         (layout.unscaled || png_get_color_type(png, info) !=
                                                 PNG_COLOR_TYPE_PALETTE);
  if (png_get_bit_depth(png, info) != 8 ||
      png_get_interlace_type(png, info) != PNG_INTERLACE_NONE ||
      (!as_stored && (layout.channels != 3 || step == 2))) {
    return false;
  }
  const std::optional<std::vector<std::string_view>> pieces = FindData(chunks);
  const size_t size = layout.width * step;
  if (!pieces || !HasFullWindow(*pieces, layout.height * (size + 1))) {
    return false;
  }
  PixelStream stream(*pieces);
  const Palette palette = as_stored ? Palette() : ColoursOf(png, info);

  const int64_t strip_rows =
      std::clamp<int64_t>(kStripBytes / (size + 1), 1, layout.height);
  std::vector<uint8_t> memory(strip_rows * (size + 1) + 2 * size + 3 * kSlack);
  uint8_t* prior = memory.data();
  uint8_t* row = prior + size + kSlack;
  uint8_t* const strip = row + size + kSlack;
  for (int64_t y = 0; y < layout.height; y += strip_rows) {
    const int64_t count = std::min(strip_rows, layout.height - y);
    if (!stream.Read(strip, count * (size + 1))) return false;
    for (int64_t i = 0; i < count; ++i) {
      if (!HWY_DYNAMIC_DISPATCH(Unfilter)(strip + i * (size + 1), prior, size,
                                          step, row)) {
        return false;
      }
      if (as_stored) {
        std::memcpy(out, row, size);
      } else if (step == 4) {
        WriteRgb(layout.width, out, [row](size_t x) { return row + 4 * x; });
      } else {
        WriteRgb(layout.width, out,
                 [&, row](size_t x) { return palette[row[x]].data(); });
      }
      out += layout.width * layout.channels;
      std::swap(row, prior);
    }
  }
  return stream.Finish();
}

}  // namespace headrace::image
#endif  // HWY_ONCE
