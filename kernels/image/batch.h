// Helpers for the kernels that take a batch of images.

#ifndef HEADRACE_KERNELS_IMAGE_BATCH_H_
#define HEADRACE_KERNELS_IMAGE_BATCH_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::image {

// The sizes of a tensor of rank 4.
struct BatchSize {
  explicit BatchSize(const Tensor& images)
      : count(images.dim(0)),
        height(images.dim(1)),
        width(images.dim(2)),
        channels(images.dim(3)) {}

  int64_t image_samples() const { return height * width * channels; }

  int64_t count, height, width, channels;
};

// For a shape function: input 0, a batch of images, with the height and width
// that input `size_index` holds.
absl::StatusOr<TensorShape> WithImageSize(const InferenceContext& c,
                                          int size_index);

// Allocates the output of an op that samples the images of input 0, at its
// inferred shape. Refuses empty images, and sides too long for 32-bit indices.
absl::StatusOr<Tensor*> AllocateResampled(KernelContext& ctx);

// Calls `use` with a pointer to a real tensor's values, as bytes if they are
// bytes and otherwise as floats.
template <typename Use>
absl::Status WithSamples(const Tensor& images, const Use& use) {
  if (images.dtype() == DataType::kUint8) {
    return use(images.flat<uint8_t>().data());
  }
  HR_ASSIGN_OR_RETURN(const Tensor floats,
                      math::Cast(images, DataType::kFloat32));
  return use(floats.flat<float>().data());
}

}  // namespace headrace::image

#endif  // HEADRACE_KERNELS_IMAGE_BATCH_H_
