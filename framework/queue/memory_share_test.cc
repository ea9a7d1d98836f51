#include "headrace/framework/queue/memory_share.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/model/model.h"

namespace headrace {
namespace {

constexpr MemoryShare::Urgency kSpare = {.first_is_done = true,
                                         .has_parcel_for_each_thread = true};

class MemoryShareTest : public testing::Test {
 protected:
  model::Model model_{{.budgets = {.cpus = 2, .ram_bytes = 1000}}};
  model::Node& stage_ = model_.root().Input(0, "stage");
};

TEST_F(MemoryShareTest, KeepsTheBudgetUnlessTheConsumerWaits) {
  MemoryShare share(stage_, /*is_fixed=*/false);
  EXPECT_TRUE(share.Admit(400, kSpare));
  EXPECT_FALSE(share.Allows(400, kSpare));
  EXPECT_FALSE(share.Admit(400, kSpare));
  EXPECT_TRUE(share.Admit(400, {}));
  EXPECT_TRUE(share.MayGrow());
  EXPECT_TRUE(share.Admit(400, {.is_demanded = true}));
  EXPECT_FALSE(share.MayGrow());
  EXPECT_EQ(stage_.held_bytes().value(), 1200);
}

TEST_F(MemoryShareTest, WeighsOneElementBeforeItReadsMore) {
  EXPECT_FALSE(MemoryShare(stage_, /*is_fixed=*/false).Allows(0, {}));
}

TEST_F(MemoryShareTest, CountsAFixedBufferWithoutLimitingIt) {
  MemoryShare share(stage_, /*is_fixed=*/true);
  EXPECT_TRUE(share.Admit(5000, kSpare));
  EXPECT_EQ(model_.memory().fixed(), 5000);
}

TEST_F(MemoryShareTest, GivesEverythingBack) {
  {
    MemoryShare share(stage_, /*is_fixed=*/false);
    int64_t charged = 0;
    share.Recharge(charged, 700);
    share.Recharge(charged, 300);
    EXPECT_EQ(model_.memory().charged(), 300);
  }
  EXPECT_EQ(model_.memory().charged(), 0);
  EXPECT_EQ(stage_.held_bytes().value(), 0);
}

}  // namespace
}  // namespace headrace
