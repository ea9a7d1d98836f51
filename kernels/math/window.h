// Where the windows of a convolution or of pooling lie in an NHWC image.

#ifndef HEADRACE_KERNELS_MATH_WINDOW_H_
#define HEADRACE_KERNELS_MATH_WINDOW_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/framework/op.h"

namespace headrace::math {

// The windows along one axis, in pixels.
struct WindowAxis {
  // Where window `index` begins, which is negative within the padding.
  int64_t start(int64_t index) const { return index * stride - padding; }
  // How much of the padded axis the windows span. There must be some.
  int64_t extent() const {
    return (count - 1) * stride + (size - 1) * dilation + 1;
  }

  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t padding;  // Before the first pixel.
  int64_t count;    // kUnknownDim if the image's size or the window's is.
};

struct Windows {
  WindowAxis y;
  WindowAxis x;
};

// Declares the attributes `strides`, `padding` and `data_format`.
void WindowAttrs(OpBuilder& op);

// Reads those attributes, and `dilations` and `explicit_paddings` if the node
// has them. `images` has rank 4; any of the sizes may be unknown.
absl::StatusOr<Windows> PlaceWindows(const Node& node,
                                     const TensorShape& images, int64_t height,
                                     int64_t width);

// Checks an attribute of the form [1, y, x, 1].
absl::Status CheckSpatialAttr(const Node& node, std::string_view name);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_WINDOW_H_
