#include "headrace/framework/queue/parcel_line.h"

#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Parcel& OpenAt(ParcelLine& line, int64_t position) {
  Parcel& parcel = line.Open(4, 4);
  parcel.position = position;
  return parcel;
}

// The positions of the parcels that this makes ready.
std::vector<int64_t> Finish(ParcelLine& line, Parcel& parcel) {
  std::vector<int64_t> ready;
  line.Finish(parcel,
              [&](const Parcel& each) { ready.push_back(each.position); });
  return ready;
}

TEST(ParcelLine, DeliversInOrder) {
  ParcelLine line(/*ordered=*/true);
  Parcel& first = OpenAt(line, 0);
  EXPECT_THAT(Finish(line, OpenAt(line, 4)), IsEmpty());
  EXPECT_EQ(line.ready(), nullptr);
  EXPECT_THAT(Finish(line, first), ElementsAre(0, 4));
  EXPECT_EQ(line.Take().position, 0);
  EXPECT_THAT(Finish(line, OpenAt(line, 8)), ElementsAre(8));
  EXPECT_EQ(line.Take().position, 4);
  EXPECT_EQ(line.Take().position, 8);
  EXPECT_TRUE(line.empty());
}

TEST(ParcelLine, LetsAFinishedParcelOvertakeIfUnordered) {
  ParcelLine line(/*ordered=*/false);
  OpenAt(line, 0);
  EXPECT_THAT(Finish(line, OpenAt(line, 4)), ElementsAre(4));
  EXPECT_EQ(line.Take().position, 4);
  EXPECT_EQ(line.ready(), nullptr);
}

TEST(ParcelLine, TransformsTheOldestFirstAndCountsWhatItHolds) {
  ParcelLine line(/*ordered=*/true);
  line.Await(OpenAt(line, 0));
  line.Await(OpenAt(line, 4));
  Parcel& parcel = line.BeginTransform();
  EXPECT_EQ(parcel.position, 0);
  EXPECT_EQ(line.transforming(), 1);
  Finish(line, parcel);
  EXPECT_EQ(line.transforming(), 0);
  EXPECT_THAT(line.level(), testing::FieldsAre(2, 8, 1, 1, true));
}

TEST(ParcelLine, OffersOnlyTheEntriesThatAWorkerHasLeft) {
  ParcelLine line(/*ordered=*/true);
  Parcel& parcel = OpenAt(line, 0);
  parcel.size = 3;
  EXPECT_EQ(parcel.available(), 3);
  line.Await(parcel);
  EXPECT_EQ(parcel.available(), 0);
  line.BeginTransform().transformed = 2;
  EXPECT_EQ(parcel.available(), 2);
}

}  // namespace
}  // namespace headrace
