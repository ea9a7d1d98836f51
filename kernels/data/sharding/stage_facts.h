// What dividing needs to know of a stage. It all follows from the registry's
// traits and from the arguments, so every rank comes to the same answers.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_STAGE_FACTS_H_
#define HEADRACE_KERNELS_DATA_SHARDING_STAGE_FACTS_H_

#include <cstdint>
#include <optional>

#include "headrace/framework/dataset.h"

namespace headrace {

// Whether it has the trait kSeparable, or kSeparableAttr in its place.
bool IsSeparable(const DatasetBase& stage);

// Whether result i follows from its input's result i alone.
bool IsElementwise(const DatasetBase& stage);

// Whether it is an op in a function, and draws with a seed that the user gave.
bool IsSeededDraw(const Node& node);

// Whether it draws, for each element, what an earlier stage does that a cut may
// fail to precede. The two surely stay paired only if the cut follows both.
bool IsTiedToEarlierDraws(const DatasetBase& stage);

// Those that every lane runs alike, and the deals themselves.
std::vector<DatasetPtr> StagesBeforeCuts(const DatasetPtr& divided);

// Whether it is a reader, or an interleave that makes readers.
bool ReadsFiles(const Node& stage);

// Whether it runs a generator, which may yield other things each time.
bool Generates(const Node& stage);

// Whether it shuffles anew in each pass, through a buffer.
bool Reshuffles(const DatasetBase& stage);

// Whether chance decides which of its results are neighbours.
bool IsShuffled(const DatasetBase& stage);

// Whether every pass has the same elements, though maybe in another order.
bool HasFixedMembers(const DatasetPtr& dataset);

// Whether a stage within it vouches for a length that it cannot know.
bool HasAssertedLength(const DatasetPtr& dataset);

// Whether one of the datasets that an interleave reads is known to be endless.
bool HasEndlessParts(const DatasetBase& interleave);

// How many files or elements there are at the earliest place where it could be
// divided, or kUnknownCardinality, or kInfiniteCardinality. `in_one_pass` looks
// through repeats.
int64_t CountParts(const DatasetBase& dataset, bool in_one_pass = false);

struct Batching {
  int64_t size = 1;
  bool drops_remainder = false;
  bool is_mapped = false;  // Whether a function has been applied to them.
  // Whether its results can be cut into smaller batches as they are.
  bool can_split = false;
};
// Of the batches that a dataset's results are or come from, one from each.
std::optional<Batching> BatchingOf(const DatasetBase& dataset);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_STAGE_FACTS_H_
