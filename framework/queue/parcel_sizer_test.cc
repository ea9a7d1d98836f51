#include "headrace/framework/queue/parcel_sizer.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace headrace {
namespace {

constexpr int64_t kBudget = int64_t{1} << 30;

int SettledSize(double nanos, double bytes, int64_t budget = kBudget) {
  ParcelSizer sizer;
  for (int i = 0; i < 20; ++i) {
    sizer.Record(sizer.size(), sizer.size() * nanos, bytes, 256, budget);
  }
  return sizer.size();
}

TEST(ParcelSizer, AtMostDoubles) {
  ParcelSizer sizer;
  sizer.Record(1, 1, 1, 256, kBudget);
  EXPECT_EQ(sizer.size(), 2);
}

TEST(ParcelSizer, FollowsTimeMemoryAndTheLimit) {
  EXPECT_EQ(SettledSize(1, 8), 256);
  EXPECT_EQ(SettledSize(25'000, 8), 10);
  EXPECT_EQ(SettledSize(1e9, 8), 1);
  EXPECT_EQ(SettledSize(1, 1 << 18), 4);
  EXPECT_EQ(SettledSize(1, 1024, /*budget=*/64 * 3072), 3);
}

InlineJudge AfterParcelsOf(double nanos_each) {
  InlineJudge judge;
  for (int i = 0; i < 32; ++i) {
    EXPECT_FALSE(judge.is_inline());
    judge.RecordParcel(10, 10 * nanos_each, 100, /*min_elements=*/0, /*now=*/1);
  }
  return judge;
}

TEST(InlineJudge, LeavesOnlyCheapWorkToTheConsumer) {
  EXPECT_TRUE(AfterParcelsOf(50).is_inline());
  EXPECT_FALSE(AfterParcelsOf(200).is_inline());
}

TEST(InlineJudge, StopsAfterThreeSlowElementsInARow) {
  InlineJudge judge = AfterParcelsOf(50);
  for (const int64_t nanos : {9000, 9000, 50, 9000, 9000}) {
    EXPECT_FALSE(judge.RecordInline(nanos, 100, 2));
  }
  EXPECT_EQ(judge.interval(), 1);
  EXPECT_TRUE(judge.RecordInline(9000, 100, 2));
  EXPECT_FALSE(judge.is_inline());
}

TEST(InlineJudge, DecidesAnewAfterAWhile) {
  InlineJudge judge = AfterParcelsOf(50);
  EXPECT_FALSE(judge.RecordInline(50, 100, 1'000'000'000));
  EXPECT_FALSE(judge.is_inline());
}

}  // namespace
}  // namespace headrace
