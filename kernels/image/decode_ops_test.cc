#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/image/jpeg_testing.h"

namespace headrace::image {
namespace {

using ::testing::HasSubstr;

Tensor Ints(const std::vector<int32_t>& values) {
  return Tensor::Vector<int32_t>(values);
}

absl::StatusOr<Tensor> Decode(std::string_view op, const std::string& file,
                              const AttrMap& attrs = {},
                              std::vector<Tensor> inputs = {}) {
  inputs.insert(inputs.begin(), Tensor::Scalar(file));
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, RunOp(op, inputs, attrs));
  return outputs[0];
}

Tensor PlainSlice(const Tensor& image, const std::vector<int32_t>& begin,
                  const std::vector<int32_t>& size) {
  std::vector<uint8_t> values;
  for (int y = begin[0]; y < begin[0] + size[0]; ++y) {
    const uint8_t* row = image.flat<uint8_t>().data() +
                         (y * image.dim(1) + begin[1]) * image.dim(2);
    values.insert(values.end(), row, row + size[1] * image.dim(2));
  }
  return MakeTensor({size[0], size[1], image.dim(2)}, values);
}

// Random windows of a file, against those of the whole image.
void ExpectSlicesMatch(const std::string& file, const AttrMap& attrs,
                       std::mt19937& random, int count) {
  HR_ASSERT_OK_AND_ASSIGN(const Tensor whole,
                          Decode("_DecodeJpeg", file, attrs));
  HR_ASSERT_OK_AND_ASSIGN(Tensor shape,
                          Decode("_DecodeJpegShape", file, attrs));
  ASSERT_EQ(TensorShape(IndexVector(shape)), whole.shape());
  for (int i = 0; i < count; ++i) {
    std::vector<int32_t> begin = {0, 0, 0}, size = {0, 0, -1};
    for (int axis : {0, 1}) {
      begin[axis] = random() % whole.dim(axis);
      size[axis] = 1 + random() % (whole.dim(axis) - begin[axis]);
    }
    HR_ASSERT_OK_AND_ASSIGN(
        const Tensor slice,
        Decode("_DecodeJpegSlice", file, attrs, {Ints(begin), Ints(size)}));
    ASSERT_TRUE(SameContents(slice, PlainSlice(whole, begin, size)))
        << SummarizeValues(Ints(begin)) << SummarizeValues(Ints(size));
  }
}

TEST(DecodeJpegSlice, MatchesSliceOfWholeImage) {
  const JpegKind kinds[] = {
      {1, 1},
      {2, 1},
      {1, 2},
      {2, 2},
      {4, 1},
      {4, 2},
      {1, 4},
      {3, 1},
      {1, 1, JCS_GRAYSCALE},
      {2, 2, JCS_GRAYSCALE},
      {2, 2, JCS_CMYK},
      {.progressive = true},
      {2, 1, JCS_RGB, true},
      {.restart_interval = 3},
  };
  std::mt19937 random;
  for (const JpegKind& kind : kinds) {
    for (auto [height, width] : {std::pair{67, 83}, {48, 64}, {35, 5}}) {
      const std::string file = MakeJpeg(height, width, kind);
      for (int option = 0; option < 16; ++option) {
        SCOPED_TRACE(absl::StrCat("kind ", &kind - kinds, ", width ", width,
                                  ", option ", option));
        const bool gray = option & 8;
        ExpectSlicesMatch(
            file,
            {{"ratio", 1 << option % 4},
             {"fancy_upscaling", (option & 4) == 0},
             {"channels", gray ? 1 : 3},
             {"dct_method", random() % 2 ? "INTEGER_ACCURATE" : ""}},
            random, option == 0 ? 100 : 12);
      }
    }
  }
}

std::string WithOrientation(std::string jpeg, char orientation) {
  std::string exif(
      "\xff\xe1\0\x1e"
      "Exif\0\0MM\0*\0\0\0\x08"
      "\0\1\1\x12\0\3\0\0\0\1\0?\0\0",
      32);
  exif[exif.find('?')] = orientation;
  return jpeg.insert(2, exif);
}

TEST(DecodeJpegSlice, MatchesSliceOfUprightImage) {
  std::mt19937 random;
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string file = WithOrientation(MakeJpeg(35, 51), orientation);
    EXPECT_EQ(RunOpToText("_DecodeJpegShape", {Tensor::Scalar(file)},
                          {{"apply_exif_orientation", true}}),
              orientation < 5 ? "int32[3] [35,51,3]" : "int32[3] [51,35,3]");
    for (const int channels : {1, 3, 4}) {
      ExpectSlicesMatch(file,
                        {{"apply_exif_orientation", true},
                         {"channels", channels},
                         {"ratio", 1 << random() % 3}},
                        random, 8);
    }
  }
}

