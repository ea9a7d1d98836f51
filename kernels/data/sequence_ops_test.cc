// The ops that pick, join, check or keep elements without changing them.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// 0 1, an error in place of 2, then 3 4.
const std::string kFailing =
    "range(5) | map(fn(x) { FloorDiv(1, Sub(x, 2)); x })";

int64_t Cardinality(std::string_view text) {
  return MakeDataset(text).value()->cardinality();
}

std::unique_ptr<Pipeline> Start(const DatasetPtr& dataset,
                                const PipelinePosition* from = nullptr) {
  return Pipeline::Create(dataset, {.position = from}).value();
}

TEST(Concatenate, ReadsOneAfterTheOther) {
  ExpectDataset("range(2) | concatenate(range(5, 7))", "0 1 5 6");
  ExpectDataset("range(0) | concatenate(range(0))", "");
  ExpectDataset("range(0) | concatenate(" + kFailing + ")",
                "0 1 !INVALID_ARGUMENT 3 4");
  ExpectDataset("tensor({[1]}) | concatenate(tensor({[[2]]}))", "[1] [[2]]");
  ExpectDataset("range(3) | concatenate(range(3)) | prefetch(4)",
                "0 1 2 0 1 2");
  EXPECT_THAT(FirstError("range(2) | concatenate(tensor({1.5}))"),
              FailsWith(kInvalid, "dtypes"));
}

TEST(Concatenate, AChainMayBeLongerThanAPipelineIsDeep) {
  std::string text = "none = range(0); range(2)";
  for (int i = 0; i < 2500; ++i) text += "| concatenate(none)";
  ExpectDataset(text + "| concatenate(range(1))", "0 1 0");
}

TEST(Concatenate, SkipsAcrossItsParts) {
  ExpectDataset(
      "a = range(2) | concatenate(range(5, 7)); "
      "a | concatenate(range(0) | concatenate(a)) | skip(5)",
      "1 5 6");
}

TEST(Concatenate, HasNoCardinalityBeyondInt64) {
  EXPECT_EQ(Cardinality("a = range(9223372036854775806); concatenate(a, a)"),
            kUnknownCardinality);
}

TEST(List, YieldsItsInputsInGroups) {
  ExpectDataset(R"(list({1, "a", [2, 3], "b"}, output_types=[int64, string]))",
                R"((1,"a") ([2,3],"b"))");
  EXPECT_THAT(FirstError("list({1, 2, 3}, output_types=[int64, int64])"),
              FailsWith(kInvalid, "3 tensors"));
  EXPECT_THAT(FirstError("list({1, 2.5}, output_types=[int64])"),
              FailsWith(kInvalid, "dtypes"));
}

TEST(Random, IsEndlessAndWithin32Bits) {
  for (const std::string& result : CheckedResults("random(1, 2)")) {
    uint32_t number = 0;
    EXPECT_TRUE(absl::SimpleAtoi(result, &number)) << result;
  }
}

TEST(Random, RepeatsItselfUnlessRerandomized) {
  const auto same = CheckedResults("random(1, 2) | take(1) | repeat(2)");
  EXPECT_EQ(same.at(0), same.at(1));
  const auto fresh = CheckedResults(
      "random(1, 2, rerandomize_each_iteration=true) | take(1) | repeat(2)");
  EXPECT_NE(fresh.at(0), fresh.at(1));
}

TEST(DirectedInterleave, StopsAtOrPassesOverAnEndedInput) {
  const std::string choose =
      "range(2) | repeat(-1) | directed_interleave({range(1), range(5, 8)}";
  ExpectDataset(choose + ")", "0 5 6 7");
  ExpectDataset(choose + ", stop_on_empty_dataset=true)", "0 5");
}

TEST(DirectedInterleave, GoesOnAfterABadChoice) {
  ExpectDataset(
      "tensor_slice({[0, -1, 1, 0]}) | directed_interleave({range(9)})",
      "0 !INVALID_ARGUMENT !INVALID_ARGUMENT 1");
  ExpectDataset("tensor({[0]}) | directed_interleave({range(9)})",
                "!INVALID_ARGUMENT");
  EXPECT_THAT(FirstError("tensor({0.5}) | directed_interleave({range(9)})"),
              FailsWith(kInvalid, "int64"));
}

TEST(DirectedInterleave, IsEndlessOnlyIfItsChoicesAre) {
  const std::string choose = "| directed_interleave({random(), range(3)}";
  EXPECT_EQ(Cardinality("range(2)" + choose + ")"), kUnknownCardinality);
  EXPECT_EQ(Cardinality("range(2) | repeat(-1)" + choose + ")"),
            kInfiniteCardinality);
}

