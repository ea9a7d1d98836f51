// Edge cases and bad input for the ops on pixels.

#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "headrace/framework/random.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace::image {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int32_t kLargest = std::numeric_limits<int32_t>::max();

Tensor Ints(const std::vector<int32_t>& values) {
  return Tensor::Vector<int32_t>(values);
}
Tensor Floats(TensorShape shape, const std::vector<float>& values) {
  return MakeTensor(std::move(shape), values);
}
Tensor Square() { return MakeTensor<uint8_t>({1, 2, 2, 1}, {10, 20, 30, 40}); }

TEST(Resize, ChecksSizes) {
  for (const char* op : {"ResizeBilinear", "ResizeNearestNeighbor",
                         "ResizeBicubic", "ResizeArea"}) {
    EXPECT_THAT(RunOpToText(op, {Square(), Ints({0, 1})}),
                HasSubstr("height must be positive, not 0"));
    EXPECT_THAT(RunOpToText(op, {Square(), Ints({1})}),
                HasSubstr("a height and a width"));
    EXPECT_THAT(RunOpToText(op, {Floats({1, 0, 2, 1}, {}), Ints({1, 1})}),
                HasSubstr("empty images"));
    EXPECT_THAT(RunOpToText(op, {Floats({0, 2, 2, 1}, {}), Ints({3, 4})}),
                StartsWith("float32[0,3,4,1]"));
    EXPECT_THAT(RunOpToText(op, {Floats({1, 1, 1, 2}, {1, 2}),
                                 Ints({kLargest, kLargest})}),
                HasSubstr("2^31 samples"));
  }
}

TEST(ScaleAndTranslate, SurvivesExtremeTransforms) {
  for (float scale : {1e-40f, 1e-20f, 1e30f, kInfinity}) {
    for (float shift : {0.0f, 1e30f, -kInfinity, kNan}) {
      EXPECT_THAT(RunOp("ScaleAndTranslate",
                        {Square(), Ints({3, 3}), Floats({2}, {scale, scale}),
                         Floats({2}, {shift, shift})}),
                  IsOk());
    }
  }
}

TEST(CropAndResize, ExtrapolatesAndChecksBoxes) {
  const auto crop = [](const std::vector<float>& box, int32_t index) {
    return RunOpToText(
        "CropAndResize",
        {Square(), Floats({1, 4}, box), Ints({index}), Ints({1, 3})},
        {{"extrapolation_value", -1.0f}});
  };
  EXPECT_EQ(crop({0, 1, 0, 0}, 0), "float32[1,1,3,1] [[[[20],[15],[10]]]]");
  EXPECT_EQ(crop({1, -1, 1, 1}, 0), "float32[1,1,3,1] [[[[-1],[30],[40]]]]");
  EXPECT_EQ(crop({3e38, -3e38, 3e38, 3e38}, 0),
            "float32[1,1,3,1] [[[[-1],[-1],[-1]]]]");
  EXPECT_THAT(crop({0, 0, 1, kNan}, 0), HasSubstr("finite"));
  EXPECT_THAT(crop({0, 0, 1, 1}, 1), HasSubstr("there are 1 images"));
}

TEST(ProjectiveTransform, FillsBeyondTheEdge) {
  const auto shift = [](float x, const char* fill, const char* interpolation) {
    return RunOpToText("ImageProjectiveTransformV3",
                       {Square(), Floats({1, 8}, {1, 0, x, 0, 1, 0, 0, 0}),
                        Ints({1, 2}), Tensor::Scalar(7.0f)},
                       {{"fill_mode", fill}, {"interpolation", interpolation}});
  };
  EXPECT_THAT(shift(1, "CONSTANT", "NEAREST"), HasSubstr("[[20],[7]]"));
  EXPECT_THAT(shift(0.5, "CONSTANT", "BILINEAR"), HasSubstr("[[15],[13]]"));
  EXPECT_THAT(shift(2, "NEAREST", "NEAREST"), HasSubstr("[[20],[20]]"));
  EXPECT_THAT(shift(2, "REFLECT", "NEAREST"), HasSubstr("[[20],[10]]"));
  for (const char* fill : {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}) {
    for (float x : {kNan, kInfinity, -3e38f, 1e19f}) {
      EXPECT_THAT(shift(x, fill, "NEAREST"), StartsWith("uint8[1,1,2,1]"));
      EXPECT_THAT(shift(x, fill, "BILINEAR"), StartsWith("uint8[1,1,2,1]"));
    }
  }
}

