// The builds with and without libsndfile both run this.

#include "headrace/kernels/signal/sound_file.h"

#include <algorithm>
#include <bit>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/kernels/signal/wav_file.h"

namespace headrace::audio {
namespace {

std::string Bytes(uint64_t value, int width, std::endian order) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> 8 * i);
  if (order == std::endian::big) std::ranges::reverse(bytes);
  return bytes;
}

// A stereo file of these samples must give two frames.
void ExpectSamples(uint16_t encoding, int width,
                   const std::vector<uint64_t>& stored) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    SCOPED_TRACE(testing::Message() << encoding << " of " << width << " bytes");
    const std::string format =
        Bytes(encoding, 2, order) + Bytes(2, 2, order) + Bytes(8000, 4, order) +
        Bytes(16000 * width, 4, order) + Bytes(2 * width, 2, order) +
        Bytes(8 * width, 2, order);
    std::string data;
    for (const uint64_t sample : stored) data += Bytes(sample, width, order);
    const std::string wav = *WriteWav(format, data, order);
    const auto file = SoundFile::Open(wav);
    ASSERT_TRUE(file.ok()) << file.status();
    SoundFile& sound = **file;
    EXPECT_EQ(sound.frames(), 2);
    EXPECT_EQ(sound.channels(), 2);
    EXPECT_EQ(sound.sample_rate(), 8000);
    std::vector<float> samples(4);
    EXPECT_TRUE(sound.Read(absl::MakeSpan(samples).first(2)).ok());
    EXPECT_TRUE(sound.Read(absl::MakeSpan(samples).last(2)).ok());
    EXPECT_THAT(samples, testing::ElementsAre(-1, -0.25f, 0, 0.5f));
    EXPECT_FALSE(sound.Read(absl::MakeSpan(samples)).ok());
  }
}

TEST(SoundFile, ScalesIntegersOfEveryWidth) {
  ExpectSamples(Wav::kPcm, 1, {0, 0x60, 0x80, 0xc0});
  for (const int width : {2, 3, 4}) {
    const uint64_t top = uint64_t{1} << 8 * (width - 1);
    ExpectSamples(Wav::kPcm, width, {0x80 * top, 0xe0 * top, 0, 0x40 * top});
  }
}

TEST(SoundFile, KeepsFloats) {
  std::vector<uint64_t> singles, doubles;
  for (const float value : {-1.0f, -0.25f, 0.0f, 0.5f}) {
    singles.push_back(std::bit_cast<uint32_t>(value));
    doubles.push_back(std::bit_cast<uint64_t>(double{value}));
  }
  ExpectSamples(Wav::kFloat, 4, singles);
  ExpectSamples(Wav::kFloat, 8, doubles);
}

}  // namespace
}  // namespace headrace::audio