TEST(TakeWhile, EndsForGoodButNotAtAnError) {
  ExpectDataset("range(4) | repeat(-1) | take_while(fn(x) { Less(x, 2) })",
                "0 1");
  ExpectDataset(kFailing + "| take_while(fn(x) { Less(x, 4) })",
                "0 1 !INVALID_ARGUMENT 3");
}

TEST(Unique, ComparesShapesAndContents) {
  ExpectDataset("tensor_slice({[3, 1, 3, 2, 1]}) | unique()", "3 1 2");
  ExpectDataset(R"(tensor_slice({["b", "", "b", ""]}) | unique())",
                R"("b" "")");
  ExpectDataset("list({1, [1], [1]}, output_types=[int64]) | unique()",
                "1 [1]");
  ExpectDataset(kFailing + "| repeat(2) | unique()",
                "0 1 !INVALID_ARGUMENT 3 4 !INVALID_ARGUMENT");
  EXPECT_THAT(FirstError("tensor({0.5}) | unique()"),
              FailsWith(kInvalid, "float32"));
}

TEST(IgnoreErrors, DropsErrorsButNotCancellation) {
  ExpectDataset(kFailing + "| ignore_errors()", "0 1 3 4");
  const auto pipeline =
      Start(MakeDataset("random() | ignore_errors()").value());
  pipeline->Cancel();
  EXPECT_THAT(ReadResults(*pipeline, 1), ElementsAre("!CANCELLED"));
}

TEST(AssertCardinality, FailsOnceIfWrong) {
  ExpectDataset("range(2) | assert_cardinality(2)", "0 1");
  ExpectDataset("range(2) | assert_cardinality(-2)", "0 1");
  ExpectDataset("range(9) | assert_cardinality(1)", "0 !FAILED_PRECONDITION");
  ExpectDataset("range(1) | assert_cardinality(2)", "0 !FAILED_PRECONDITION");
  ExpectDataset("range(1) | assert_cardinality(-1)", "0 !FAILED_PRECONDITION");
  ExpectDataset(kFailing + "| assert_cardinality(5)",
                "0 1 !INVALID_ARGUMENT 3 4");
  EXPECT_THAT(FirstError("range(1) | assert_cardinality(-3)"),
              FailsWith(kInvalid, "-3"));
}

TEST(Cache, KeepsElementsAndErrors) {
  ExpectDataset(R"(range(0) | cache(""))", "");
  ExpectDataset(kFailing + R"(| cache("") | repeat(2))",
                "0 1 !INVALID_ARGUMENT 3 4 0 1 !INVALID_ARGUMENT 3 4");
}

TEST(Cache, IsNewInEachCallOfAFunction) {
  ExpectDataset(
      R"(range(3) | flat_map(fn(n) { range(n) | cache("") | repeat(2) }))",
      "0 0 0 1 0 1");
}

TEST(Cache, IsSharedOnceItsLastElementIsRead) {
  const DatasetPtr dataset =
      MakeDataset(R"(range(40) | shuffle(40) | cache(""))").value();
  // A prefetch would read the last element too.
  const auto unfinished =
      ReadResults(*Pipeline::Create(dataset, {.rewrite = false}).value(), 39);
  const auto whole = ReadResults(*Start(dataset), 40);
  EXPECT_FALSE(std::equal(unfinished.begin(), unfinished.end(), whole.begin()));
  EXPECT_EQ(ReadResults(*Start(dataset)), whole);
}

TEST(Cache, IsFilledAgainWithTheSameDraws) {
  const std::string text = R"(range(6) | shuffle(6) | cache("") | repeat(3))";
  const auto first = Start(MakeDataset(text).value());
  std::vector<PipelinePosition> checkpoints;
  std::vector<std::string> results;
  for (int i = 0; i < 18; ++i) {
    checkpoints.push_back(first->Save().value());
    results.push_back(ReadResults(*first, 1).at(0));
  }
  for (int i = 0; i < 18; ++i) {
    EXPECT_EQ(ReadResults(*Start(MakeDataset(text).value(), &checkpoints[i])),
              std::vector(results.begin() + i, results.end()));
  }
}

TEST(Cache, IsFilledAgainWithTheDrawsOfTheIteratorThatFilledIt) {
  const std::string text = R"(range(40) | shuffle(40) | cache(""))";
  const DatasetPtr dataset = MakeDataset(text).value();
  ReadResults(*Start(dataset));
  const auto second = Start(dataset);
  ReadResults(*second, 1);
  const PipelinePosition checkpoint = second->Save().value();
  EXPECT_EQ(ReadResults(*Start(MakeDataset(text).value(), &checkpoint)),
            ReadResults(*second));
}

}  // namespace
}  // namespace headrace
