// Windows and OS/2 bitmaps: with a palette, perhaps in runs, or with the
// colours in fields of each pixel's bits.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <vector>

#include "headrace/framework/errors.h"
#include "headrace/kernels/byte_view.h"
#include "headrace/kernels/image/codec.h"

namespace headrace::image {
namespace {

enum Compression : uint32_t {
  kNone = 0,
  kRuns8 = 1,
  kRuns4 = 2,
  kMasks = 3,
  kMasksWithAlpha = 6,
};

using Rgba = std::array<uint8_t, 4>;

struct Header {
  bool has_palette() const { return bits <= 8; }
  bool has_runs() const {
    return compression == kRuns8 || compression == kRuns4;
  }

  int64_t width = 0;
  int64_t height = 0;
  bool top_down = false;
  int bits = 0;  // Of a pixel.
  uint32_t compression = kNone;
  uint64_t pixels_at = 0;
  std::array<uint32_t, 4> masks = {};  // Of red, green, blue and alpha.
  std::string_view palette;
  int entry_bytes = 4;  // Of the palette.
};

template <typename... Args>
absl::Status Failure(const Args&... cause) {
  return InvalidArgument("cannot decode the BMP image: ", cause...);
}

absl::Status CheckEncoding(int bits, uint32_t compression) {
  if (bits != 24 && (bits > 32 || std::popcount<uint32_t>(bits) != 1)) {
    return Failure("it has ", bits,
                   " bits a pixel, not 1, 2, 4, 8, 16, 24 or 32");
  }
  if (compression == kNone || (compression == kRuns8 && bits == 8) ||
      (compression == kRuns4 && bits == 4) ||
      ((compression == kMasks || compression == kMasksWithAlpha) && bits > 8)) {
    return absl::OkStatus();
  }
  return Failure("compression method ", compression, " is not supported with ",
                 bits, " bits a pixel");
}

absl::StatusOr<Header> ReadHeader(ByteView file) {
  constexpr uint64_t kInfoAt = 14;
  constexpr uint64_t kMasksAt = 54;
  constexpr uint32_t kOs2InfoBytes = 12;
  constexpr uint32_t kInfoBytesWithAlpha = 56;

  const uint32_t info_bytes = file.U32(kInfoAt);
  const uint64_t info_end = kInfoAt + std::max(info_bytes, kOs2InfoBytes);
  if (file.size() < info_end) return Failure("the file ends in its header");
  // The fields that a short header lacks are zero.
  const ByteView info(file.Bytes(kInfoAt, info_bytes), file.order());
  Header header = {.pixels_at = file.U32(10)};
  if (info_bytes == kOs2InfoBytes) {
    header.width = info.U16(4);
    header.height = info.U16(6);
    header.bits = info.U16(10);
    header.entry_bytes = 3;
  } else {
    const int64_t height = static_cast<int32_t>(info.U32(8));
    header.width = static_cast<int32_t>(info.U32(4));
    header.height = std::abs(height);
    header.top_down = height < 0;
    header.bits = info.U16(14);
    header.compression = info.U32(16);
  }
  HR_RETURN_IF_ERROR(CheckEncoding(header.bits, header.compression));
  if (header.pixels_at < info_end) {
    return Failure("its pixels start within its header");
  }

  if (header.has_palette()) {
    uint64_t entries = info.U32(32);
    if (entries == 0 || entries > 1 << header.bits) entries = 1 << header.bits;
    header.palette = file.Bytes(
        info_end,
        std::min(entries * header.entry_bytes, header.pixels_at - info_end));
  } else if (header.compression != kNone) {
    const bool has_alpha = header.compression == kMasksWithAlpha ||
                           info_bytes >= kInfoBytesWithAlpha;
    for (int c = 0; c < (has_alpha ? 4 : 3); ++c) {
      header.masks[c] = file.U32(kMasksAt + 4 * c);
    }
    if ((header.masks[0] | header.masks[1] | header.masks[2]) == 0) {
      return Failure("its colour masks are empty");
    }
  } else if (header.bits == 16) {
    header.masks = {0x7c00, 0x3e0, 0x1f, 0};
  } else {
    header.masks = {0xff0000, 0xff00, 0xff, header.bits == 32 ? 0xff000000 : 0};
  }
  return header;
}

// As in PNG, the colours that a palette lacks are black. With no palette at
// all, the indices are levels of gray.
std::vector<Rgba> ColoursOf(const Header& header) {
  std::vector<Rgba> colours(size_t{1} << header.bits);
  const ByteView palette(header.palette, std::endian::little);
  for (size_t i = 0; i < colours.size(); ++i) {
    const size_t at = i * header.entry_bytes;
    const uint8_t gray = i * 255 / (colours.size() - 1);
    colours[i] =
        header.palette.empty()
            ? Rgba{gray, gray, gray, 255}
            : Rgba{palette.U8(at + 2), palette.U8(at + 1), palette.U8(at), 255};
  }
  return colours;
}

// Index `x` of a row, in which the first of a byte has the highest bits.
uint8_t IndexIn(const uint8_t* row, int64_t x, int bits) {
  const int64_t bit = x * bits;
  return row[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

// A byte for each pixel, in the order of the file's rows. Pixels that the runs
// pass over have index 0, and those that pad a row are dropped.
absl::StatusOr<std::vector<uint8_t>> ExpandRuns(const Header& header,
                                                std::string_view runs) {
  enum Escape { kEndOfRow, kEndOfImage, kJump };
  const auto take = [&runs](size_t count) -> const uint8_t* {
    if (count > runs.size()) return nullptr;
    runs.remove_prefix(count);
    return reinterpret_cast<const uint8_t*>(runs.data() - count);
  };
  std::vector<uint8_t> indices(header.height * header.width);
  int64_t x = 0, y = 0;
  const auto put = [&](uint8_t index) {
    if (x < header.width) indices[y * header.width + x++] = index;
  };
  while (y < header.height - 1 ||
         (y == header.height - 1 && x < header.width)) {
    const uint8_t* const code = take(2);
    if (code == nullptr) return Failure("the file ends too early");
    if (code[0] > 0) {
      for (int i = 0; i < code[0]; ++i) {
        put(IndexIn(code + 1, i % (8 / header.bits), header.bits));
      }
    } else if (code[1] == kEndOfImage) {
      break;
    } else if (code[1] == kEndOfRow) {
      x = 0;
      ++y;
    } else {
      // A jump, or else indices as they are, padded to an even size.
      const bool jumps = code[1] == kJump;
      const uint8_t* const operand =
          take(jumps ? 2 : (code[1] * header.bits + 15) / 16 * 2);
      if (operand == nullptr) return Failure("the file ends too early");
      if (jumps) {
        x += operand[0];
        y += operand[1];
        continue;
      }
      for (int i = 0; i < code[1]; ++i) put(IndexIn(operand, i, header.bits));
    }
  }
  return indices;
}

// Rows of equal size, in the order of the file.
struct Raster {
  const uint8_t* row(int64_t y) const { return first + y * stride; }

  const uint8_t* first;
  int64_t stride;
  int bits;
};

absl::StatusOr<Raster> PlainRaster(const Header& header,
                                   std::string_view file) {
  const int64_t row_bytes = (header.width * header.bits + 7) / 8;
  const int64_t stride = (row_bytes + 3) / 4 * 4;
  const uint64_t needed =
      header.pixels_at + (header.height - 1) * stride + row_bytes;
  if (needed > file.size()) {
    return Failure("the file has ", file.size(), " bytes of ", needed);
  }
  return Raster{
      reinterpret_cast<const uint8_t*>(file.data()) + header.pixels_at, stride,
      header.bits};
}

// Without masks the fourth byte has no set meaning. Some writers keep alpha in
// it, and the others leave it zero.
bool UsesFourthByte(const Header& header, const Raster& raster) {
  for (int64_t y = 0; y < header.height; ++y) {
    for (int64_t x = 0; x < header.width; ++x) {
      if (raster.row(y)[4 * x + 3] != 0) return true;
    }
  }
  return false;
}

// Writes channel `c` of a row whose pixels have masks.
void UnpackChannel(const Header& header, const uint8_t* row, int c,
                   int channels, uint8_t* out) {
  const uint32_t mask = header.masks[c];
  const int shift = std::countr_zero(mask) % 32;
  const uint32_t most = mask >> shift;
  const int step = header.bits / 8;
  out += c;
  if (mask == 0) {
    for (int64_t x = 0; x < header.width; ++x) {
      out[x * channels] = c == 3 ? 255 : 0;
    }
  } else if (most == 255 && shift % 8 == 0 && shift < header.bits) {
    for (int64_t x = 0; x < header.width; ++x) {
      out[x * channels] = row[x * step + shift / 8];
    }
  } else {
    for (int64_t x = 0; x < header.width; ++x) {
      uint64_t pixel = 0;
      for (int i = 0; i < step; ++i) {
        pixel |= uint64_t{row[x * step + i]} << 8 * i;
      }
      out[x * channels] = ((pixel & mask) >> shift) * 255 / most;
    }
  }
}

// Writes the first `channels` samples of each pixel's colour.
void LookUpRow(const uint8_t* row, int bits, int64_t width,
               const std::vector<Rgba>& colours, int channels, uint8_t* out) {
  for (int64_t x = 0; x < width; ++x, out += channels) {
    const Rgba& colour = colours[bits == 8 ? row[x] : IndexIn(row, x, bits)];
    for (int c = 0; c < channels; ++c) out[c] = colour[c];
  }
}

int ChannelsFor(const Header& header, const std::vector<Rgba>& colours,
                int wanted) {
  if (wanted >= 3) return wanted;
  if (!header.has_palette()) {
    return header.bits == 32 || header.masks[3] != 0 ? 4 : 3;
  }
  const auto is_gray = [](Rgba c) { return c[0] == c[1] && c[1] == c[2]; };
  return std::ranges::all_of(colours, is_gray) ? 1 : 3;
}

}  // namespace

absl::Status DecodeBmp(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate) {
  const ByteView bytes(file, std::endian::little);
  HR_ASSIGN_OR_RETURN(Header header, ReadHeader(bytes));
  std::vector<Rgba> colours;
  if (header.has_palette()) colours = ColoursOf(header);
  if (wanted.palette_indices) {
    if (!header.has_palette()) return NoPalette(Format::kBmp);
    for (size_t i = 0; i < colours.size(); ++i) colours[i].fill(i);
  }
  const Layout layout = {
      .height = header.height,
      .width = header.width,
      .channels = ChannelsFor(header, colours, wanted.channels),
      .unscaled = wanted.palette_indices};
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));

  std::vector<uint8_t> expanded;
  Raster raster;
  if (header.has_runs()) {
    HR_ASSIGN_OR_RETURN(expanded,
                        ExpandRuns(header, bytes.Bytes(header.pixels_at)));
    raster = {expanded.data(), header.width, 8};
  } else {
    HR_ASSIGN_OR_RETURN(raster, PlainRaster(header, file));
  }
  if (header.bits == 32 && header.compression == kNone &&
      layout.channels == 4 && !UsesFourthByte(header, raster)) {
    header.masks[3] = 0;
  }

  HR_ASSIGN_OR_RETURN(uint8_t* out, allocate(layout));
  const int channels = layout.channels;
  for (int64_t y = 0; y < header.height; ++y, out += header.width * channels) {
    const uint8_t* row =
        raster.row(header.top_down ? y : header.height - 1 - y);
    if (header.has_palette()) {
      LookUpRow(row, raster.bits, header.width, colours, channels, out);
      continue;
    }
    for (int c = 0; c < channels; ++c) {
      UnpackChannel(header, row, c, channels, out);
    }
  }
  return absl::OkStatus();
}

}  // namespace headrace::image
