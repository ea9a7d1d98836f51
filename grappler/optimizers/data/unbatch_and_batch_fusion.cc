// unbatch | batch becomes one op, which moves runs of rows and never makes an
// element of a single one. So does a batch of tensor slices, since slicing
// tensors is unbatching a dataset of one element.

#include <algorithm>

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// If `rows` is tensor_slice(t), perhaps repeated, the same with tensor(t).
absl::StatusOr<Output> Unsliced(const Node& rows, Rewriter& rewriter) {
  const bool repeated = IsOp(rows, ops::kRepeat);
  const Node& slices = repeated ? *rows.input(0).node : rows;
  if (!IsOp(slices, "TensorSliceDataset") || !rewriter.CanAbsorb(rows) ||
      !rewriter.CanAbsorb(slices)) {
    return Output();
  }
  if (HasOwnName(rows) || HasOwnName(slices)) {
    return rewriter.Decline(rows, "a named stage stays apart in reports");
  }
  // Slicing checks the sizes at once, and a repeat ends at an empty epoch.
  if (!std::ranges::all_of(slices.inputs(), [](const Output& component) {
        return component.shape().dim(0) > 0;
      })) {
    return rewriter.Decline(slices, "it is not known to have rows");
  }
  HR_ASSIGN_OR_RETURN(Output whole,
                      NodeBuilder("TensorDataset").Like(slices).Build());
  if (!repeated) return whole;
  return NodeBuilder(ops::kRepeat)
      .Like(rows)
      .Set("input_dataset", std::move(whole))
      .Build();
}

// The dataset whose elements `rows` takes apart, or an empty Output.
absl::StatusOr<Output> SourceOfRows(const Node& rows, Rewriter& rewriter) {
  if (!IsOp(rows, "UnbatchDataset")) return Unsliced(rows, rewriter);
  if (HasOwnName(rows)) {
    return rewriter.Decline(rows, "a named stage stays apart in reports");
  }
  return rewriter.CanAbsorb(rows) ? rows.input(0) : Output();
}

absl::StatusOr<Output> Fuse(const NodePtr& batch, Rewriter& rewriter) {
  if (!IsOp(*batch, ops::kBatch)) return Output();
  HR_ASSIGN_OR_RETURN(Output source,
                      SourceOfRows(*batch->input(0).node, rewriter));
  if (source.node == nullptr) return Output();
  if (HasOwnName(*batch)) {
    return rewriter.Decline(*batch, "a named stage stays apart in reports");
  }
  return NodeBuilder("_UnbatchAndBatchDataset")
      .Like(*batch)
      .Set("input_dataset", std::move(source))
      .Build();
}

HR_REGISTER_PASS({.name = "unbatch_and_batch_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
