#include "headrace/kernels/math/window.h"

#include <algorithm>
#include <limits>

namespace headrace::math {
namespace {

// No product or sum of two such sizes overflows.
constexpr int64_t kMaxSize = std::numeric_limits<int32_t>::max();

// An attribute's entry, or `otherwise` if the list is empty or not the op's.
int64_t Entry(const Node& node, std::string_view name, int index,
              int64_t otherwise) {
  const AttrValue* attr = node.attrs().Find(name);
  return attr == nullptr || attr->list().empty() ? otherwise
                                                 : attr->list()[index].i();
}

absl::Status CheckPaddings(const Node& node) {
  const bool is_explicit = node.attr("padding").s() == "EXPLICIT";
  const AttrValue* attr = node.attrs().Find("explicit_paddings");
  const int size = attr == nullptr ? 0 : attr->list().size();
  if (size != (is_explicit ? 8 : 0)) {
    return InvalidArgument("padding ", node.attr("padding").s(),
                           " cannot have ", size, " explicit_paddings");
  }
  for (int i = 0; i < size; ++i) {
    const int64_t amount = attr->list()[i].i();
    if (amount < 0 || amount > (i >= 2 && i < 6 ? kMaxSize : 0)) {
      return InvalidArgument("cannot pad axis ", i / 2, " by ", amount);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<WindowAxis> PlaceAlong(const Node& node, int axis,
                                      int64_t pixels, int64_t size) {
  if (size == 0 || size > kMaxSize || pixels > kMaxSize) {
    return InvalidArgument("cannot slide a window of ", size, " over ", pixels,
                           " pixels");
  }
  WindowAxis windows = {
      size, Entry(node, "strides", axis, 1), Entry(node, "dilations", axis, 1),
      Entry(node, "explicit_paddings", 2 * axis, 0), kUnknownDim};
  if (pixels == kUnknownDim) return windows;
  if (node.attr("padding").s() == "SAME") {
    windows.count = (pixels + windows.stride - 1) / windows.stride;
    windows.padding = std::max<int64_t>(windows.extent() - pixels, 0) / 2;
  } else if (size != kUnknownDim) {
    const int64_t span = (size - 1) * windows.dilation + 1;
    const int64_t padded = windows.padding + pixels +
                           Entry(node, "explicit_paddings", 2 * axis + 1, 0);
    windows.count = (padded - span + windows.stride) / windows.stride;
    if (windows.count < 0) {
      return InvalidArgument("a window of ", span, " does not fit in ", padded,
                             " pixels");
    }
  }
  return windows;
}

}  // namespace

void WindowAttrs(OpBuilder& op) {
  op.Attr("strides: list(int)")
      .Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}")
      .Attr("data_format: {'NHWC'} = 'NHWC'");
}

absl::Status CheckSpatialAttr(const Node& node, std::string_view name) {
  const absl::Span<const AttrValue> sizes = node.attr(name).list();
  if (sizes.size() != 4) {
    return InvalidArgument("'", name, "' must have 4 entries, not ",
                           sizes.size());
  }
  for (int axis = 0; axis < 4; ++axis) {
    const int64_t size = sizes[axis].i();
    if (size < 1 || size > (axis == 1 || axis == 2 ? kMaxSize : 1)) {
      return InvalidArgument("'", name, "' must be [1, y, x, 1] with positive ",
                             "y and x, but entry ", axis, " is ", size);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Windows> PlaceWindows(const Node& node,
                                     const TensorShape& images, int64_t height,
                                     int64_t width) {
  HR_RETURN_IF_ERROR(CheckSpatialAttr(node, "strides"));
  if (node.attrs().Find("dilations") != nullptr) {
    HR_RETURN_IF_ERROR(CheckSpatialAttr(node, "dilations"));
  }
  HR_RETURN_IF_ERROR(CheckPaddings(node));
  Windows windows;
  HR_ASSIGN_OR_RETURN(windows.y, PlaceAlong(node, 1, images.dim(1), height));
  HR_ASSIGN_OR_RETURN(windows.x, PlaceAlong(node, 2, images.dim(2), width));
  return windows;
}

}  // namespace headrace::math
