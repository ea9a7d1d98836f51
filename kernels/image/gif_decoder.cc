// As in TensorFlow, the canvas has the size of the largest frame, starts black,
// and is never cleared between frames. Alpha is opaque wherever a frame drew.

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/types/span.h"
#include "gif_lib.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/image/codec.h"

namespace headrace::image {
namespace {

absl::Status Failure(std::string_view cause) {
  return InvalidArgument("cannot decode the GIF image: ", cause);
}

absl::Status Failure(int error) {
  if (error == D_GIF_ERR_READ_FAILED) return Failure("the file ends too early");
  const char* cause = GifErrorString(error);
  return Failure(cause != nullptr ? cause : "it is damaged");
}

int ReadBytes(GifFileType* gif, GifByteType* out, int wanted) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t count = rest.copy(reinterpret_cast<char*>(out), wanted);
  rest.remove_prefix(count);
  return static_cast<int>(count);
}

// Reads an extension, which may name the next frame's transparent colour.
absl::Status ReadExtension(GifFileType& gif, int& transparent) {
  int code;
  GifByteType* block;
  if (DGifGetExtension(&gif, &code, &block) != GIF_OK) {
    return Failure(gif.Error);
  }
  GraphicsControlBlock control;
  if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
    transparent = control.TransparentColor;
  }
  while (block != nullptr) {
    if (DGifGetExtensionNext(&gif, &block) != GIF_OK) return Failure(gif.Error);
  }
  return absl::OkStatus();
}

// Calls `visit` at the start of each frame's pixels, which it must consume.
// giflib's own loop would allocate whatever size each frame claims.
absl::Status ForEachFrame(
    std::string_view file, bool first_only,
    absl::FunctionRef<absl::Status(GifFileType&, int transparent)> visit) {
  int error = 0;
  GifFileType* gif = DGifOpen(&file, ReadBytes, &error);
  if (gif == nullptr) return Failure(error);
  absl::Cleanup close = [&] { DGifCloseFile(gif, &error); };

  int transparent = NO_TRANSPARENT_COLOR;
  // Some writers leave out the trailer.
  while (!file.empty()) {
    GifRecordType record;
    if (DGifGetRecordType(gif, &record) != GIF_OK) return Failure(gif->Error);
    if (record == TERMINATE_RECORD_TYPE) break;
    if (record == EXTENSION_RECORD_TYPE) {
      HR_RETURN_IF_ERROR(ReadExtension(*gif, transparent));
      continue;
    }
    if (DGifGetImageHeader(gif) != GIF_OK) return Failure(gif->Error);
    HR_RETURN_IF_ERROR(visit(*gif, transparent));
    if (first_only) break;
    transparent = NO_TRANSPARENT_COLOR;
  }
  return absl::OkStatus();
}

absl::Status MeasureFrame(GifFileType& gif, Layout& layout) {
  if (gif.Image.Height <= 0 || gif.Image.Width <= 0) {
    return Failure("a frame is empty");
  }
  ++layout.frames;
  layout.height = std::max<int64_t>(layout.height, gif.Image.Height);
  layout.width = std::max<int64_t>(layout.width, gif.Image.Width);
  GifByteType* block;
  do {
    if (DGifGetCodeNext(&gif, &block) != GIF_OK) return Failure(gif.Error);
  } while (block != nullptr);
  return absl::OkStatus();
}

absl::Status DrawFrame(GifFileType& gif, int transparent, const Layout& layout,
                       uint8_t* canvas) {
  const GifImageDesc& frame = gif.Image;
  const ColorMapObject* palette =
      frame.ColorMap != nullptr ? frame.ColorMap : gif.SColorMap;
  if (palette == nullptr) return Failure("a frame has no palette");

  struct Pass {
    int first_row, step;
  };
  static constexpr Pass kInOrder[] = {{0, 1}};
  static constexpr Pass kInterlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
  using Passes = absl::Span<const Pass>;
  const int64_t visible =
      std::min<int64_t>(frame.Width, layout.width - frame.Left);
  std::vector<GifPixelType> line(frame.Width);
  for (Pass pass : frame.Interlace ? Passes(kInterlaced) : Passes(kInOrder)) {
    for (int row = pass.first_row; row < frame.Height; row += pass.step) {
      if (DGifGetLine(&gif, line.data(), frame.Width) != GIF_OK) {
        return Failure(gif.Error);
      }
      const int64_t y = frame.Top + row;
      for (int64_t x = 0; x < visible && y < layout.height; ++x) {
        if (line[x] == transparent) continue;
        if (line[x] >= palette->ColorCount) {
          return Failure("a pixel's colour is not in the palette");
        }
        uint8_t* const pixel =
            canvas + (y * layout.width + frame.Left + x) * layout.channels;
        std::memcpy(pixel, &palette->Colors[line[x]], 3);
        if (layout.channels == 4) pixel[3] = 255;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeGif(std::string_view file, const Wanted& wanted,
                       PixelAllocator allocate) {
  const bool first_frame_only = wanted.first_frame_only;
  Layout layout = {
      .frames = 0, .channels = wanted.channels == 4 ? 4 : 3, .animation = true};
  HR_RETURN_IF_ERROR(ForEachFrame(
      file, first_frame_only,
      [&](GifFileType& gif, int) { return MeasureFrame(gif, layout); }));
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));

  const int64_t frame_bytes = layout.height * layout.width * layout.channels;
  int64_t drawn = 0;
  HR_RETURN_IF_ERROR(ForEachFrame(
      file, first_frame_only, [&](GifFileType& gif, int transparent) {
        if (drawn == layout.frames) return Failure("its frames overlap");
        uint8_t* canvas = out + drawn * frame_bytes;
        if (drawn++ == 0) {
          std::memset(canvas, 0, frame_bytes);
        } else {
          std::memcpy(canvas, canvas - frame_bytes, frame_bytes);
        }
        return DrawFrame(gif, transparent, layout, canvas);
      }));
  return drawn == layout.frames ? absl::OkStatus()
                                : Failure("its frames overlap");
}

}  // namespace headrace::image
