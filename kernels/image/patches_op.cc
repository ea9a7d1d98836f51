// ExtractImagePatches.

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/image/batch.h"

namespace headrace::image {
namespace {

// How patches are laid along one axis of an image.
struct Tiling {
  int64_t extent() const { return (size - 1) * rate + 1; }
  // Negative if a patch is far too large.
  int64_t Count(int64_t length) const {
    return static_cast<int64_t>(
        (__int128_t{length} - (padded ? 1 : extent()) + stride) / stride);
  }
  // Where the first patch starts: any padding is split, with the odd one last.
  int64_t Start(int64_t length) const {
    const int64_t covered = (Count(length) - 1) * stride + extent();
    return padded ? -std::max<int64_t>(covered - length, 0) / 2 : 0;
  }

  int64_t size, stride, rate;
  bool padded;
};

// For rows and for columns.
absl::StatusOr<std::array<Tiling, 2>> TilingsOf(const Node& node) {
  std::array<Tiling, 2> tilings;
  for (const auto& [name, field] : {std::pair{"ksizes", &Tiling::size},
                                    {"strides", &Tiling::stride},
                                    {"rates", &Tiling::rate}}) {
    const std::vector<int64_t> values = node.attr(name).ints();
    const auto valid = [](int64_t x) {
      return x > 0 && x <= std::numeric_limits<int32_t>::max();
    };
    if (values.size() != 4 || values[0] != 1 || values[3] != 1 ||
        !std::ranges::all_of(values, valid)) {
      return InvalidArgument(name, " must be [1, rows, columns, 1] with ",
                             "positive entries, not ",
                             node.attr(name).ToString());
    }
    tilings[0].*field = values[1];
    tilings[1].*field = values[2];
  }
  tilings[0].padded = tilings[1].padded = node.attr("padding").s() == "SAME";
  return tilings;
}

absl::Status PatchesShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const auto tilings, TilingsOf(c.node()));
  for (int axis : {1, 2}) {
    const Tiling& tiling = tilings[axis - 1];
    shape.set_dim(3, MultiplyDims(shape.dim(3), tiling.size));
    // As in TensorFlow, either both counts are known or neither is.
    if (c.input(0).dim(1) == kUnknownDim || c.input(0).dim(2) == kUnknownDim) {
      shape.set_dim(axis, kUnknownDim);
      continue;
    }
    const int64_t count = tiling.Count(shape.dim(axis));
    if (count < 0) {
      return InvalidArgument("a patch spans ", tiling.extent(), " along axis ",
                             axis, ", but the images have shape ", c.input(0));
    }
    shape.set_dim(axis, count);
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

// Copies one row of a patch, whose first pixel is at column `left` of `row`.
// Null stands for a row of padding.
char* CopyPatchRow(const char* row, int64_t width, int64_t left,
                   const Tiling& columns, size_t pixel_bytes, char* out) {
  if (row != nullptr && columns.rate == 1 && left >= 0 &&
      left + columns.size <= width) {
    return std::copy_n(row + left * pixel_bytes, columns.size * pixel_bytes,
                       out);
  }
  for (int64_t i = 0; i < columns.size; ++i) {
    const int64_t x = left + i * columns.rate;
    out = row != nullptr && x >= 0 && x < width
              ? std::copy_n(row + x * pixel_bytes, pixel_bytes, out)
              : std::fill_n(out, pixel_bytes, 0);
  }
  return out;
}

absl::Status ExtractPatches(KernelContext& ctx, const Tiling& rows,
                            const Tiling& columns) {
  HR_ASSIGN_OR_RETURN(Tensor * patches, ctx.AllocateInferred());
  if (patches->size() == 0) return absl::OkStatus();
  const Tensor& images = ctx.input(0);
  const BatchSize in(images), out(*patches);
  const size_t pixel_bytes = in.channels * DataTypeSize(images.dtype());
  const size_t row_bytes = in.width * pixel_bytes;
  const int64_t top = rows.Start(in.height), left = columns.Start(in.width);
  char* to = patches->mutable_data();
  for (int64_t line = 0; line < out.count * out.height; ++line) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    const char* image =
        images.data() + line / out.height * in.height * row_bytes;
    const int64_t first_row = top + line % out.height * rows.stride;
    for (int64_t patch = 0; patch < out.width; ++patch) {
      for (int64_t i = 0; i < rows.size; ++i) {
        const int64_t y = first_row + i * rows.rate;
        to = CopyPatchRow(
            y >= 0 && y < in.height ? image + y * row_bytes : nullptr, in.width,
            left + patch * columns.stride, columns, pixel_bytes, to);
      }
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("ExtractImagePatches(images: T) -> (patches: T)")
    .Attr("ksizes: list(int)")
    .Attr("strides: list(int)")
    .Attr("rates: list(int)")
    .Attr("T: plain")
    .Attr("padding: {'SAME', 'VALID'}")
    .Shape(PatchesShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(const auto tilings, TilingsOf(node));
      return [tilings](KernelContext& ctx) {
        return ExtractPatches(ctx, tilings[0], tilings[1]);
      };
    });

}  // namespace
}  // namespace headrace::image
