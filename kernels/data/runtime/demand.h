// What the stages after a dataset ask of it, as far as its draws go.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_DEMAND_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_DEMAND_H_

#include <cstdint>
#include <optional>

#include "headrace/framework/dataset.h"

namespace headrace {

struct Demand {
  // What holds for all the stages of a divided pipeline.
  struct Division {
    uint64_t seed = 0;
    int64_t epoch = 0;
    bool has_lanes = false;
    bool has_ranks = false;  // Whether other processes built the pipeline too.
  };

  // Makes this the demand of one more consumer as well.
  void Add(const Demand& other);
  // With the passes of several consumers taken together.
  Demand InAll() const;
  // Whether every process must draw alike here.
  bool is_common() const { return division || before_cut; }

  int uses = 1;
  // How many passes a pipeline is known to make. While `is_counted`, that is
  // all of them.
  int64_t passes = 1;
  bool is_counted = true;
  // Whether a pass is read to its end before the next begins, and whether there
  // may be a next.
  bool is_whole = true;
  bool is_repeated = false;
  bool is_cached = false;
  // Whether a zip joins it with another random dataset, whose passes must count
  // alike.
  bool is_paired = false;
  // Whether a later stage takes a part of a finite dataset, as a split does.
  bool is_split = false;
  // Whether a shard or a deal follows, which counts on its order.
  bool before_cut = false;
  bool before_deal = false;
  int64_t shard = Lineage::kWhole;  // The index of the one that follows.
  std::optional<Division> division;
};

// Whether the stage is a repeat that gets kSparePassAttr.
bool HasSparePass(const DatasetBase& stage, const Demand& demand);

// The demand on a stage's own draws and on what its functions hold, given that
// on its results. A divided pipeline's `division` is for the caller to set.
Demand DemandWithin(const DatasetBase& stage, Demand demand);

// The demand on `part`, which is among the stage's arguments. `within` is what
// DemandWithin gave.
Demand DemandOn(const DatasetBase& part, const DatasetBase& stage,
                Demand within);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_DEMAND_H_
