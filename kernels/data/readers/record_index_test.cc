#include "headrace/kernels/data/readers/record_index.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace headrace {
namespace {

// As format 1 stores the index below. It must always stay readable.
std::string Format1() {
  std::string bytes;
  EXPECT_TRUE(absl::HexStringToBytes(
      "4852494e44455801240000000000000000ca9a3b0000000000000000"
      "00000000110000000000000024000000000000007d766870775bfa41",
      &bytes));
  return bytes;
}

TEST(RecordIndex, ReadsFormat1) {
  const RecordIndex index =
      DecodeRecordIndex(Format1()).value_or(RecordIndex());
  EXPECT_EQ(index.file_size, 36);
  EXPECT_EQ(index.modified_nanos, 1'000'000'000);
  EXPECT_THAT(index.offsets, testing::ElementsAre(0, 17, 36));
}

TEST(RecordIndex, RejectsDamage) {
  const std::string whole = Format1();
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 4;
    EXPECT_FALSE(DecodeRecordIndex(flipped)) << i;
    EXPECT_FALSE(DecodeRecordIndex(whole.substr(0, i))) << i;
  }
}

TEST(RecordIndex, KeepsBlankLines) {
  const auto stored = [](std::vector<uint64_t> blank_lines) {
    return DecodeRecordIndex(EncodeRecordIndex(
        {9, 0, {1, 3, 9}, Framing::kLines, std::move(blank_lines)}));
  };
  const RecordIndex index = stored({0, 2}).value_or(RecordIndex());
  EXPECT_EQ(index.framing, Framing::kLines);
  EXPECT_THAT(index.offsets, testing::ElementsAre(1, 3, 9));
  EXPECT_THAT(index.blank_lines, testing::ElementsAre(0, 2));
  EXPECT_FALSE(stored({2, 0}));
}

TEST(RecordIndex, RejectsOffsetsThatNoFileHas) {
  EXPECT_TRUE(DecodeRecordIndex(EncodeRecordIndex({40, 0, {0, 16, 40}})));
  EXPECT_FALSE(DecodeRecordIndex(EncodeRecordIndex({40, 0, {0, 15, 40}})));
  EXPECT_FALSE(DecodeRecordIndex(EncodeRecordIndex({40, 0, {0, 40, 16}})));
  EXPECT_FALSE(DecodeRecordIndex(EncodeRecordIndex({40, 0, {0, 16, 41}})));
}

}  // namespace
}  // namespace headrace
