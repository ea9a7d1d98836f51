// From the pixels that a decoder gives to those that an op was asked for.

#ifndef HEADRACE_KERNELS_IMAGE_CONFORM_H_
#define HEADRACE_KERNELS_IMAGE_CONFORM_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/image/codec.h"
#include "headrace/kernels/image/orientation.h"

namespace headrace::image {

struct Target {
  DataType dtype = DataType::kUint8;  // Or kUint16 or kFloat32.
  int channels = 0;                   // 1, 3, 4, or 0 for those that there are.
  Orientation orientation;            // To be undone.
};

DataType DataTypeOf(Sample sample);
uint8_t* BytesOf(Tensor& tensor);

// Whether pixels of this layout are already as `target` says.
bool Conforms(const Layout& layout, const Target& target);

// `image` has the pixels of `layout`, with or without an axis of frames. Fails
// if a sample has no equal in the target's dtype.
absl::StatusOr<Tensor> Conform(Tensor image, const Layout& layout,
                               const Target& target);

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_CONFORM_H_
