#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/io/zstd_encoder.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

std::string Frame(std::string_view text) {
  return *ZstdEncoder::Create()->Encode(text, ZstdEncoder::Flush::kFrame);
}

std::string Digits(size_t size) {
  std::mt19937 random(size);
  std::string text(size, ' ');
  for (char& c : text) c = static_cast<char>('0' + random() % 10);
  return text;
}

// What comes before the end or the first error, and that error.
std::pair<std::string, absl::Status> Decode(std::string_view bytes,
                                            size_t step = 1000) {
  const auto stream = InputStream::Over(bytes, Compression::kZstd);
  std::string text;
  std::string chunk(step, ' ');
  while (true) {
    const absl::StatusOr<size_t> count = stream->Read(absl::MakeSpan(chunk));
    if (!count.ok() || *count == 0) return {text, count.status()};
    text.append(chunk, 0, *count);
  }
}

TEST(Zstd, ReadsJoinedAndSkippableFrames) {
  const std::string skippable = "\x5e\x2a\x4d\x18\3\0\0\0xyz"s;
  const std::string large = Digits(400'000);
  const std::string file =
      skippable + Frame("a") + Frame("") + Frame(large) + skippable;
  EXPECT_EQ(GuessCompression(file), Compression::kZstd);
  for (const size_t step : {7, 4096, 1 << 20}) {
    EXPECT_EQ(Decode(file, step), std::pair("a" + large, absl::OkStatus()));
  }
}

TEST(Zstd, ReadsTheLongestWindow) {
  // As `zstd --long=31` writes to a pipe: no size, no checksum, a raw block.
  EXPECT_EQ(Decode("\x28\xb5\x2f\xfd\0\xa8\x11\0\0hi"s),
            std::pair("hi"s, absl::OkStatus()));
}

TEST(Zstd, NamesEveryTruncation) {
  const std::string first = Frame(Digits(50));
  const std::string file = first + Frame(Digits(90));
  for (size_t size = 4; size < file.size(); ++size) {
    if (size == first.size()) continue;
    const absl::Status status = Decode(file.substr(0, size)).second;
    EXPECT_TRUE(absl::IsDataLoss(status)) << size;
    EXPECT_THAT(status.message(), HasSubstr("truncated")) << size;
  }
}

// Otherwise a restored reader would meet the error at another record.
TEST(Zstd, DeliversTheSameBeforeDamageInAnySteps) {
  const std::string text = Digits(400'000);
  std::string file = Frame(text);
  file.back() ^= 1;
  for (const size_t step : {100, 65'536, 1 << 20}) {
    const auto [intact, status] = Decode(file, step);
    EXPECT_TRUE(intact == text) << step;
    EXPECT_THAT(status.message(), HasSubstr("checksum"));
  }
}

TEST(Zstd, NamesAMissingDictionaryAndTrailingBytes) {
  EXPECT_THAT(Decode("\x28\xb5\x2f\xfd\1\0\7\x11\0\0hi"s).second.message(),
              HasSubstr("Dictionary"));
  EXPECT_TRUE(absl::IsDataLoss(Decode(Frame("a") + "more text").second));
}

}  // namespace
}  // namespace headrace