TEST(ExtractImagePatches, PadsAndChecksWindows) {
  const auto patches = [](int64_t size, int64_t rate, const char* padding) {
    const auto window = [](int64_t side) {
      return AttrValue::ListOf(std::vector<int64_t>{1, 1, side, 1});
    };
    return RunOpToText("ExtractImagePatches", {Square()},
                       {{"ksizes", window(size)},
                        {"strides", window(1)},
                        {"rates", window(rate)},
                        {"padding", padding}});
  };
  EXPECT_EQ(patches(2, 1, "SAME"),
            "uint8[1,2,2,2] [[[[10,20],[20,0]],[[30,40],[40,0]]]]");
  EXPECT_THAT(patches(3, 1, "VALID"), StartsWith("uint8[1,2,0,3]"));
  EXPECT_THAT(patches(3, kLargest, "SAME"), HasSubstr("[0,10,0],[0,20,0]"));
  EXPECT_THAT(patches(kLargest, kLargest, "VALID"), HasSubstr("a patch spans"));
  EXPECT_THAT(patches(0, 1, "SAME"), HasSubstr("positive entries"));
}

TEST(Colour, ChecksShapesAndAmounts) {
  const Tensor red = Floats({1, 1, 3}, {1, 0, 0});
  EXPECT_EQ(RunOpToText("AdjustHue", {red, Tensor::Scalar(-0.5f)}),
            "float32[1,1,3] [[[0,1,1]]]");
  EXPECT_THAT(RunOpToText("AdjustHue", {red, Tensor::Scalar(kNan)}),
              HasSubstr("finite"));
  EXPECT_THAT(RunOpToText("RGBToHSV", {Floats({2}, {1, 2})}),
              HasSubstr("3 channels"));
  EXPECT_THAT(RunOpToText("_MixChannels", {red, Floats({3, 0}, {})}),
              HasSubstr("[3,1] or [3,3]"));
  EXPECT_EQ(RunOpToText("AdjustContrastv2", {Floats({2, 1, 2, 1}, {1, 3, 5, 5}),
                                             Tensor::Scalar(2.0f)}),
            "float32[2,1,2,1] [[[[0],[4]]],[[[5],[5]]]]");
  EXPECT_THAT(RunOpToText("AdjustContrastv2",
                          {Floats({2, 0, 3}, {}), Tensor::Scalar(2.0f)}),
              StartsWith("float32[2,0,3]"));
}

TEST(NonMaxSuppression, PadsAndSkipsNan) {
  const auto choose = [](const std::vector<float>& scores, int32_t count) {
    const Tensor boxes =
        Floats({3, 4}, {0, 0, 1, 1, 1, 1, 0, 0, 2, 2, 3, kNan});
    return RunOpToText(
        "NonMaxSuppressionV4",
        {boxes, Tensor::Vector<float>(scores), Tensor::Scalar(count),
         Tensor::Scalar(0.5f), Tensor::Scalar(0.0f)},
        {{"pad_to_max_output_size", true}});
  };
  EXPECT_EQ(choose({1, 2, 3}, 3), "int32[3] [2,1,0]; int32[] 2");
  EXPECT_EQ(choose({1, 1, kNan}, 2), "int32[2] [0,0]; int32[] 1");
  EXPECT_THAT(choose({1, 2}, 2), HasSubstr("must have shape [2,4]"));
  EXPECT_THAT(choose({1, 2, 3}, -1), HasSubstr("at least 0"));
}

