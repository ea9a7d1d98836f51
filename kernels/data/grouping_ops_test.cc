// The ops that gather elements into windows or reduce them to a state.

#include <string>

#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::SizeIs;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// 0 1, an error in place of 2, then 3 4 5.
const std::string kFailing =
    "range(6) | map(fn(x) { FloorDiv(1, Sub(x, 2)); x })";
const std::string kAdd = "fn(s: int64[], x: int64[]) { AddV2(s, x) }";

TEST(Window, ShiftsAndStrides) {
  ExpectDataset("range(5) | window(2, 2, 1)", "{0,1} {2,3} {4}");
  ExpectDataset("range(4) | window(3, 1, 1)", "{0,1,2} {1,2,3} {2,3} {3}");
  ExpectDataset("range(9) | window(2, 4, 1, true)", "{0,1} {4,5}");
  ExpectDataset("range(7) | window(3, 1, 2, true)", "{0,2,4} {1,3,5} {2,4,6}");
  ExpectDataset("range(0) | window(3, 1, 1)", "");
}

TEST(Window, HasADatasetForEachComponent) {
  ExpectDataset("zip({range(3), range(5, 9)}) | window(2, 2, 1)",
                "({0,1},{5,6}) ({2},{7})");
  ExpectDataset("range(3) | window(2, 2, 1) | window(2, 2, 1)", "{{0,1},{2}}");
}

TEST(Window, FailsOnlyIfItHasTheError) {
  ExpectDataset(kFailing + "| window(2, 1, 1, true)",
                "{0,1} !INVALID_ARGUMENT !INVALID_ARGUMENT {3,4} {4,5}");
  ExpectDataset(kFailing + "| window(2, 3, 1)", "{0,1} {3,4}");
}

TEST(Window, TakesHugeArguments) {
  const std::string huge = "9223372036854775807";
  ExpectDataset(
      absl::StrCat("range(3) | window(", huge, ",", huge, ",", huge, ")"),
      "{0}");
  EXPECT_THAT(FirstError("range(3) | window(1, 0, 1)"),
              FailsWith(kInvalid, "shift"));
}

TEST(Window, ResumesFarFromTheStart) {
  EXPECT_THAT(CheckedResults("range(120) | shuffle(9) | window(3, 2, 2) |"
                             "flat_map(fn(w) { w | batch(3) })"),
              SizeIs(60));
}

// Groups by `key`, an expression of x, and applies `reduce` to each window w.
std::string GroupBy(std::string_view key, std::string_view reduce,
                    std::string_view size) {
  return absl::StrCat("| group_by_window(key_func=fn(x: int64[]) {", key,
                      "}, reduce_func=fn(k: int64[], w: dataset<int64[]>) {",
                      reduce, "}, window_size_func=fn(k: int64[]) {", size,
                      "})");
}

TEST(GroupByWindow, EndsWithIncompleteGroupsByKey) {
  ExpectDataset("range(8)" + GroupBy("FloorMod(x, 3)", "w | batch(9)", "2"),
                "[0,3] [1,4] [2,5] [6] [7]");
  ExpectDataset("range(6)" + GroupBy("FloorMod(x, 2)", "w", "AddV2(k, 1)"),
                "0 2 1 3 4 5");
}

TEST(GroupByWindow, GoesOnAfterAnErrorAnywhere) {
  ExpectDataset(kFailing + GroupBy("0", "w | batch(9)", "3"),
                "!INVALID_ARGUMENT [0,1,3] [4,5]");
  ExpectDataset("range(3)" + GroupBy("FloorDiv(0, x)", "w", "2"),
                "!INVALID_ARGUMENT 1 2");
  ExpectDataset("range(2)" + GroupBy("x", "w", "k"), "!INVALID_ARGUMENT 1");
  ExpectDataset("range(2)" + GroupBy("x", "w | batch(k)", "1"),
                "!INVALID_ARGUMENT [1]");
  EXPECT_THAT(FirstError("range(2)" + GroupBy("0.5", "w", "1")),
              FailsWith(kInvalid, "key_func"));
}

