// What a node says about its random draws.

#ifndef HEADRACE_FRAMEWORK_SEEDS_H_
#define HEADRACE_FRAMEWORK_SEEDS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "headrace/framework/node.h"
#include "headrace/framework/random.h"

namespace headrace {

// The first seed of an op that has only its own.
inline constexpr int64_t kDefaultGlobalSeed = 87654321;

// On a dataset whose order is fixed and has no seed: what stands in for one.
// Node::Create draws it, so it is the same wherever the node is read or copied.
inline constexpr std::string_view kEntropyAttr = "_entropy";

// A DrawKind that sets this node apart from others of its op and seeds.
inline constexpr std::string_view kKindAttr = "_kind";

// On a dataset whose arguments are TensorFlow's pair of seeds: the pair that
// any other op would have got, where that differs. It has one item if the
// second seed is a tensor.
inline constexpr std::string_view kOwnSeedsAttr = "_own_seeds";

// The attributes or arguments `seed` and `seed2` of a kRandom op. None if it
// has no such thing, or if they are not known yet.
std::optional<Seeds> SeedsOf(const Node& node);

// Whether the user gave the node no seed, and the global one was used instead.
bool HasDerivedSeeds(const Node& node);

// A generator with the user's seed, such as a Keras layer's, numbers the ops
// that draw from it: by the round, which counts the pipelines that it has been
// in, and within the round. For such an op, this gives the seeds that it would
// have in the first round.
std::optional<Seeds> SeedsInFirstRound(const Node& node);

// Whether it is a dataset that has seeds, and draws the same in each pass.
bool HasFixedDraws(const Node& node);

// An attribute that no op declares, as a list of ints. A stored graph may have
// anything there; what is absent or has another kind gives none.
std::vector<int64_t> IntsOfAttr(const Node& node, std::string_view name);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_SEEDS_H_
