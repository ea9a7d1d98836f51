#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headrace/framework/permutation.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

using ::testing::Ne;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAreArray;

TEST(Permute, IsAPermutationOfAnySize) {
  for (const uint64_t size : {1, 2, 3, 16, 17, 1000}) {
    std::vector<bool> seen(size);
    for (uint64_t i = 0; i < size; ++i) seen.at(Permute(i, size - 1, 7)) = true;
    EXPECT_EQ(std::ranges::count(seen, true), size);
  }
}

TEST(Permute, SendsAnIndexEverywhereAlike) {
  constexpr int kSize = 10, kKeys = 10'000;
  for (const uint64_t index : {0, 9}) {
    std::vector<int> counts(kSize);
    for (int key = 0; key < kKeys; ++key)
      ++counts[Permute(index, kSize - 1, key)];
    for (const int count : counts) EXPECT_NEAR(count, 1.0 * kKeys / kSize, 150);
  }
}

TEST(GlobalShuffle, YieldsEachElementOfAnyInputWithRandomAccess) {
  for (const std::string input :
       {"range(3, 40, 3)", "tensor_slice({[5, 6, 7, 8, 9, 10, 11]})",
        "range(30) | skip(2) | take(25) | shard(2, 1)", "range(4) | repeat(3)",
        "range(23) | batch(3)", "range(23) | batch(3, true)",
        "range(9) | parallel_map(fn(x) { Mul(x, x) }) | prefetch(2)",
        "range(9) | map(fn(x) { FloorDiv(90, Sub(x, 4)) })",
        "zip({range(9), range(20, 40)})",
        "range(5) | concatenate(range(0)) | concatenate(range(20, 25))",
        "range(6) | flat_map(fn(x) { range(x) })",
        "range(6) | shuffle(3, 1) | interleave(fn(x) { range(x) }, 2, 1)",
        "range(20) | filter(fn(x) { Less(4, x) }) | cache(\"\")"}) {
    SCOPED_TRACE(input);
    const std::vector<std::string> plain = CheckedResults(input);
    const std::vector<std::string> shuffled =
        CheckedResults(absl::StrCat(input, " | global_shuffle(5)"));
    EXPECT_THAT(shuffled, UnorderedElementsAreArray(plain));
    EXPECT_THAT(shuffled, Ne(plain));
  }
  ExpectDataset("range(0) | global_shuffle(5)", "");
}

TEST(GlobalShuffle, ReshufflesInEachEpochUnlessToldNotTo) {
  const auto epochs_differ = [](std::string_view attr) {
    const std::vector<std::string> epochs = CheckedResults(absl::StrCat(
        "range(20) | global_shuffle(5", attr, ") | repeat(2) | batch(20)"));
    return epochs.at(0) != epochs.at(1);
  };
  EXPECT_TRUE(epochs_differ(""));
  EXPECT_FALSE(epochs_differ(", reshuffle_each_iteration=false"));
}

TEST(GlobalShuffle, NeedsNoMemoryForTheOrder) {
  EXPECT_THAT(CheckedResults("range(4000000000000000000) | global_shuffle(5) | "
                             "take(3)"),
              SizeIs(3));
}

TEST(GlobalShuffle, HasShardsThatTakeTurnsInTheOrder) {
  const std::string all = "range(10) | global_shuffle(5) | repeat(2)";
  const std::vector<std::string> order = CheckedResults(all);
  for (size_t host = 0; host < 3; ++host) {
    std::vector<std::string> expected;
    for (size_t i = host; i < order.size(); i += 3)
      expected.push_back(order[i]);
    EXPECT_EQ(CheckedResults(absl::StrCat(all, " | shard(3, ", host, ")")),
              expected);
  }
}

TEST(GlobalShuffle, NamesTheStageThatHasNoRandomAccess) {
  EXPECT_THAT(
      FirstError("range(9) | filter(fn(x) { Less(x, 4) }) | global_shuffle(1)"),
      FailsWith(absl::StatusCode::kFailedPrecondition, "random access"));
  EXPECT_THAT(FirstError("range(9) | repeat(-1) | global_shuffle(1)"),
              FailsWith(absl::StatusCode::kInvalidArgument, "endless"));
}

}  // namespace
}  // namespace headrace
