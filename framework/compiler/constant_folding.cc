#include "headrace/framework/compiler/constant_folding.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/framework/op_kernel.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// Enough for a window function or a filter bank, and quick to compute.
constexpr size_t kMaxFoldedBytes = size_t{1} << 20;

// Turns integers that are all known into a constant.
void CompleteInts(ValueInfo& info) {
  if (!info.ints || info.constant) return;
  TensorShape::Dims values;
  for (const std::optional<int64_t>& value : *info.ints) {
    if (!value) return;
    values.push_back(*value);
  }
  absl::StatusOr<Tensor> tensor =
      IndexTensor(info.spec.dtype, info.spec.shape, values);
  if (tensor.ok()) info.constant = *std::move(tensor);
}

bool IsKnown(const ValueInfo& info) { return info.constant.has_value(); }

}  // namespace

void FoldConstants(const Node& node, absl::Span<ValueInfo> outputs) {
  for (ValueInfo& output : outputs) CompleteInts(output);
  // A function may hold a loop that never ends.
  if (node.Is(kInheritedTraits | kDataset) || node.function_depth() > 0 ||
      std::ranges::all_of(outputs, IsKnown)) {
    return;
  }
  std::vector<Tensor> inputs;
  for (const Output& input : node.inputs()) {
    if (input.constant() == nullptr) return;
    inputs.push_back(*input.constant());
  }
  for (const ValueInfo& output : outputs) {
    if (IsIn(output.spec.dtype, kHandleTypes)) return;
  }
  CallContext call;
  call.max_output_bytes = kMaxFoldedBytes;
  absl::StatusOr<std::vector<Tensor>> values = RunKernel(node, inputs, call);
  if (!values.ok()) return;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = {TensorSpec::Of((*values)[i]), std::move((*values)[i])};
  }
}

}  // namespace headrace
