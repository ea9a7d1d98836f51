#include "headrace/framework/queue/read_ahead.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/queue/slack.h"

namespace headrace {
namespace {

class ReadAheadTest : public testing::Test {
 protected:
  model::Model model_{{.budgets = {.cpus = 2}}};
  model::Node& stage_ = model_.root().Input(0, "stage");
};

TEST_F(ReadAheadTest, NeverExceedsAConstantBuffer) {
  ReadAhead policy(
      {.node = &stage_,
       .buffer_size = &stage_.AddParameter(model::kBufferSize, 9, 0, 0),
       .may_be_inline = false});
  for (int i = 0; i < 9; ++i) policy.RecordParcel(1, 10, 8, 256);
  EXPECT_EQ(policy.parcel_size(), 3);
  // The consumer may hold two more.
  EXPECT_TRUE(policy.HasRoom({.parcels = 2, .elements = 4}, false));
  EXPECT_FALSE(policy.HasRoom({.parcels = 2, .elements = 5}, false));
}

TEST_F(ReadAheadTest, GoesFurtherBehindASlowParcel) {
  ReadAhead policy(
      {.node = &stage_,
       .parallelism = &stage_.AddParameter(model::kParallelism, 2, 0, 0),
       .transforms = true});
  EXPECT_FALSE(policy.HasRoom({.parcels = 8, .first_is_done = true}, false));
  EXPECT_TRUE(policy.HasRoom({.parcels = 8}, false));
  EXPECT_FALSE(policy.HasRoom({.parcels = 8, .waiting = 4}, false));
}

TEST_F(ReadAheadTest, TheLegacyLimitGrowsWhenAFullBufferRunsEmpty) {
  ReadAhead policy({.node = &stage_, .legacy_min = 1});
  const QueueLevel one = {.parcels = 1, .elements = 1, .finished = 1};
  policy.RecordRequest({});
  EXPECT_FALSE(policy.HasRoom(one, false));
  policy.RecordRequest(one);
  policy.RecordRequest({});
  EXPECT_TRUE(policy.HasRoom(one, false));
}

TEST_F(ReadAheadTest, ReadsNothingWhileTheConsumerWorksInline) {
  ReadAhead policy({.node = &stage_});
  for (int i = 0; i < 32; ++i) policy.RecordParcel(256, 256, 8, 256);
  EXPECT_TRUE(policy.judge().is_inline());
  EXPECT_FALSE(policy.HasRoom({}, true));
}

TEST(Slack, DelaysOneReadOfEachPeriod) {
  Slack slack(2);
  slack.RecordResidence(0, 9000);
  EXPECT_EQ(slack.DelayBefore(2), 0);
  slack.RecordResidence(1, 1000);
  EXPECT_EQ(slack.DelayBefore(2), 200);
  EXPECT_EQ(slack.DelayBefore(3), 0);
  EXPECT_EQ(Slack(0).DelayBefore(0), 0);
}

}  // namespace
}  // namespace headrace
