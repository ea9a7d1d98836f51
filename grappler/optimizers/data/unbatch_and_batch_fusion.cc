// unbatch | batch becomes one op, which moves runs of rows and never makes an
// element of a single one. So does a batch of tensor slices, since slicing
// tensors is unbatching a dataset of one element. A second batch, as when
// tokens are cut into sequences, joins the op too.

#include <algorithm>

#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

constexpr std::string_view kFused = "_UnbatchAndBatchDataset";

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

bool IsOfSlices(const Node& fused) {
  const AttrValue* const flag = fused.attrs().Find(kOfSlicesAttr);
  return flag != nullptr && flag->b();
}

absl::StatusOr<Output> FuseSecondBatch(const Node& outer, Rewriter& rewriter) {
  const Node& inner = *outer.input(0).node;
  if (!rewriter.CanAbsorb(inner)) return Output();
  if (HasOwnName(inner) || HasOwnName(outer)) {
    return rewriter.Decline(outer, "a named stage stays apart in reports");
  }
  return NodeBuilder("_UnbatchAndBatchTwiceDataset")
      .Like(outer)
      .Set("input_dataset", inner.input(0))
      .Attr(kOfSlicesAttr, IsOfSlices(inner))
      .SetList("inner_size", Argument(inner, "batch_size"))
      .SetList("inner_drop_remainder", Argument(inner, "drop_remainder"))
      .Build();
}

absl::StatusOr<Output> Fuse(const NodePtr& batch, Rewriter& rewriter) {
  if (!IsOp(*batch, ops::kBatch)) return Output();
  if (IsOp(*batch->input(0).node, kFused))
    return FuseSecondBatch(*batch, rewriter);
  HR_ASSIGN_OR_RETURN(Output source,
                      SourceOfRows(*batch->input(0).node, rewriter));
  if (source.node == nullptr) return Output();
  if (HasOwnName(*batch)) {
    return rewriter.Decline(*batch, "a named stage stays apart in reports");
  }
  return NodeBuilder(kFused)
      .Like(*batch)
      .Set("input_dataset", std::move(source))
      .Attr(kOfSlicesAttr, !IsOp(*batch->input(0).node, "UnbatchDataset"))
      .Build();
}

HR_REGISTER_PASS({.name = "unbatch_and_batch_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
