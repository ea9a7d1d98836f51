// What ties a checkpoint to its pipeline: the facts about each written stage on
// which the output depends.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_DESCRIPTION_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_DESCRIPTION_H_

#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/framework/proto/checkpoint.pb.h"
#include "headrace/kernels/data/checkpoint/noted_files.h"

namespace headrace {

using Fact = proto::Description::Fact;

// It warns of each function that it cannot identify in full.
absl::StatusOr<proto::Description> Describe(const Output& graph);

// For each stage, its op and the user's file and line.
std::vector<std::string> StageNames(const proto::Description& description);

// The stages of each branch (runtime/mixtures.h).
std::map<std::string, proto::Description> ByBranch(
    const proto::Description& description);

struct Differences {
  // The first of each Fact::Kind in words, or "".
  std::array<std::string, Fact::Kind_ARRAYSIZE> first;
  std::vector<Fact::Kind>
      kinds;  // Those that there are, from the first stage on.
  Moves moves;
};
// A branch that only one of them has is a difference in a mixture's weights.
Differences Compare(const proto::Description& then,
                    const proto::Description& now);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_DESCRIPTION_H_
