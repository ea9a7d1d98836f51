#include "headrace/cc/ops.h"

#include <utility>

#include "headrace/cc/internal/composing.h"
#include "headrace/cc/internal/seeds.h"
#include "headrace/framework/errors.h"

namespace headrace::data {
namespace {

Value Empty(DataType dtype, TensorShape shape = {0}) {
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  return tensor;
}

}  // namespace

Values ParseExample(const Value& serialized,
                    const std::vector<Feature>& features) {
  std::vector<String> keys;
  std::vector<AttrValue> shapes;
  const Value no_strings = Empty(DataType::kString);
  Values inputs(5, no_strings);
  for (const Feature& feature : features) {
    keys.emplace_back(feature.key);
    shapes.emplace_back(feature.shape);
    const bool is_open =
        feature.shape.rank() > 0 && feature.shape.dim(0) == kUnknownDim;
    // An empty default makes the feature a required one.
    inputs.push_back(is_open ? Zero(feature.dtype) : Empty(feature.dtype));
  }
  inputs[0] = serialized;
  inputs[3] = Tensor::Vector<String>(keys);
  const AttrValue none = std::vector<AttrValue>();
  const Value parsed = Apply("ParseExampleV2", inputs,
                             {{"dense_shapes", std::move(shapes)},
                              {"num_sparse", 0},
                              {"sparse_types", none},
                              {"ragged_value_types", none},
                              {"ragged_split_types", none}});
  Values values;
  while (values.size() < features.size())
    values.push_back(parsed.output(values.size()));
  return values;
}

Value ReadFile(const Value& path) { return Apply("ReadFile", {path}); }

Value Cast(const Value& x, DataType dtype) {
  return Apply("Cast", {x}, {{"DstT", dtype}});
}

Value Shape(const Value& x) { return Apply("Shape", {x}); }

Value Slice(const Value& x, const Value& begin, const Value& size) {
  return Apply("Slice", {x, begin, size});
}

Value Stack(const Values& values) { return Apply("Pack", values); }

Value DecodeJpeg(const Value& contents, int channels) {
  return Apply("DecodeJpeg", {contents}, {{"channels", channels}});
}

Value RandomResizedCrop(const Value& image, int height, int width,
                        std::optional<int64_t> seed) {
  const Seeds seeds = SeedsFor(seed);
  const Value box =
      Apply("SampleDistortedBoundingBoxV2",
            {Shape(image), Empty(DataType::kFloat32, {1, 0, 4}), 0.0},
            {{"aspect_ratio_range", std::vector<AttrValue>{0.75f, 4 / 3.0f}},
             {"area_range", std::vector<AttrValue>{0.08f, 1.0f}},
             {"max_attempts", 10},
             {"seed", seeds.seed},
             {"seed2", seeds.seed2},
             {"use_image_if_no_bounding_boxes", true}});
  return Resize(Slice(image, box, box.output(1)), height, width);
}

Value Resize(const Value& image, int height, int width) {
  const Value resized =
      Apply("ResizeBilinear",
            {Apply("ExpandDims", {image, 0}), Value::Ints({height, width})},
            {{"half_pixel_centers", true}});
  return Apply("Squeeze", {resized},
               {{"squeeze_dims", std::vector<AttrValue>{0}}});
}

Value RandomFlipLeftRight(const Value& image, std::optional<int64_t> seed) {
  const Seeds seeds = SeedsFor(seed);
  return Apply(
      "_RandomFlipImage", {image},
      {{"left_right", true}, {"seed", seeds.seed}, {"seed2", seeds.seed2}});
}

Value DecodeAudio(const Value& contents, std::optional<int> sample_rate,
                  std::optional<int> channels) {
  AttrMap attrs;
  if (sample_rate) attrs.Set("sample_rate", *sample_rate);
  if (channels) attrs.Set("channels", *channels);
  return Apply("_DecodeAudio", {contents}, std::move(attrs));
}

Value ResampleAudio(const Value& audio, const Value& rate_in,
                    const Value& rate_out) {
  return Apply("_ResampleAudio", {audio, rate_in, rate_out});
}

}  // namespace headrace::data
