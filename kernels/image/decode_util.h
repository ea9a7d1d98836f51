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
  FormatSet formats = ~SetOf(Format::kBmp);
  Frames frames = Frames::kOne;
  DataType dtype = DataType::kUint8;
  JpegOptions options;  // Its channels apply to every format.
};

struct Scratch : KernelScratch {
  JpegDecoder jpeg;
};

// The file, which is the op's first input.
absl::StatusOr<std::string_view> Contents(const KernelContext& ctx);
absl::StatusOr<Format> AcceptedFormat(std::string_view file, FormatSet formats);
absl::StatusOr<TensorShape> ShapeOf(const Layout& layout, Frames frames);
uint8_t* BytesOf(Tensor& tensor);

// Decodes a whole file, to 16-bit samples if it is a PNG and the request is not
// for bytes.
absl::Status DecodeFile(KernelContext& ctx, std::string_view file,
                        Format format, const Request& request,
                        PixelAllocator allocate);
// The same, into a tensor that is not the op's output.
absl::StatusOr<Tensor> DecodeToTensor(KernelContext& ctx, std::string_view file,
                                      Format format, const Request& request,
                                      DataType dtype = DataType::kUint8);

// Makes kernels that call `run` with `base`, amended by the node's attributes.
KernelFactory Decoding(absl::Status (*run)(KernelContext&, const Request&),
                       Request base = {});

// Checks the contents and attributes, and gives what is known of one frame.
absl::StatusOr<TensorShape> FrameShape(InferenceContext& c);

void JpegAttrs(OpBuilder& op);

}  // namespace headrace::image::decoding

#endif  // HEADRACE_KERNELS_IMAGE_DECODE_UTIL_H_
