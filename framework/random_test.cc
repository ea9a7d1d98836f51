#include "headrace/framework/random.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace headrace {
namespace {

// Users' checkpoints and seeded outputs depend on the numbers in the next three
// tests. If one fails, the code is wrong: never update them.

TEST(Random, MixKeysNeverChanges) {
  EXPECT_EQ(MixKeys(0, 0), 0xa706dd2f4d197e6fu);
  EXPECT_EQ(MixKeys(1, 2), 0xbe5d94ae62b0e9d9u);
  EXPECT_EQ(MixKeys(2, 1), 0x66beea871f60210cu);
  EXPECT_EQ(MixKeys(UINT64_MAX, UINT64_MAX), 0x1327257f03510facu);
}

TEST(Random, StreamsNeverChange) {
  RandomStream stream(42);
  EXPECT_EQ(stream.Next(), 0xb7efaa5d72b41ec4u);
  EXPECT_EQ(stream.NextBelow(1000), 605);
  EXPECT_EQ(stream.NextFloat(), 4948313 * 0x1p-24f);
  EXPECT_EQ(stream.NextDouble(), 426320734211720 * 0x1p-53);
  EXPECT_EQ(stream.At(1'000'000), 0x637edd53f1273c16u);
}

TEST(Random, KeysNeverChange) {
  const RandomState state = RandomState{1}.InEpoch(2).At(3).Within(4);
  EXPECT_EQ(state.Key({}), 0x5f9eb3157e7034f8u);
  EXPECT_EQ(state.Key({5, -6}), 0x658ec873188eb907u);
  EXPECT_EQ(MixKeys(MixKeys(5, -6), state.fixed_path), 0xb3803e96fde97c6du);
}

TEST(Random, SeedsReplaceTheEntropyAndTheSite) {
  const RandomState a = RandomState{1}.Within(1).At(7);
  const RandomState b = RandomState{2}.Within(2).At(7);
  EXPECT_EQ(a.Key({0, 1}), b.Key({0, 1}));
  EXPECT_NE(a.Key({}), b.Key({}));
  EXPECT_NE(a.Key({0, 1}), a.At(0).Key({0, 1}));
}

TEST(Random, FixedKeysLeaveOutTheEpoch) {
  const RandomState first = RandomState{1}.InEpoch(0).At(7);
  const RandomState second = RandomState{1}.InEpoch(1).At(7);
  EXPECT_NE(first.Key({}), second.Key({}));
  EXPECT_EQ(first.fixed_path, second.fixed_path);
}

TEST(Random, BelowCoversItsRange) {
  EXPECT_EQ(RandomStream::Below(0, 10), 0);
  EXPECT_EQ(RandomStream::Below(UINT64_MAX, 10), 9);
}

TEST(Random, EntropyDiffers) { EXPECT_NE(DrawEntropy(), DrawEntropy()); }

}  // namespace
}  // namespace headrace