TEST(RandomCrop, ChecksSize) {
  for (const Tensor& size :
       {Ints({1, 3, 1, 1}), Ints({1, -1, 1, 1}), Ints({1})}) {
    EXPECT_THAT(RunOpToText("_RandomCrop", {Square(), size}),
                StartsWith("INVALID_ARGUMENT"));
  }
  EXPECT_EQ(
      RunOpToText("_RandomCrop",
                  {MakeStrings({2, 2}, {"a", "a", "a", "a"}), Ints({2, 1})}),
      R"(string[2,1] [["a"],["a"]])");
}

// What the ops draw from the seed [1, 2]: the flips of a batch, a crop, a box.
std::vector<std::string> StatelessDraws(const AttrMap& attrs) {
  const Tensor seed = Ints({1, 2});
  AttrMap flipping = attrs;
  flipping.Set("left_right", true);
  std::vector<int32_t> numbers(1000);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor batch =
      MakeTensor<int32_t>({4, 1, 2, 1}, {0, 1, 0, 1, 0, 1, 0, 1});
  return {
      RunOpToText("_StatelessRandomFlipImage", {batch, seed}, flipping),
      RunOpToText("_StatelessRandomCrop",
                  {MakeTensor({25, 40}, numbers), Ints({1, 1}), seed}, attrs),
      RunOpToText("StatelessSampleDistortedBoundingBox",
                  {Ints({120, 160, 3}), Floats({1, 1, 4}, {0, 0, 1, 1}),
                   Tensor::Scalar(0.1f), seed},
                  attrs)};
}

TEST(StatelessImageOps, DrawAsTensorFlowDoes) {
  EXPECT_THAT(
      StatelessDraws({}),
      ElementsAre(EndsWith("[[[[1],[0]]],[[[0],[1]]],[[[1],[0]]],[[[0],[1]]]]"),
                  "int32[1,1] [[609]]",
                  StartsWith("int32[3] [54,13,0]; int32[3] [57,71,-1]")));
}

TEST(StatelessImageOps, KeepTheDrawsOfFormat1) {
  EXPECT_THAT(
      StatelessDraws({{std::string(kFormat1Attr), true}}),
      ElementsAre(EndsWith("[[[[0],[1]]],[[[0],[1]]],[[[1],[0]]],[[[0],[1]]]]"),
                  "int32[1,1] [[911]]",
                  StartsWith("int32[3] [4,18,0]; int32[3] [100,127,-1]")));
}

TEST(SampleDistortedBoundingBox, SurvivesExtremeRanges) {
  for (int32_t side : {1, 7, kLargest}) {
    for (float aspect : {1e-38f, 1.0f, 3e38f}) {
      const AttrMap attrs = {{"aspect_ratio_range",
                              AttrValue::ListOf(std::vector{aspect, aspect})}};
      const Tensor size = Ints({side, 5, 3});
      const Tensor boxes = Floats({1, 1, 4}, {0, 0, 1, 1});
      EXPECT_THAT(RunOp("SampleDistortedBoundingBox", {size, boxes}, attrs),
                  IsOk());
      EXPECT_THAT(
          RunOp("StatelessSampleDistortedBoundingBox",
                {size, boxes, Tensor::Scalar(0.1f), Ints({1, 2})}, attrs),
          IsOk());
    }
  }
}

TEST(Encode, ChecksImages) {
  const Tensor pair = MakeTensor<uint8_t>({1, 1, 2}, {1, 2});
  EXPECT_THAT(RunOpToText("EncodeJpeg", {pair}), HasSubstr("1 or 3 channels"));
  EXPECT_THAT(RunOpToText("EncodeJpeg", {Square().Row(0)},
                          {{"xmp_metadata", std::string(70000, 'x')}}),
              HasSubstr("cannot encode"));
  EXPECT_THAT(RunOpToText("EncodePng", {MakeTensor<uint8_t>({0, 1, 1}, {})}),
              HasSubstr("empty image"));
  EXPECT_EQ(RunOpToText("EncodePng", {MakeTensor<uint8_t>({0, 1, 1, 1}, {})}),
            "string[0] []");
}

}  // namespace
}  // namespace headrace::image
