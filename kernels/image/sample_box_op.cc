// The random crop of Inception-style training. Models are tuned to the
// distribution of TensorFlow's crops, so this keeps it: the aspect ratio is
// uniform, and then the height (not the area) is. The stateless form gives the
// very crops that TensorFlow gives.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/image/draws.h"

namespace headrace::image {
namespace {

constexpr TypeSet kSizeTypes = kSignedTypes | TypesOf(DataType::kUint8);

// In pixels, without the bottom row and the right column.
struct Rectangle {
  double area() const {
    return std::max(bottom - top, 0.0) * std::max(right - left, 0.0);
  }
  Rectangle Intersect(const Rectangle& other) const {
    return {std::max(top, other.top), std::max(left, other.left),
            std::min(bottom, other.bottom), std::min(right, other.right)};
  }

  double top, left, bottom, right;
};

struct Range {
  float low, high;
};

absl::StatusOr<Range> ParseRange(const Node& node, std::string_view name,
                                 float limit) {
  const std::vector<float> values = node.attr(name).floats();
  const auto valid = [limit](float x) { return x > 0 && x <= limit; };
  if (values.size() != 2 || !std::ranges::all_of(values, valid)) {
    return InvalidArgument(name, " must be two numbers in (0, ", limit,
                           "], not ", node.attr(name).ToString());
  }
  return Range{values[0], values[1]};
}

// One attempt at a crop within `image`. An aspect is a width over a height.
std::optional<Rectangle> DrawCrop(const Rectangle& image, Range area_range,
                                  Range aspects, RandomStream& draws) {
  const double aspect =
      aspects.low + (double{aspects.high} - aspects.low) * draws.NextFloat();
  const double min_area = static_cast<float>(area_range.low * image.area());
  const double max_area = static_cast<float>(area_range.high * image.area());
  const auto width_at = [aspect](double h) { return std::rint(h * aspect); };
  const auto area_at = [&](double h) { return h * width_at(h); };

  double tallest =
      std::min({std::rint(std::sqrt(max_area / aspect)),
                std::floor((image.right + 0.5) / aspect), image.bottom});
  if (width_at(tallest) > image.right) --tallest;
  double height = std::min(std::rint(std::sqrt(min_area / aspect)), tallest);
  height += draws.NextBelow(static_cast<uint64_t>(tallest - height) + 1);
  // Rounding may have left the area just outside its range.
  if (area_at(height) < min_area) ++height;
  if (area_at(height) > max_area) --height;

  const double width = width_at(height);
  if (height < 1 || width < 1 || height > image.bottom || width > image.right ||
      height * width < min_area || height * width > max_area) {
    return std::nullopt;
  }
  const double top = draws.NextBelow(image.bottom - height);
  const double left = draws.NextBelow(image.right - width);
  return Rectangle{top, left, top + height, left + width};
}

// The same with TensorFlow's roundings, most of which are to float. Like it,
// this draws nothing where there is no choice to make.
std::optional<Rectangle> DrawCrop(const Rectangle& image, Range area_range,
                                  Range aspects, PhiloxReader& draws) {
  const float aspect =
      draws.NextFloat() * (aspects.high - aspects.low) + aspects.low;
  if (aspect <= 0 || area_range.low > area_range.high) return std::nullopt;
  const float rows = image.bottom, columns = image.right;
  const float min_area = area_range.low * columns * rows;
  const float max_area = area_range.high * columns * rows;
  const auto width_at = [&](float h) -> double {
    return std::rint(h * aspect);
  };
  const auto area_at = [&](double h) -> float { return h * width_at(h); };

  double tallest = std::rint(std::sqrt(max_area / aspect));
  if (width_at(tallest) > image.right) {
    tallest = std::floor((image.right + 0.5 - 1e-7f) / aspect);
    if (width_at(tallest) > image.right) --tallest;
  }
  tallest = std::min(tallest, image.bottom);
  double height =
      std::min<double>(std::rint(std::sqrt(min_area / aspect)), tallest);
  if (height < tallest) height += draws.NextBelow(tallest - height + 1);
  if (area_at(height) < min_area) ++height;
  if (area_at(height) > max_area) --height;

  const double width = width_at(height);
  if (height < 1 || width < 1 || height > image.bottom || width > image.right ||
      area_at(height) < min_area || area_at(height) > max_area) {
    return std::nullopt;
  }
  const auto offset = [&](double room) -> double {
    return room > 0 ? draws.NextBelow(room) : 0;
  };
  const double top = offset(image.bottom - height);
  const double left = offset(image.right - width);
  return Rectangle{top, left, top + height, left + width};
}

// Whether `crop` has that share of any box, or of the image if there is none.
bool Covers(const Rectangle& crop, const Rectangle& image,
            absl::Span<const float> boxes, float share) {
  const auto covers = [&](const Rectangle& box) {
    return box.area() >= 1 &&
           static_cast<float>(crop.Intersect(box).area() / box.area()) >= share;
  };
  const auto pixel = [](float fraction, float size) {
    return std::floor(fraction * size);
  };
  for (size_t i = 0; i < boxes.size(); i += 4) {
    if (covers({pixel(boxes[i], image.bottom), pixel(boxes[i + 1], image.right),
                pixel(boxes[i + 2], image.bottom),
                pixel(boxes[i + 3], image.right)})) {
      return true;
    }
  }
  return boxes.empty() && covers(image);
}

absl::Status SampleShape(InferenceContext& c) {
  if (!c.input(0).IsCompatibleWith({3})) {
    return InvalidArgument("image_size must have shape [3], not ", c.input(0));
  }
  if (!c.input(1).IsCompatibleWith({kUnknownDim, kUnknownDim, 4})) {
    return InvalidArgument("bounding_boxes must have shape [batch,N,4], not ",
                           c.input(1));
  }
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.WithRank(2, 0).status());
  c.set_output(0, {3});
  c.set_output(1, {3});
  c.set_output(2, {1, 1, 4});
  return absl::OkStatus();
}

struct BoxSampler {
  absl::Status operator()(KernelContext& ctx) const {
    HR_RETURN_IF_ERROR(ctx.AllocateInferred().status());
    return Dispatch<kSizeTypes>(ctx.input(0).dtype(), [&]<typename T>() {
      const auto size = ctx.input(0).flat<T>();
      HR_ASSIGN_OR_RETURN(const Rectangle crop, Sample(ctx, size[0], size[1]));
      const auto write = [&](int index, std::array<int64_t, 3> values) {
        std::ranges::copy(values, ctx.output(index).mutable_flat<T>().begin());
      };
      const int64_t top = crop.top, left = crop.left;
      const int64_t bottom = crop.bottom, right = crop.right;
      write(0, {top, left, 0});
      write(1, {bottom - top, right - left, -1});
      const float height = size[0], width = size[1];
      std::ranges::copy(std::array{top / height, left / width, bottom / height,
                                   right / width},
                        ctx.output(2).mutable_flat<float>().begin());
      return absl::OkStatus();
    });
  }

