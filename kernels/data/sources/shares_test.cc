#include "headrace/kernels/data/sources/shares.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::UnorderedElementsAreArray;

std::vector<std::string> Read(const DatasetPtr& dataset, int64_t count,
                              int64_t index, uint64_t epoch = 0) {
  const DatasetPtr share = ShareOf(dataset, count, index).value();
  const DatasetPtr keyed = Keyed(share, /*seed=*/7, epoch, index).value();
  return ReadResults(*Pipeline::Create(keyed, {}).value());
}

std::string Shares(std::string_view text, int64_t count) {
  std::vector<std::string> shares;
  for (int64_t i = 0; i < count; ++i) {
    shares.push_back(
        absl::StrJoin(Read(MakeDataset(text).value(), count, i), " "));
  }
  return absl::StrJoin(shares, " / ");
}

TEST(ShareOf, DividesBeforeBatchesAndRepeats) {
  EXPECT_EQ(Shares("range(5) | repeat(2) | batch(3) | prefetch(1)", 2),
            "[0,2,4] [0,2,4] / [1,3,1] [3]");
}

TEST(ShareOf, DividesAfterStagesThatCount) {
  EXPECT_EQ(Shares("range(9) | take(4) | batch(2)", 2), "[0,2] / [1,3]");
  EXPECT_EQ(Shares("range(9) | skip(5)", 2), "5 7 / 6 8");
}

TEST(ShareOf, DropsWhatIsAssertedOfTheWhole) {
  EXPECT_EQ(Shares("range(4) | batch(2) | assert_cardinality(2)", 2),
            "[0,2] / [1,3]");
}

TEST(ShareOf, DividesWhereThereAreEnoughElements) {
  EXPECT_EQ(Shares("range(1) | repeat(4)", 2), "0 0 / 0 0");
  EXPECT_EQ(Shares("range(1)", 2), "0 / ");
}

TEST(ShareOf, DividesByFileIfThereAreEnough) {
  const std::string text =
      absl::StrCat("text_line([", QuotedTempFile("a", "a\nb\nc\n"), ", ",
                   QuotedTempFile("b", "d\n"), "], \"\", 0)");
  EXPECT_EQ(Shares(text, 2), R"("a" "b" "c" / "d")");
  EXPECT_EQ(Shares(text, 3), R"("a" "d" / "b" / "c")");
}

TEST(ShareOf, RefusesAnIndexOutOfRange) {
  EXPECT_FALSE(ShareOf(MakeDataset("range(3)").value(), 2, 2).ok());
}

TEST(CountParts, LooksWhereTheDivisionWouldBe) {
  const auto parts = [](std::string_view text) {
    return CountParts(*MakeDataset(text).value());
  };
  EXPECT_EQ(parts("range(9) | repeat(2) | batch(2)"), 9);
  EXPECT_EQ(parts(R"(text_line(["a", "b"], "", 0) | batch(2))"), 2);
  EXPECT_EQ(parts("range(9) | repeat(-1) | batch(2)"), kInfiniteCardinality);
  EXPECT_EQ(parts("range(9) | repeat(-1) | take(20)"), 20);
}

TEST(Keyed, SharesOfAnUnseededShuffleDoNotOverlap) {
  constexpr std::string_view kText = "range(40) | shuffle(40) | take(40)";
  std::vector<std::string> all;
  for (int64_t i = 0; i < 3; ++i) {
    for (std::string& each : Read(MakeDataset(kText).value(), 3, i)) {
      all.push_back(each);
    }
  }
  EXPECT_THAT(all, UnorderedElementsAreArray(CheckedResults("range(40)")));
}

TEST(Keyed, CachesThatAreFilledInDifferentEpochsAgree) {
  constexpr std::string_view kText = R"(range(40) | shuffle(40) | cache(""))";
  const DatasetPtr early = MakeDataset(kText).value();
  const DatasetPtr late = MakeDataset(kText).value();
  Read(early, 2, 0, /*epoch=*/0);
  EXPECT_EQ(Read(early, 2, 1, /*epoch=*/1), Read(late, 2, 1, /*epoch=*/1));
}

TEST(Keyed, EachEpochHasItsOwnOrder) {
  const DatasetPtr dataset = MakeDataset("range(40) | shuffle(40)").value();
  EXPECT_EQ(Read(dataset, 2, 0, 1), Read(dataset, 2, 0, 1));
  EXPECT_NE(Read(dataset, 2, 0, 1), Read(dataset, 2, 0, 2));
}

}  // namespace
}  // namespace headrace
