#include "headrace/kernels/data/checkpoint/resume.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;

std::string SavedAfter(std::string_view text, int64_t results) {
  const auto pipeline = Pipeline::Create(MakeDataset(text).value(), {}).value();
  ReadResults(*pipeline, results);
  return SaveCheckpoint(*pipeline).value();
}

absl::StatusOr<std::vector<std::string>> Rest(std::string_view text,
                                              std::string_view saved) {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, MakeDataset(text));
  HR_ASSIGN_OR_RETURN(const auto pipeline, Resume(dataset, {saved}));
  return ReadResults(*pipeline);
}

TEST(Resume, AcceptsOtherParallelismAndPrefetching) {
  const std::string saved = SavedAfter(
      "range(4) | interleave(fn(x) { range(x) }, 2, 1) | map(fn(x) { Neg(x) }) "
      "| batch(2)",
      1);
  EXPECT_THAT(
      Rest("range(4) | parallel_interleave(fn(x) { range(x) }, 2, 1, 2) | "
           "parallel_map(fn(x) { Neg(x) }, 3) | batch(2) | prefetch(4)",
           saved)
          .value(),
      ElementsAre("[-1,0]", "[-1,-2]"));
}

TEST(Resume, RefusesAnotherPipeline) {
  const std::string saved =
      SavedAfter("range(9) | shuffle(4, 1) | batch(2)", 1);
  for (const auto& [other, difference] :
       {std::pair{"range(8) | shuffle(4, 1) | batch(2)",
                  "in RangeDataset, stop was 9, and is now 8"},
        {"range(9) | shuffle(4, 2) | batch(3)", "seed was 1, and is now 2"},
        {"range(9) | shuffle(4, 1) | batch(3)",
         "batch_size was 2, and is now 3"},
        {"range(9) | batch(2)",
         "stage 2 was ShuffleDatasetV3, and is now BatchDatasetV2"}}) {
    EXPECT_THAT(Rest(other, saved),
                FailsWith(StatusCode::kFailedPrecondition, difference));
  }
}

TEST(Resume, NoticesEveryFlippedBitAndEveryCut) {
  const std::string saved = SavedAfter("range(9) | shuffle(4, 1)", 2);
  ASSERT_THAT(DecodeCheckpoint(saved), IsOk());
  for (size_t i = 0; i < saved.size(); ++i) {
    EXPECT_FALSE(DecodeCheckpoint(saved.substr(0, i)).ok()) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = saved;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      EXPECT_FALSE(DecodeCheckpoint(damaged).ok()) << i;
    }
  }
}

TEST(Resume, KeepsNoElementsOfAShuffle) {
  EXPECT_LT(
      SavedAfter(
          "range(100000) | map(fn(x) { Fill([1000], x) }) | shuffle(2000, 1) | "
          "map(fn(x) { Sum(x, 0) })",
          250)
          .size(),
      40'000);
}

TEST(Resume, StaysAtTheEnd) {
  EXPECT_THAT(
      Rest("range(3) | batch(2)", SavedAfter("range(3) | batch(2)", 9)).value(),
      ElementsAre());
}

TEST(Resume, RefusesOtherShardsUnlessTheOrderIsGlobal) {
  const auto reshard = [](std::string_view before, std::string_view after) {
    return Rest(absl::StrCat(before, " | shard(3, 0)", after),
                SavedAfter(absl::StrCat(before, " | shard(2, 0)", after), 1));
  };
  EXPECT_THAT(reshard("range(20) | global_shuffle(1)", " | batch(2)"), IsOk());
  EXPECT_THAT(reshard("range(20) | shuffle(20, 1)", ""),
              FailsWith(StatusCode::kFailedPrecondition, "the shard follows"));
  EXPECT_THAT(reshard("range(20) | global_shuffle(0)", ""), IsOk());
  EXPECT_THAT(
      reshard("range(20) | global_shuffle(0, reshuffle_each_iteration=false)",
              ""),
      FailsWith(StatusCode::kFailedPrecondition, "has no seed"));
  EXPECT_THAT(reshard("range(20) | global_shuffle(1)",
                      " | filter(fn(x) { Less(x, 9) })"),
              FailsWith(StatusCode::kFailedPrecondition, "follows the shard"));
}

}  // namespace
}  // namespace headrace
