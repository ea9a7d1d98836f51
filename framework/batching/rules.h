// Batching rules: how to compute, for a run of elements at once, what an op
// computes for one. An op registers its rule with `.Batching(Rule)`.
//
//   RunOutputs Rule(const Node& node, RunInputs in, RunBuilder& builder);
//
// `node` works on one element, and `in` has its inputs for a run, of which not
// all are uniform. The rule returns the outputs likewise: stacked if their
// shape in `node` is fixed, and otherwise ragged. Each element must get the
// bits that `node` gives it, and the run must fail if `node` fails on any.
//
// A rule that does not apply returns nothing, or declines through the builder.
// The op then runs once for each element.

#ifndef HEADRACE_FRAMEWORK_BATCHING_RULES_H_
#define HEADRACE_FRAMEWORK_BATCHING_RULES_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/batching/run_builder.h"
#include "headrace/framework/node.h"

namespace headrace::batching {

using RunInputs = absl::Span<const RunValue>;
using RunOutputs = std::vector<RunValue>;

// The parts of rules.

std::vector<Output> ValuesOf(RunInputs in);
// The outputs of `run`, which are ragged if there are `splits`.
RunOutputs OutputsOfRun(const NodePtr& run, const Output& splits = {});
bool OnlyOneVaries(RunInputs in, size_t index);
// Whether input `index` is stacked, and all others are constants.
bool HasConstantArguments(const Node& node, RunInputs in, size_t index = 0);
// An axis of an element, as one of the run; and a constant of such axes.
inline int64_t Shifted(int64_t axis) { return axis < 0 ? axis : axis + 1; }
Output ShiftedAxes(const Output& input, RunBuilder& builder);
// A constant with an entry for each dimension, with one more for the run's.
Output Prepend(int64_t entry, const Output& input, RunBuilder& builder);
// What an op gives as the row splits of a single row: 0 and its length.
RunValue OwnSplits(const TensorSpec& spec, const Output& splits,
                   RunBuilder& builder);

// Rules that many ops share.

// That of every op with the trait kElementwise.
RunOutputs Elementwise(const Node& node, RunInputs in, RunBuilder& builder);

// For an op that only gives its first input a shape.
RunOutputs Relabel(const Node& node, RunInputs in, RunBuilder& builder);

// For an op whose inputs are all data, with perhaps an attribute `axis`.
RunOutputs AllStacked(const Node& node, RunInputs in, RunBuilder& builder);

// For an op that treats each entry of one input alike.
template <int kInput>
RunOutputs EachEntry(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!OnlyOneVaries(in, kInput)) return {};
  return OutputsOfRun(builder.KeepLike(node, ValuesOf(in)), in[kInput].splits);
}

// For an op that works on input kData along the axes in input kAxes.
template <int kData, int kAxes>
RunOutputs AlongAxes(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in, kData)) return {};
  std::vector<Output> inputs = ValuesOf(in);
  inputs[kAxes] = ShiftedAxes(node.input(kAxes), builder);
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

// For an op whose second input has an entry for each dimension, and which
// leaves a dimension as it is if that entry is kNeutral.
template <int kNeutral>
RunOutputs PerDimension(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  std::vector<Output> inputs = ValuesOf(in);
  inputs[1] = Prepend(kNeutral, node.input(1), builder);
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

// For an op that makes a row of each string.
template <int kValues, int kSplits>
RunOutputs RowOfString(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!node.input(0).shape().is_scalar() || !OnlyOneVaries(in, 0)) {
    return {};
  }
  const NodePtr run = builder.KeepLike(node, ValuesOf(in));
  const Output splits = builder.Cast({run, kSplits}, DataType::kInt64);
  RunOutputs outputs(2);
  outputs[kValues] = RunValue::Ragged({run, kValues}, splits);
  outputs[kSplits] = OwnSplits(node.output(kSplits).spec, splits, builder);
  return outputs;
}

}  // namespace headrace::batching

#endif  // HEADRACE_FRAMEWORK_BATCHING_RULES_H_
