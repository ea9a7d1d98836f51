#include "headrace/kernels/data/runtime/stages.h"

#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace {
namespace {

std::vector<Stage> Stages(std::string_view text) {
  return StagesOf(MakeDataset(text).value());
}

uint64_t LastId(std::string_view text) { return Stages(text).back().id; }

TEST(Stages, KeepTheirIdentityWhateverOnlyAffectsSpeed) {
  EXPECT_EQ(LastId("range(3) | map(fn(x) { x }) | batch(2)"),
            LastId(R"(range(9) | parallel_map(fn(x) { x }, 4) | prefetch(1)
                        | batch(5, name="rows"))"));
  EXPECT_NE(LastId("range(3) | batch(2)"),
            LastId("range(3) | skip(1) | batch(2)"));
}

TEST(Stages, DifferFromTheirTwins) {
  std::set<uint64_t> ids;
  for (const Stage& stage :
       Stages("zip({range(3) | skip(1), range(3) | skip(1)})")) {
    ids.insert(stage.id);
  }
  EXPECT_THAT(ids, testing::SizeIs(5));
}

TEST(Stages, IncludeThoseInTensorsAndCaptures) {
  EXPECT_THAT(Stages("tensor_slice({Pack({range(1), range(2)})})"),
              testing::SizeIs(3));
  EXPECT_THAT(Stages("range(2) | flat_map(fn(x, y) { y }, {range(3)})"),
              testing::SizeIs(3));
}

}  // namespace
}  // namespace headrace
