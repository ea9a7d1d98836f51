#include "headrace/kernels/data/sharding/share.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/kernels/data/checkpoint/resume.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;

DatasetPtr Share(std::string_view text, const ShareOptions& options) {
  return ShareOf(MakeDataset(text).value(), options).value();
}

// CheckedResults also tries every restore, and the stated cardinality.
std::string Shares(std::string_view text, int64_t ranks) {
  std::vector<std::string> shares;
  for (int64_t rank = 0; rank < ranks; ++rank) {
    const DatasetPtr share = Share(text, {.rank = rank, .world_size = ranks});
    shares.push_back(
        absl::StrJoin(CheckedResults(InEpoch(share, 0).value()), " "));
  }
  return absl::StrJoin(shares, " / ");
}

TEST(ShareOf, DealsElementsInTurn) {
  EXPECT_EQ(Shares("range(5)", 2), "0 2 4 / 1 3");
  EXPECT_EQ(Shares("range(1)", 2), "0 / ");
}

TEST(ShareOf, GoesOnWithItsTurnsInEachRepeatAndPart) {
  EXPECT_EQ(Shares("range(3) | repeat(2)", 2), "0 2 1 / 1 0 2");
  EXPECT_EQ(Shares("range(1) | repeat(4)", 2), "0 0 / 0 0");
  EXPECT_EQ(Shares("range(3) | concatenate(range(7, 10))", 2), "0 2 8 / 1 7 9");
}

TEST(ShareOf, DealsAfterStagesThatCount) {
  EXPECT_EQ(Shares("range(9) | skip(5)", 2), "5 7 / 6 8");
  EXPECT_EQ(Shares("range(99) | batch(2) | skip(1) | take(2)", 2),
            "[2,3] / [4,5]");
}

TEST(ShareOf, KeepsNeighboursTogether) {
  EXPECT_EQ(Shares("range(8) | batch(2) | prefetch(1)", 2),
            "[0,1] [4,5] / [2,3] [6,7]");
  EXPECT_EQ(Shares("range(8) | batch(2) | batch(2)", 2),
            "[[0,1],[2,3]] / [[4,5],[6,7]]");
}

TEST(ShareOf, DropsTheLastIncompleteRound) {
  EXPECT_EQ(Shares("range(7) | batch(2, true)", 2), "[0,1] / [2,3]");
}

TEST(ShareOf, SpreadsTheLastRound) {
  EXPECT_EQ(Shares("range(9) | batch(3)", 2), "[0,1,2] [6] / [3,4,5] [7,8]");
  EXPECT_EQ(Shares("range(5) | batch(8)", 3), "[0] / [1,2] / [3,4]");
}

TEST(ShareOf, SplitsABatchIfTheLastRoundIsTooSmall) {
  EXPECT_EQ(Shares("range(13) | batch(3)", 2),
            "[0,1,2] [6,7,8] [12] / [3] [4,5] [9,10,11]");
}

TEST(ShareOf, DealsWholeFilesIfThereAreEnough) {
  const std::string text =
      absl::StrCat("text_line([", QuotedTempFile("a", "a\nb\nc\n"), ", ",
                   QuotedTempFile("b", "d\n"), "], \"\", 0)");
  EXPECT_THAT(Shares(text, 2),
              AnyOf(R"("a" "b" "c" / "d")", R"("d" / "a" "b" "c")"));
  EXPECT_EQ(Shares(text, 3), R"("a" "d" / "b" / "c")");
}

TEST(ShareOf, DoesNotDivideTwice) {
  const DatasetPtr twice =
      Share("range(6) | shard(2, 1)", {.rank = 1, .world_size = 2});
  EXPECT_EQ(absl::StrJoin(CheckedResults(twice), " "), "1 3 5");
  EXPECT_THAT(ShareOf(MakeDataset("range(6) | shard(2, 1)").value(),
                      {.rank = 0, .world_size = 2})
                  .status()
                  .message(),
              HasSubstr("keeps shard 1 of 2"));
}

TEST(ShareOf, RefusesNumbersThatDoNotFit) {
  const DatasetPtr dataset = MakeDataset("range(6)").value();
  EXPECT_FALSE(ShareOf(dataset, {.rank = 2, .world_size = 2}).ok());
  EXPECT_FALSE(ShareOf(dataset, {.world_size = 2, .lanes = 3}).ok());
  EXPECT_FALSE(ShareOf(dataset, {.lanes = int64_t{1} << 40}).ok());
}

TEST(Lanes, ResumeOnOtherRanks) {
  constexpr std::string_view kText = "range(14) | prefetch(3)";
  std::vector<std::string> saved;
  for (int64_t rank = 0; rank < 2; ++rank) {
    const auto pipeline =
        Pipeline::Create(
            Share(kText, {.rank = rank, .world_size = 2, .lanes = 4}), {})
            .value();
    ReadResults(*pipeline, 3);
    saved.push_back(SaveCheckpoint(*pipeline).value());
  }
  const DatasetPtr whole = Share(kText, {.lanes = 4});
  const auto resumed = Resume(whole, {saved[0], saved[1]}).value();
  EXPECT_EQ(absl::StrJoin(ReadResults(*resumed), " "), "6 7 8 9 10 11 12 13");
  EXPECT_THAT(Resume(whole, {saved[0]}).status().message(),
              HasSubstr("none of the states has lane 1"));
}

}  // namespace
}  // namespace headrace
