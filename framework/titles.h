// What reports call stages and ops: the words and lines of the user's program.

#ifndef HEADRACE_FRAMEWORK_TITLES_H_
#define HEADRACE_FRAMEWORK_TITLES_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// The title of a stage that a pass has made from others.
inline constexpr std::string_view kTitleAttr = "_title";
// That of the map within a fused op.
inline constexpr std::string_view kMapTitleAttr = "_map_title";

// Such as "map(augment) at train.py:12".
std::string StageTitle(const Node& stage);

// For ops that run as one, such as "Cast, Sub, Mul at train.py:7-8".
std::string OpsTitle(absl::Span<const Node* const> ops);

// "parallel_map" for "ParallelMapDatasetV2".
std::string SnakeName(std::string_view op);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TITLES_H_
