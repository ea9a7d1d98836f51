// The ops for sequences of many lengths, and mixtures of them.

#include <string>

#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::SizeIs;

// Sequence n has n % 5 steps, each of which is n. Number 7 is an error.
std::string Sequences(int count) {
  return absl::StrCat("range(", count,
                      ") | map(fn(n) { FloorDiv(1, Sub(n, 7)); "
                      "Fill(Pack({FloorMod(n, 5)}), n) })");
}
const std::string kTokens = " | map(fn(tokens, ids, positions) { tokens })";
const std::string kSized = " | map(fn(x) { x, Size(x, out_type=int64) })";

TEST(Pack, Splits) {
  ExpectDataset(Sequences(4) + " | _pack({0}, lengths=[4])",
                "([1,2,2,3],[1,2,2,3],[0,0,1,0]) "
                "([3,3,0,0],[1,1,0,0],[0,1,0,0])");
  ExpectDataset(Sequences(9) +
                    " | _pack({0}, lengths=[3], drop_remainder=true)" + kTokens,
                "[1,2,2] [3,3,3] [4,4,4] !INVALID_ARGUMENT [4,6,8]");
}

TEST(Pack, Fits) {
  const auto fit = [](const std::string& mode) {
    return absl::StrCat(
        "tensor_slice({[3, 4, 1, 2]}) | map(fn(n) { ",
        "Fill(Pack({n}), n) }) | _pack({0}, lengths=[5], mode=\"", mode, "\")",
        kTokens);
  };
  ExpectDataset(fit("first_fit"), "[3,3,3,1,0] [4,4,4,4,0] [2,2,0,0,0]");
  ExpectDataset(fit("best_fit"), "[3,3,3,2,2] [4,4,4,4,1]");
}

TEST(Pack, ResumesWithManyOpenRows) {
  for (const char* overlong : {"error", "truncate", "drop", "split"}) {
    EXPECT_THAT(
        CheckedResults(absl::StrCat(
            Sequences(40), " | shuffle(4, 1) | _pack({0}, lengths=[3], ",
            "mode=\"best_fit\", open_rows=4, overlong=\"", overlong, "\")")),
        SizeIs(testing::Gt(12)));
  }
}

TEST(BatchBySize, MakesABatchThatIsFullOrHasWaited) {
  ExpectDataset(Sequences(14) + kSized + " | _batch_by_size(6, 2, {[-1]}, {0})",
                "[[4,4,4,4]] !INVALID_ARGUMENT [[3,3,3],[8,8,8]] [[],[]] "
                "[[1],[6]] [[2,2]] [[9,9,9,9]] [[]] [[11]] [[12,12]] "
                "[[13,13,13]]");
}

TEST(Mix, KeepsToTheShares) {
  const std::string two =
      "_mix({range(4), range(10, 13)}, float64([2, 1]), "
      "names=[\"a\", \"b\"]";
  ExpectDataset(two + ")", "0 10 1 2 11 3 12");
  ExpectDataset(two + ", stop_on_empty_dataset=true)", "0 10 1 2 11 3");
}

TEST(Mix, CountsSizesAndNotErrors) {
  ExpectDataset(absl::StrCat("_mix({", Sequences(9), kSized, ", ", Sequences(5),
                             kSized, " | skip(3)}, float64([1, 1]), ",
                             "names=[\"a\", \"b\"], sized=true)"),
                "[] [1] [3,3,3] [2,2] [3,3,3] [4,4,4,4] [4,4,4,4] [] [6] "
                "!INVALID_ARGUMENT [8,8,8]");
}

}  // namespace
}  // namespace headrace
