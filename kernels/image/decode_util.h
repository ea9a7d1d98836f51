// What the ops that decode images share: their attributes, the choice of a
// decoder, and the shape of a frame.

#ifndef HEADRACE_KERNELS_IMAGE_DECODE_UTIL_H_
#define HEADRACE_KERNELS_IMAGE_DECODE_UTIL_H_

#include <cstdint>
#include <string_view>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/conform.h"
#include "headrace/kernels/image/jpeg_decoder.h"

namespace headrace::image::decoding {

using FormatSet = uint32_t;
template <typename... Formats>
constexpr FormatSet SetOf(Formats... formats) {
  return ((FormatSet{1} << static_cast<int>(formats)) | ...);
}

// What an op makes of the frames of a file.
enum class Frames {
  kOne,         // Rank 3; more frames are an error.
  kFirst,       // Rank 3.
  kAll,         // Rank 4.
  kIfAnimated,  // Rank 4 for GIF and WebP, otherwise rank 3.
};

struct Request {
  FormatSet formats =
      SetOf(Format::kJpeg, Format::kPng, Format::kGif, Format::kWebp);
  Frames frames = Frames::kOne;
  DataType dtype = DataType::kUint8;
  JpegOptions options;  // Its channels apply to every format.
  bool apply_exif_orientation = false;
  bool palette_indices = false;
};

struct Scratch : KernelScratch {
  JpegDecoder jpeg;
};

// The file, which is the op's first input.
absl::StatusOr<std::string_view> Contents(const KernelContext& ctx);
absl::StatusOr<Format> AcceptedFormat(std::string_view file, FormatSet formats);

// Both decode a whole file: to output 0, or to a tensor of its own.
absl::Status DecodeToOutput(KernelContext& ctx, std::string_view file,
                            Format format, const Request& request);
absl::StatusOr<Tensor> DecodeToTensor(KernelContext& ctx, std::string_view file,
                                      Format format, const Request& request);

// A JPEG whose header has been read, for an op that decodes a window of it.
// It uses the context's decoder, so it lasts until another file is opened.
class OpenJpeg {
 public:
  static absl::StatusOr<OpenJpeg> Open(KernelContext& ctx,
                                       std::string_view file,
                                       const Request& request);

  // Of the whole image, as DecodeToOutput would give it.
  Layout layout() const;
  // Of the image as the file has it.
  const Layout& stored() const { return stored_; }
  Orientation orientation() const { return target_.orientation; }
  bool HasEndMarker() const { return decoder_.HasEndMarker(); }

  // Where a window of layout() lies in stored().
  Window Stored(const Window& window) const {
    return orientation().Stored(window, stored_);
  }

  // Writes that part of the image which is at `window` of stored().
  absl::Status ReadToOutput(KernelContext& ctx, const Window& window) const;

 private:
  OpenJpeg(JpegDecoder& decoder, const Layout& stored, const Target& target)
      : decoder_(decoder), stored_(stored), target_(target) {}

  JpegDecoder& decoder_;
  Layout stored_;
  Target target_;
};

// Makes kernels that call `run` with `base`, amended by the node's attributes.
KernelFactory Decoding(absl::Status (*run)(KernelContext&, const Request&),
                       Request base = {});

// Checks the contents and attributes, and gives what is known of one frame.
absl::StatusOr<TensorShape> FrameShape(InferenceContext& c);

void JpegAttrs(OpBuilder& op);
void OrientationAttr(OpBuilder& op);
void PaletteAttr(OpBuilder& op);

}  // namespace headrace::image::decoding

#endif  // HEADRACE_KERNELS_IMAGE_DECODE_UTIL_H_
