// Each implementation runs these, against streams that zlib wrote.

#include "headrace/framework/io/deflate.h"

#include <random>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "zlib.h"

namespace headrace {
namespace {

std::string Text(size_t size) {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < size) text += std::to_string(random() % 5000) + " ";
  return text.substr(0, size);
}

std::string Compressed(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
           reinterpret_cast<const Bytef*>(text.data()), text.size());
  return bytes.substr(0, size);
}

// Until it stops, or wants more than there is.
std::pair<std::string, Inflater::Step> Inflated(Inflater& inflater,
                                                std::string_view bytes,
                                                size_t piece, size_t room) {
  std::string text, buffer(room, '\0');
  for (std::string_view in;;) {
    absl::Span<char> out = absl::MakeSpan(buffer);
    const Inflater::Step step = inflater.Advance(in, out);
    text.append(buffer.data(), out.data());
    if (step != Inflater::kMore) return {text, step};
    if (out.size() < room || !in.empty()) continue;
    if (bytes.empty()) return {text, step};
    in = bytes.substr(0, piece);
    bytes.remove_prefix(in.size());
  }
}

TEST(Checksums, AreTheStandardOnes) {
  EXPECT_EQ(Crc32("123456789"), 0xcbf43926);
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(Crc32(""), 0);
  EXPECT_EQ(Crc32c(""), 0);
}

TEST(Deflate, IsUndoneOrSaysThatItDoesNotFit) {
  const std::string text = Text(100'000);
  std::string bytes(text.size(), '\0');
  bytes.resize(Deflate(text, absl::MakeSpan(bytes)));
  Inflater inflater(Inflater::kBare);
  EXPECT_EQ(Inflated(inflater, bytes, 1000, 777),
            std::pair(text, Inflater::kEnd));
  EXPECT_EQ(Deflate(text, absl::MakeSpan(bytes).first(bytes.size() / 2)), 0);
}

TEST(Inflater, TakesPiecesOfAnySize) {
  const std::string text = Text(200'000), bytes = Compressed(text);
  Inflater inflater(Inflater::kZlib);
  for (const size_t piece : {1, 999, 1 << 20}) {
    for (const size_t room : {3, 4096, 1 << 20}) {
      EXPECT_EQ(Inflated(inflater, bytes, piece, room),
                std::pair(text, Inflater::kEnd));
      inflater.Reset();
    }
  }
}

TEST(Inflater, TellsAWrongChecksumFromAnEarlyEnd) {
  const std::string text = Text(5000);
  std::string bytes = Compressed(text);
  Inflater inflater(Inflater::kZlib, /*salvages=*/true);
  EXPECT_EQ(Inflated(inflater, bytes.substr(0, bytes.size() - 1), 1 << 16, 99),
            std::pair(text, Inflater::kMore));
  inflater.Reset();
  bytes.back() ^= 1;
  EXPECT_EQ(Inflated(inflater, bytes, 1 << 16, 99),
            std::pair(text, Inflater::kWrongChecksum));
}

TEST(Inflater, SalvagesWhatPrecedesTheDamage) {
  const std::string text = Text(150'000);
  std::string bytes(text.size(), '\0');
  z_stream stream = {};
  ASSERT_EQ(deflateInit(&stream, Z_DEFAULT_COMPRESSION), Z_OK);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  ASSERT_EQ(deflate(&stream, Z_SYNC_FLUSH), Z_OK);
  bytes.resize(stream.total_out);
  deflateEnd(&stream);
  bytes.append(64, '\xff');  // No kind of block begins so.
  for (const size_t room : {100, 1 << 20}) {
    Inflater inflater(Inflater::kZlib, /*salvages=*/true);
    EXPECT_EQ(Inflated(inflater, bytes, 1 << 14, room),
              std::pair(text, Inflater::kDamaged));
  }
}

}  // namespace
}  // namespace headrace