  absl::StatusOr<Rectangle> Sample(KernelContext& ctx, int64_t height,
                                   int64_t width) const {
    if (std::min(height, width) <= 0 ||
        std::max(height, width) > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument(
          "the image's height and width must be in "
          "[1, 2^31), not ",
          height, " and ", width);
    }
    const float share =
        fixed_share ? *fixed_share : ctx.input(2).scalar<float>();
    if (!(share >= 0)) {
      return InvalidArgument("min_object_covered must be at least 0, not ",
                             share);
    }
    const auto boxes = ctx.input(1).flat<float>();
    if (boxes.empty() && !use_image) {
      return InvalidArgument(
          "there are no bounding boxes; give some, or set "
          "use_image_if_no_bounding_boxes");
    }
    for (float coordinate : boxes) {
      if (!(coordinate >= 0 && coordinate <= 1)) {
        return InvalidArgument("box coordinates must be in [0, 1], not ",
                               coordinate);
      }
    }
    const Rectangle image = {0, 0, static_cast<double>(height),
                             static_cast<double>(width)};
    return source.With(ctx, [&](auto draws) -> absl::StatusOr<Rectangle> {
      for (int64_t attempt = 1; attempt <= max_attempts; ++attempt) {
        const std::optional<Rectangle> crop =
            DrawCrop(image, area, aspect, draws);
        if (crop && Covers(*crop, image, boxes, share)) return *crop;
        if (attempt % 4096 == 0)
          HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      }
      return image;
    });
  }

  DrawSource source;
  Range aspect, area;
  int64_t max_attempts;
  bool use_image;
  // The oldest op has min_object_covered as an attribute.
  std::optional<float> fixed_share;
};

absl::StatusOr<Kernel> MakeSampler(const Node& node) {
  HR_ASSIGN_OR_RETURN(const Range aspect,
                      ParseRange(node, "aspect_ratio_range",
                                 std::numeric_limits<float>::max()));
  HR_ASSIGN_OR_RETURN(const Range area, ParseRange(node, "area_range", 1));
  const int64_t max_attempts = node.attr("max_attempts").i();
  if (max_attempts <= 0) {
    return InvalidArgument("max_attempts must be positive, not ", max_attempts);
  }
  std::optional<float> share;
  if (node.inputs().size() == 2) share = node.attr("min_object_covered").f();
  return BoxSampler{DrawSource(node, "distorted_box"),
                    aspect,
                    area,
                    max_attempts,
                    node.attr("use_image_if_no_bounding_boxes").b(),
                    share};
}

void Sampling(OpBuilder& op) {
  op.Attr("T: {uint8, signed}")
      .Attr("aspect_ratio_range: list(float) = [0.75, 1.33]")
      .Attr("area_range: list(float) = [0.05, 1]")
      .Attr("max_attempts: int = 100")
      .Attr("use_image_if_no_bounding_boxes: bool = false")
      .Shape(SampleShape)
      .Factory(MakeSampler);
}

HR_REGISTER_OP(
    "SampleDistortedBoundingBox(image_size: T, bounding_boxes: float32) -> "
    "(begin: T, size: T, bboxes: float32)")
    .Attr("min_object_covered: float = 0.1")
    .With(Sampling)
    .With(Seeded);

HR_REGISTER_OP(
    "SampleDistortedBoundingBoxV2(image_size: T, bounding_boxes: float32, "
    "min_object_covered: float32) -> (begin: T, size: T, bboxes: float32)")
    .With(Sampling)
    .With(Seeded);

HR_REGISTER_OP(
    "StatelessSampleDistortedBoundingBox(image_size: T, "
    "bounding_boxes: float32, min_object_covered: float32, seed: Tseed) -> "
    "(begin: T, size: T, bboxes: float32)")
    .With(Sampling)
    .With(Stateless);

}  // namespace
}  // namespace headrace::image