TEST(DecodeJpegSlice, MatchesOnTruncatedFilesThatDecode) {
  std::mt19937 random;
  for (bool progressive : {false, true}) {
    std::string file = MakeJpeg(64, 64, {.progressive = progressive});
    file.resize(progressive ? 400 : file.size() / 2);
    ExpectSlicesMatch(file, {{"try_recover_truncated", true}}, random, 20);
    ExpectSlicesMatch(file + "\xff\xd9", {}, random, 20);
  }
}

TEST(DecodeJpegSlice, FailsAsWholeDecodingDoes) {
  const std::string file = MakeJpeg(40, 24);
  const std::vector<Tensor> corner = {Ints({0, 0, 0}), Ints({2, 2, -1})};
  for (size_t size = 0; size < file.size(); ++size) {
    const std::string cut = file.substr(0, size);
    const absl::Status whole = Decode("DecodeJpeg", cut).status();
    for (const absl::Status& fused :
         {Decode("_DecodeJpegSlice", cut, {}, corner).status(),
          Decode("_DecodeJpegShape", cut).status()}) {
      ASSERT_EQ(fused.code(), whole.code()) << size;
      const auto cause = [](const absl::Status& status) {
        return status.message().substr(status.message().rfind(':') + 1);
      };
      ASSERT_EQ(cause(fused), cause(whole));
    }
  }
}

TEST(DecodeJpegSlice, TakesWhatSliceTakes) {
  const auto slice = [](const std::vector<int32_t>& begin,
                        const std::vector<int32_t>& size) {
    return RunOpToText("_DecodeJpegSlice", {Tensor::Scalar(MakeJpeg(8, 9)),
                                            Ints(begin), Ints(size)});
  };
  EXPECT_THAT(slice({8, 0, 0}, {0, -1, -1}), HasSubstr("uint8[0,9,3]"));
  EXPECT_THAT(slice({1, 2, 1}, {-1, 2, 1}), HasSubstr("uint8[7,2,1]"));
  EXPECT_THAT(slice({1, 0, 0}, {8, 1, 3}), HasSubstr("does not fit"));
  EXPECT_THAT(slice({-1, 0, 0}, {1, 1, 3}), HasSubstr("does not fit"));
  EXPECT_THAT(slice({0, 0}, {1, 1}), HasSubstr("shape [3]"));
}

TEST(DecodeReducedJpegSlice, StaysAtLeastAsLargeAsWanted) {
  const auto reduce = [](const std::vector<int32_t>& begin,
                         const std::vector<int32_t>& least, int ratio = 1) {
    const std::vector<Tensor> outputs =
        *RunOp("_DecodeReducedJpegSlice",
               {Tensor::Scalar(MakeJpeg(64, 96)), Ints(begin),
                Ints({-1, -1, -1}), Ints(least)},
               {{"ratio", ratio}});
    return absl::StrCat(outputs[0].shape(), " ", SummarizeValues(outputs[1]));
  };
  EXPECT_EQ(reduce({0, 0, 0}, {33, 4}), "[64,96,3] [1,1]");
  EXPECT_EQ(reduce({0, 0, 0}, {32, 4}), "[32,48,3] [2,2]");
  EXPECT_EQ(reduce({0, 0, 0}, {4, 24}), "[16,24,3] [4,4]");
  EXPECT_EQ(reduce({0, 0, 0}, {1, 1}), "[8,12,3] [8,8]");
  EXPECT_EQ(reduce({0, 0, 0}, {1, 1}, 4), "[8,12,3] [2,2]");
  EXPECT_EQ(reduce({35, 78, 0}, {-1, 0}), "[4,2,3] [7.25,9]");
  EXPECT_EQ(reduce({0, 0, 1}, {1, 1}), "[64,96,2] [1,1]");
}

TEST(DecodeReducedJpegSlice, MeasuresTheUprightImage) {
  HR_ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> outputs,
      RunOp("_DecodeReducedJpegSlice",
            {Tensor::Scalar(WithOrientation(MakeJpeg(64, 96), 6)),
             Ints({78, 0, 0}), Ints({-1, -1, -1}), Ints({2, 8})},
            {{"apply_exif_orientation", true}}));
  EXPECT_EQ(outputs[0].shape(), TensorShape({2, 8, 3}));
  EXPECT_EQ(SummarizeValues(outputs[1]), "[9,8]");
}

