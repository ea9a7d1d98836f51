#include <cmath>
#include <complex>
#include <numbers>
#include <string>
#include <thread>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/signal/fourier.h"
#include "headrace/kernels/signal/frame_fourier.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::spectral {
namespace {

using ::testing::HasSubstr;

template <typename T>
std::vector<T> Signal(int size) {
  std::vector<T> signal(size);
  for (int i = 0; i < size; ++i) signal[i] = std::sin(1.0 * i * i + 1);
  return signal;
}

TEST(Fourier, MatchesTheDefinitionAndInverts) {
  for (const int length : {1, 2, 3, 6, 8, 30, 37, 74, 148}) {
    const std::vector<double> signal = Signal<double>(length);
    std::vector<std::complex<double>> spectrum(length / 2 + 1);
    Fourier<double> fourier(length);
    fourier.Forward(signal.data(), spectrum.data());
    for (size_t k = 0; k < spectrum.size(); ++k) {
      std::complex<double> sum;
      for (int i = 0; i < length; ++i) {
        sum +=
            signal[i] * std::polar(1.0, -2 * std::numbers::pi * i * k / length);
      }
      ASSERT_LT(std::abs(spectrum[k] - sum), 1e-10) << length;
    }
    std::vector<double> again(length);
    fourier.Inverse(spectrum.data(), again.data());
    EXPECT_THAT(again, testing::Pointwise(testing::DoubleNear(1e-10), signal));
  }
}

// The plans for double are Eigen's.
void ExpectFloatsMatchDoubles(int length) {
  const std::vector<double> parts = Signal<double>(2 * length);
  std::vector<std::complex<double>> wide(length), want(length);
  for (int i = 0; i < length; ++i) wide[i] = {parts[2 * i], parts[2 * i + 1]};
  const std::vector<std::complex<float>> signal(wide.begin(), wide.end());
  std::vector<std::complex<float>> got(length), again(length);
  Fourier<double>(length).Forward(wide.data(), want.data());
  Fourier<float> fast(length);
  fast.Forward(signal.data(), got.data());
  fast.Inverse(got.data(), again.data());
  const std::vector<float> real = Signal<float>(length);
  std::vector<float> real_again(length);
  std::vector<std::complex<float>> bins(length / 2 + 1);
  fast.Forward(real.data(), bins.data());
  fast.Inverse(bins.data(), real_again.data());
  for (int k = 0; k < length; ++k) {
    ASSERT_LT(std::abs(std::complex<double>(got[k]) - want[k]),
              3e-6 * std::sqrt(length))
        << length;
    ASSERT_LT(std::abs(again[k] - signal[k]), 3e-6) << length;
    ASSERT_NEAR(real_again[k], real[k], 3e-6) << length;
  }
}

TEST(Fourier, FloatsMatchDoublesOnEveryCpu) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int length :
         {1, 15, 16, 18, 25, 37, 224, 243, 441, 512, 750, 1009, 16000}) {
      ExpectFloatsMatchDoubles(length);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

void ExpectFramesMatch(int length, int width) {
  constexpr int kFrames = 19;
  const int bins = length / 2 + 1;
  const std::vector<float> frames = Signal<float>(kFrames * width);
  std::vector<std::complex<float>> all(kFrames * bins), alone(bins), want(bins);
  FrameFourier fast(length);
  Fourier<float> plain(length);
  fast.Forward(frames.data(), kFrames, width, all.data());
  for (int i = 0; i < kFrames; ++i) {
    std::vector<float> frame(&frames[i * width], &frames[i * width] + width);
    fast.Forward(frame.data(), 1, width, alone.data());
    frame.resize(length);
    plain.Forward(frame.data(), want.data());
    for (int k = 0; k < bins; ++k) {
      ASSERT_EQ(all[i * bins + k], alone[k]);
      ASSERT_LT(std::abs(alone[k] - want[k]), 1e-4);
    }
  }
}

TEST(FrameFourier, MatchesFourierInEveryLane) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    ExpectFramesMatch(4, 4);
    ExpectFramesMatch(16, 21);
    ExpectFramesMatch(512, 400);
    for (const int length : {6, 10, 28, 90, 400, 480}) {
      ExpectFramesMatch(length, length - 1);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Rfft, ChecksItsLength) {
  const auto run = [](int32_t length) {
    return RunOpToText("RFFT", {MakeTensor<float>({0}, {}),
                                MakeTensor<int32_t>({1}, {length})});
  };
  EXPECT_THAT(run(-1), HasSubstr("negative"));
  EXPECT_THAT(run(0), HasSubstr("complex64[0]"));
  EXPECT_THAT(run(3), HasSubstr("complex64[2]"));
  EXPECT_THAT(run(4), HasSubstr("complex64[3]"));
}

TEST(Frame, PadsOrDropsTheEnd) {
  const auto run = [](int64_t length, int64_t step, bool pad_end) {
    return RunOpToText(
        "_Frame",
        {MakeTensor<int32_t>({3}, {1, 2, 3}), Tensor::Scalar(length),
         Tensor::Scalar(step), Tensor::Scalar(9)},
        {{"pad_end", pad_end}});
  };
  EXPECT_EQ(run(2, 2, true), "int32[2,2] [[1,2],[3,9]]");
  EXPECT_EQ(run(2, INT64_MAX, false), "int32[1,2] [[1,2]]");
  EXPECT_EQ(run(4, 1, false), "int32[0,4] []");
  EXPECT_THAT(run(1, 0, false), HasSubstr("positive"));
}

std::string StereoFile() {
  const Tensor audio = MakeTensor<float>({2, 2}, {0.5, -9, NAN, 0.25});
  return std::string(RunOp("EncodeWav", {audio, Tensor::Scalar(8000)})
                         ->front()
                         .scalar<String>());
}

TEST(Wav, PadsChannelsAndSamples) {
  EXPECT_EQ(RunOpToText("DecodeWav", {Tensor::Scalar(StereoFile())},
                        {{"desired_channels", 3}, {"desired_samples", 3}}),
            "float32[3,3] [[0.5,-1,-1],[0,0.25,0.25],[0,0,0]]; int32[] 8000");
}

TEST(Wav, SkipsChunksOfOddSize) {
  const std::string file = StereoFile().insert(12, "note\1\0\0\0x\0", 10);
  EXPECT_THAT(RunOp("DecodeWav", {Tensor::Scalar(file)}), IsOk());
}

// The same bytes as four frames of 8 bits, which libsndfile decodes.
std::string EightBitFile() {
  std::string file = StereoFile();
  file[32] = 2;
  file[34] = 8;
  return file;
}

TEST(Wav, ThreadsDecodeAndFailAtOnce) {
  const std::string file = EightBitFile();
  std::string no_rate = file;
  no_rate.replace(24, 4, 4, '\0');
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(RunOpToText("DecodeWav", {Tensor::Scalar(file)}),
                  "float32[4,2] [[-1,-0.5],[-1,0],[-1,-1],[-1,-0.75]]; "
                  "int32[] 8000");
        EXPECT_THAT(
            RunOp("DecodeWav", {Tensor::Scalar(no_rate)}),
            // The first is libsndfile's message.
            ::testing::AnyOf(
                FailsWith(absl::StatusCode::kInvalidArgument, "SF_INFO"),
                FailsWith(absl::StatusCode::kInvalidArgument,
                          "sample rate of 0")));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Wav, SurvivesDamage) {
  const std::string file = StereoFile();
  for (size_t i = 0; i < file.size(); ++i) {
    EXPECT_FALSE(RunOp("DecodeWav", {Tensor::Scalar(file.substr(0, i))}).ok());
    for (const char byte : {'\0', '\1', '\xff'}) {
      std::string damaged = file;
      damaged[i] = byte;
      const absl::Status status =
          RunOp("DecodeWav", {Tensor::Scalar(damaged)}).status();
      EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
    }
  }
}

}  // namespace
}  // namespace headrace::spectral
