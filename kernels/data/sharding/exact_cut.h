// Dealing out the very results of a dataset, for where its stages cannot run on
// parts. The deal is moved ahead of whatever work the positions do not depend
// on, so that a lane computes little more than its own.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_EXACT_CUT_H_
#define HEADRACE_KERNELS_DATA_SHARDING_EXACT_CUT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {

// A dataset as `maps` applied in turn to the results of `core`.
struct Hoisted {
  // The maps on another input.
  absl::StatusOr<DatasetPtr> On(DatasetPtr input) const;

  DatasetPtr core;
  std::vector<DatasetPtr> maps = {};
};

// Moves elementwise stages behind those that go by position. A failed element
// changes what such a stage picks, so `errors_are_hidden` keeps most in place.
absl::StatusOr<Hoisted> HoistMaps(const DatasetPtr& dataset,
                                  bool errors_are_hidden);

// What MakeDeal would give, but cheaper. It fails if the lanes might not read
// the same results.
absl::StatusOr<DatasetPtr> DealOut(const DatasetPtr& dataset, Deal deal,
                                   bool errors_are_hidden);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_EXACT_CUT_H_
