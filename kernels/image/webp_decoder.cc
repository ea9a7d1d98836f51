#include <cstring>
#include <memory>

#include "headrace/framework/errors.h"
#include "headrace/kernels/image/codec.h"
#include "webp/decode.h"
#include "webp/demux.h"

namespace headrace::image {
namespace {

absl::Status Failure(std::string_view cause) {
  return InvalidArgument("cannot decode the WebP image: ", cause);
}

absl::Status DecodeStill(const WebPData& file, const Layout& layout,
                         PixelAllocator allocate) {
  HR_ASSIGN_OR_RETURN(uint8_t* const out, allocate(layout));
  const int stride = static_cast<int>(layout.width * layout.channels);
  const auto decode =
      layout.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (!decode(file.bytes, file.size, out, layout.height * stride, stride)) {
    return Failure("its pixels are damaged or cut short");
  }
  return absl::OkStatus();
}

absl::Status DecodeAnimation(const WebPData& file, Layout layout,
                             bool first_frame_only, PixelAllocator allocate) {
  // By default its frames are RGBA.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)>
      decoder(WebPAnimDecoderNew(&file, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info;
  if (decoder == nullptr || !WebPAnimDecoderGetInfo(decoder.get(), &info) ||
      info.canvas_height != layout.height ||
      info.canvas_width != layout.width) {
    return Failure("its list of frames is damaged or cut short");
  }
  layout.frames = first_frame_only ? 1 : info.frame_count;
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size));
  HR_ASSIGN_OR_RETURN(uint8_t* out, allocate(layout));
  for (int64_t frame = 0; frame < layout.frames; ++frame) {
    uint8_t* rgba;
    int timestamp;
    if (!WebPAnimDecoderGetNext(decoder.get(), &rgba, &timestamp)) {
      return Failure(absl::StrCat("frame ", frame, " is damaged"));
    }
    for (int64_t i = 0; i < layout.height * layout.width; ++i) {
      std::memcpy(out, rgba + 4 * i, layout.channels);
      out += layout.channels;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeWebp(std::string_view file, const Wanted& wanted,
                        PixelAllocator allocate) {
  const WebPData data = {reinterpret_cast<const uint8_t*>(file.data()),
                         file.size()};
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK) {
    return Failure("its header is damaged or cut short");
  }
  const bool animation = features.has_animation != 0;
  int channels = wanted.channels == 4 ? 4 : 3;
  if (wanted.channels == 0) channels = features.has_alpha || animation ? 4 : 3;
  const Layout layout = {.height = features.height,
                         .width = features.width,
                         .channels = channels,
                         .animation = true};
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  return animation
             ? DecodeAnimation(data, layout, wanted.first_frame_only, allocate)
             : DecodeStill(data, layout, allocate);
}

}  // namespace headrace::image
