// The parts of an output key, for those who must tell which one differs. They
// are defined in hash_utils.cc.

#ifndef HEADRACE_KERNELS_DATA_STAGE_HASH_H_
#define HEADRACE_KERNELS_DATA_STAGE_HASH_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// The graph without parallelism and without stages that only pass elements on.
absl::StatusOr<Output> PlainGraph(const Output& graph);

// An attribute or else an input of a node, on which its output depends.
struct Setting {
  std::string_view name;
  const AttrValue* attr = nullptr;
  Output input = {};
};
std::vector<Setting> SettingsOf(const Node& node);

// `stand_in` sees each constant within the setting, and may give another value
// to be hashed in its place.
absl::StatusOr<uint64_t> HashSetting(
    const Setting& setting,
    absl::FunctionRef<std::optional<Tensor>(const Node&)> stand_in);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_STAGE_HASH_H_