TEST(DecodeAndCropJpeg, RefusesWindowOutsideImage) {
  for (const Tensor& window : {Ints({0, 0, 9, 1}), Ints({0, 0, 0, 1}),
                               Ints({1, 1, 0x7fffffff, 0x7fffffff})}) {
    EXPECT_THAT(Decode("DecodeAndCropJpeg", MakeJpeg(8, 9), {}, {window}),
                FailsWith(absl::StatusCode::kInvalidArgument, "crop_window"));
  }
}

std::string Unhex(std::string_view hex) {
  std::string bytes;
  EXPECT_TRUE(absl::HexStringToBytes(hex, &bytes));
  return bytes;
}

// Each has a red and a blue pixel, side by side. The animations have a second
// frame, in which they are swapped.
std::string Bmp() {
  return Unhex(
      "424d3e0000000000000036000000280000000200000001000000010018000000000008"
      "000000c40e0000c40e000000000000000000000000ffff00000000");
}
std::string Gif() {
  return Unhex(
      "47494638376102000100810000ff00000000ff0000000000002c000000000200010000"
      "080500010408080021f90401000002002c000000000200010081ff00000000ff000000"
      "00000008050003000808003b");
}
std::string Webp() {
  return Unhex(
      "524946468800000057454250565038580a00000002000000010000000000414e494d06"
      "000000000000000000414e4d462a000000000000000000010000000000000000025650"
      "384c110000002f010000000f10f3bffff31f0e32a2ff0100414e4d462a000000000000"
      "000000010000000000000000005650384c120000002f010000000f10f3bffff31f0e2a"
      "10d1ff00");
}
std::string Ppm() { return "P3 2 1 7 7 0 0 0 0 7"; }
std::string Tiff() {
  return Unhex(
      "49492a000e000000ff00000000ff0700000103000100000002000000010103000100"
      "00000100000002010300010000000800000006010300010000000200000011010400"
      "01000000080000001501030001000000030000001701040001000000060000000000"
      "0000");
}
std::string Png() {
  const Tensor image = MakeTensor<uint8_t>({1, 2, 3}, {255, 0, 0, 0, 0, 255});
  return std::string(RunOp("EncodePng", {image})->at(0).scalar<String>());
}

TEST(DecodeImage, ReadsEachFormat) {
  for (const std::string& file : {Bmp(), Gif(), Webp(), Png(), Ppm(), Tiff()}) {
    EXPECT_EQ(RunOpToText("DecodeImage", {Tensor::Scalar(file)},
                          {{"channels", 1}, {"expand_animations", false}}),
              "uint8[1,2,1] [[[76],[29]]]");
    EXPECT_EQ(RunOpToText("DecodeImage", {Tensor::Scalar(file)},
                          {{"channels", 4}, {"expand_animations", false}}),
              "uint8[1,2,4] [[[255,0,0,255],[0,0,255,255]]]");
    EXPECT_EQ(RunOpToText("DecodeImage", {Tensor::Scalar(file)},
                          {{"channels", 3}, {"expand_animations", false}}),
              "uint8[1,2,3] [[[255,0,0],[0,0,255]]]");
  }
  for (const std::string& file : {Gif(), Webp()}) {
    EXPECT_EQ(
        RunOpToText("DecodeImage", {Tensor::Scalar(file)}, {{"channels", 3}}),
        "uint8[2,1,2,3] [[[[255,0,0],[0,0,255]]],[[[0,0,255],[255,0,0]]]]");
    EXPECT_THAT(RunOpToText("DecodeJpeg", {Tensor::Scalar(file)}),
                HasSubstr("has 2 frames"));
  }
}

TEST(DecodeImage, RefusesHugeImageInSmallFile) {
  std::string file = Bmp();
  file[19] = file[23] = 0x30;
  EXPECT_THAT(Decode("DecodeImage", file),
              FailsWith(absl::StatusCode::kInvalidArgument, "over the limit"));
}

TEST(DecodeImage, SurvivesDamage) {
  const auto expect_clean_end = [](const std::string& file) {
    const absl::Status status =
        Decode("_DecodeImage", file, {{"apply_exif_orientation", true}})
            .status();
    EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  };
  for (const std::string& file : {Bmp(), Gif(), Webp(), Png(), Ppm(), Tiff(),
                                  WithOrientation(MakeJpeg(9, 9), 6),
                                  MakeJpeg(9, 9, {.progressive = true})}) {
    for (size_t i = 0; i < file.size(); ++i) {
      expect_clean_end(file.substr(0, i));
      for (int flipped : {0x01, 0x80, 0xff}) {
        std::string damaged = file;
        damaged[i] ^= flipped;
        expect_clean_end(damaged);
      }
    }
  }
}

}  // namespace
}  // namespace headrace::image
