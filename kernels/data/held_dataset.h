// Datasets over elements that an iterator has gathered: windows and groups.

#ifndef HEADRACE_KERNELS_DATA_HELD_DATASET_H_
#define HEADRACE_KERNELS_DATA_HELD_DATASET_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/element.h"
#include "headrace/framework/node.h"

namespace headrace {

// A handle that owns `elements`. Any number of datasets may share it.
Tensor HoldElements(std::vector<Element> elements);

// Makes datasets of held elements, in constant time and without copying them.
// Thread-safe.
class HeldDatasetMaker {
 public:
  // `spec` describes the elements. With `component`, the datasets yield that
  // one alone.
  static absl::StatusOr<HeldDatasetMaker> Create(
      const ElementSpec& spec, std::optional<int> component = std::nullopt);

  // Sets `dataset` to a scalar variant. `held` comes from HoldElements.
  absl::Status Make(const Tensor& held, Tensor& dataset) const;

 private:
  NodePtr node_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_HELD_DATASET_H_
