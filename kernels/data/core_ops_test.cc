#include <algorithm>

#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::UnorderedElementsAreArray;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// 0 1 2, an error in place of 3, then 4 5 6 7.
const std::string kFailing =
    "range(8) | map(fn(x) { FloorDiv(1, Sub(x, 3)); x })";

TEST(Range, CountsEitherWay) {
  ExpectDataset("range(3)", "0 1 2");
  ExpectDataset("range(7, 0, -3)", "7 4 1");
  ExpectDataset("range(5, 5)", "");
  ExpectDataset("range(9223372036854775804, 9223372036854775806, 5)",
                "9223372036854775804");
  EXPECT_THAT(FirstError("range(0, 3, 0)"), FailsWith(kInvalid, "step"));
}

TEST(Tensors, YieldsWholeOrRows) {
  ExpectDataset(R"(tensor({[1, 2], "a"}))", R"(([1,2],"a"))");
  ExpectDataset(R"(tensor_slice({[[1], [2]], ["a", "b"]}))",
                R"(([1],"a") ([2],"b"))");
  EXPECT_THAT(FirstError("tensor_slice({[1], [1, 2]})"),
              FailsWith(kInvalid, "equally many"));
}

TEST(Take, CountsElementsAndNotErrors) {
  ExpectDataset("range(9) | take(2)", "0 1");
  ExpectDataset("range(2) | take(-1)", "0 1");
  ExpectDataset("range(2) | take(0)", "");
  ExpectDataset(kFailing + "| take(4)", "0 1 2 !INVALID_ARGUMENT 4");
}

TEST(Skip, DropsTheFirst) {
  ExpectDataset("range(4) | skip(2)", "2 3");
  ExpectDataset("range(4) | skip(9)", "");
  ExpectDataset("range(4) | skip(-1)", "");
}

TEST(Shard, TakesEveryNth) {
  ExpectDataset("range(8) | shard(3, 1)", "1 4 7");
  ExpectDataset("range(2) | shard(3, 2, require_non_empty=true)",
                "!INVALID_ARGUMENT");
  EXPECT_THAT(FirstError("range(8) | shard(3, 3)"),
              FailsWith(kInvalid, "index"));
}

TEST(Repeat, EndsOrNot) {
  ExpectDataset("range(2) | repeat(3)", "0 1 0 1 0 1");
  ExpectDataset("range(2) | repeat(0)", "");
  ExpectDataset("range(0) | repeat(-1)", "");
  ExpectDataset("range(2) | repeat(-1) | skip(101) | take(3)", "1 0 1");
}

TEST(Zip, StaysInStepAfterAnError) {
  ExpectDataset("zip({range(2), range(5, 9)})", "(0,5) (1,6)");
  ExpectDataset("zip({" + kFailing + ", range(5)})",
                "(0,0) (1,1) (2,2) !INVALID_ARGUMENT (4,4)");
}

TEST(Map, GoesOnAfterAnErrorInAnyForm) {
  ExpectDataset(kFailing, "0 1 2 !INVALID_ARGUMENT 4 5 6 7");
  for (const char* calls : {"1", "3", "-1"}) {
    ExpectDataset(absl::StrCat(kFailing, "| parallel_map(fn(x) { Mul(x, 2) }, ",
                               calls, ")"),
                  "0 2 4 !INVALID_ARGUMENT 8 10 12 14");
  }
}

TEST(Map, PassesCaptures) {
  ExpectDataset("range(3) | map(fn(x, y) { AddV2(x, y), x }, {10})",
                "(10,0) (11,1) (12,2)");
}

TEST(Map, DrawsAnewForEachElementAndEpoch) {
  std::vector<std::string> draws = CheckedResults(
      "range(20) | map(fn(x) { RandomUniformInt([], 0, 1000000000) })"
      "| repeat(2)");
  std::ranges::sort(draws);
  EXPECT_EQ(draws.size(), 40);
  EXPECT_EQ(std::ranges::adjacent_find(draws), draws.end());
}

TEST(Filter, KeepsMatches) {
  ExpectDataset(kFailing + "| filter(fn(x) { Equal(FloorMod(x, 2), 0) })",
                "0 2 !INVALID_ARGUMENT 4 6");
  EXPECT_THAT(FirstError("range(3) | filter(fn(x) { x })"),
              FailsWith(kInvalid, "scalar bool"));
}