TEST(GroupByWindow, ResumesWithManyElementsGathered) {
  EXPECT_THAT(CheckedResults(
                  "range(900) | shuffle(9)" +
                  GroupBy("FloorMod(x, 7)", "w | shuffle(9) | take(4)", "100")),
              SizeIs(56));
}

TEST(Gathering, ResumesBetweenQueues) {
  const std::string source =
      "range(100) | parallel_map(fn(x) { FloorDiv(1, Sub(x, 70)); x }, 3)";
  for (const std::string& stages : {
           GroupBy("FloorMod(x, 3)", "w | prefetch(2)", "7"),
           std::string("| window(3, 2, 1) | flat_map(fn(w) { w | batch(3) })"),
           std::string("| batch(2) | prefetch(3) | rebatch(3)"),
       }) {
    EXPECT_EQ(CheckedResults(source + stages + "| prefetch(4)"),
              CheckedResults(source + stages));
  }
}

TEST(GroupByReducer, YieldsStatesByKey) {
  ExpectDataset(kFailing +
                    "| group_by_reducer("
                    "key_func=fn(x: int64[]) { FloorMod(AddV2(x, 1), 2) },"
                    "init_func=fn(k: int64[]) { Mul(k, 100) }, reduce_func=" +
                    kAdd + ", finalize_func=fn(s: int64[]) { s, Neg(s) })",
                "!INVALID_ARGUMENT (9,-9) (104,-104)");
}

TEST(Scan, KeepsItsStateThroughAnError) {
  const std::string sums = "| scan({10}, fn(s: int64[], x: int64[]) {";
  ExpectDataset(kFailing + sums + "AddV2(s, x), s })",
                "10 10 !INVALID_ARGUMENT 11 14 18");
  ExpectDataset("range(-1, 3)" + sums + "AddV2(s, FloorDiv(2, x)), s })",
                "10 !INVALID_ARGUMENT 8 10");
  EXPECT_THAT(FirstError("range(3)" + sums + "0.5, s })"),
              FailsWith(kInvalid, "dtypes"));
}

TEST(Reduce, RunsInAFunctionOrByItself) {
  const std::string sum =
      "ReduceDataset({0}, f=" + kAdd + ", output_types=[int64])";
  ExpectDataset("range(5) | map(fn(n) { range(n) | " + sum + " })",
                "0 0 1 3 6");
  ExpectDataset(
      "range(5) | window(2, 2, 1) | parallel_map(fn(w) {"
      "w | prefetch(1) | " +
          sum + "}, 2)",
      "1 5 4");
  ExpectDataset("tensor({range(5) | " + sum + "})", "10");
  EXPECT_THAT(FirstError("tensor({" + kFailing + "|" + sum + "})"),
              FailsWith(kInvalid, "FloorDiv"));
}

TEST(SingleElement, NeedsExactlyOne) {
  ExpectDataset(
      "range(3) | map(fn(n) {"
      "range(n) | DatasetToSingleElement(output_types=[int64]) })",
      "!INVALID_ARGUMENT 0 !INVALID_ARGUMENT");
}

TEST(Optional, ChecksWhatItHolds) {
  const Tensor full =
      RunOp("OptionalFromValue", {Tensor::Scalar(7)}).value()[0];
  const Tensor none = RunOp("OptionalNone", {}).value()[0];
  const auto get = [](const Tensor& optional, DataType dtype) {
    return RunOp("OptionalGetValue", {optional},
                 {{"output_types", std::vector<AttrValue>{dtype}}});
  };
  EXPECT_EQ(RunOpToText("OptionalHasValue", {full}), "bool[] true");
  EXPECT_EQ(RunOpToText("OptionalHasValue", {none}), "bool[] false");
  EXPECT_EQ(get(full, DataType::kInt32).value()[0].scalar<int32_t>(), 7);
  EXPECT_THAT(get(full, DataType::kString), FailsWith(kInvalid, "int32"));
  EXPECT_THAT(get(none, DataType::kInt32), FailsWith(kInvalid, "no value"));
  EXPECT_THAT(get(Tensor::Scalar(Variant()), DataType::kInt32),
              FailsWith(kInvalid, "expected an optional"));
}

}  // namespace
}  // namespace headrace