TEST(Batch, HasTheSameBoundariesInEveryForm) {
  for (const char* batch : {"batch(3)", "parallel_batch(3, 2)",
                            "map_and_batch(fn(x) { x }, 3, 2)"}) {
    ExpectDataset(absl::StrCat("range(7) | ", batch), "[0,1,2] [3,4,5] [6]");
    ExpectDataset(absl::StrCat(kFailing, "| skip(1) | ", batch),
                  "!INVALID_ARGUMENT [4,5,6] [7]");
  }
  ExpectDataset("range(7) | batch(3, true)", "[0,1,2] [3,4,5]");
  ExpectDataset("range(2) | batch(4000000000000)", "[0,1]");
}

TEST(Batch, MovesRowsThatWerePlacedBeforeAnError) {
  ExpectDataset(kFailing +
                    "| skip(2) | map_and_batch(fn(x) { Fill([2000], x) }, 3, 3)"
                    "| map(fn(x) { Slice(x, [0, 1999], [-1, 1]) })",
                "!INVALID_ARGUMENT [[4],[5],[6]] [[7]]");
}

TEST(Batch, NamesShapesThatDiffer) {
  const std::string text =
      "tensor_slice({[[1], [1], [1], [2]]}) | map(fn(x) { Fill(x, 7) })"
      "| batch(2)";
  ExpectDataset(text, "[[7],[7]] !INVALID_ARGUMENT");
  EXPECT_THAT(FirstError(text), FailsWith(kInvalid, "has shape [2]"));
}

TEST(Prefetch, KeepsResults) {
  for (const char* size : {"0", "1", "5", "-1"}) {
    ExpectDataset(absl::StrCat(kFailing, "| prefetch(", size, ")"),
                  "0 1 2 !INVALID_ARGUMENT 4 5 6 7");
  }
}

TEST(Interleave, HasOneOrderInEveryForm) {
  const std::string inner = "fn(x) { tensor({x}) | repeat(x) }";
  ExpectDataset("range(4) | flat_map(" + inner + ")", "1 2 2 3 3 3");
  for (const char* op :
       {"interleave", "parallel_interleave", "legacy_parallel_interleave"}) {
    ExpectDataset(absl::StrCat("range(1, 5) | ", op, "(", inner, ", 2, 2)"),
                  "1 2 2 3 3 3 4 4 4 4");
    ExpectDataset(
        absl::StrCat(kFailing, "| skip(1) | take(3) |", op, "(", inner, ", 3)"),
        "1 2 !INVALID_ARGUMENT 4 2 4 4 4");
  }
}

TEST(Interleave, NestsAsynchronousStagesOnOneThread) {
  EXPECT_EQ(CheckedResults(R"(
      range(5) | parallel_interleave(fn(x) {
        range(3) | parallel_interleave(fn(x) {
          range(4) | parallel_map(fn(x) { Neg(x) }, 2) | prefetch(2)
        }, 2) | prefetch(-1)
      }, 3) | prefetch(3))")
                .size(),
            60);
}

TEST(Shuffle, PermutesEachEpochDifferently) {
  const std::vector<std::string> plain = CheckedResults("range(100)");
  for (const char* buffer : {"7", "40", "1000"}) {
    const std::vector<std::string> both = CheckedResults(
        absl::StrCat("range(100) | shuffle(", buffer, ") | repeat(2)"));
    ASSERT_EQ(both.size(), 200);
    const std::vector first(both.begin(), both.begin() + 100);
    const std::vector second(both.begin() + 100, both.end());
    EXPECT_THAT(first, UnorderedElementsAreArray(plain));
    EXPECT_THAT(second, UnorderedElementsAreArray(plain));
    EXPECT_NE(first, plain);
    EXPECT_NE(first, second);
  }
}

TEST(Shuffle, RepeatsItsOrderIfAsked) {
  const std::string text =
      "range(10) | shuffle(10, 1, 2, reshuffle_each_iteration=false)";
  std::vector<std::string> once = CheckedResults(text);
  std::vector<std::string> twice = once;
  twice.insert(twice.end(), once.begin(), once.end());
  EXPECT_EQ(CheckedResults(text + "| repeat(2)"), twice);
}

TEST(Shuffle, ResumesAroundErrors) {
  EXPECT_EQ(CheckedResults(kFailing + "| repeat(9) | shuffle(5)").size(), 72);
  EXPECT_EQ(CheckedResults(kFailing + "| shuffle(5) | repeat(9)").size(), 72);
}

}  // namespace
}  // namespace headrace
