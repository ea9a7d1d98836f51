// window(n) | flat_map(fn(w) { w | batch(n) }) becomes a sliding window, which
// makes no dataset for each window and yields overlapping slices of the rows it
// has read. So does the form that zips such a batch of each component. A batch
// as large as the window holds all of it, so there is at most one for each.

#include <optional>
#include <vector>

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

std::optional<bool> DropsRemainder(const Node& node) {
  const Tensor* drop = Argument(node, "drop_remainder")[0].constant();
  if (drop == nullptr || drop->rank() != 0) return std::nullopt;
  return drop->scalar<bool>();
}

// The inputs of a zip, or else the dataset itself.
std::vector<Output> Unzipped(const Output& dataset) {
  if (!IsOp(*dataset.node, "ZipDataset")) return {dataset};
  return InputDatasets(*dataset.node);
}

// If `function` makes nothing but one batch of `size` from each of its windows,
// in their order, whether it drops short ones.
std::optional<bool> MatchBatches(const Function& function, int64_t size) {
  if (function.results().size() != 1 || !function.effects().empty()) {
    return std::nullopt;
  }
  std::optional<bool> drops;
  std::vector<Output> windows;
  for (const Output& part : Unzipped(function.results()[0])) {
    const Node& batch = *part.node;
    if (!IsOp(batch, ops::kBatch) ||
        ConstantArgument(batch, "batch_size") != size ||
        !DropsRemainder(batch) || (drops && drops != DropsRemainder(batch))) {
      return std::nullopt;
    }
    drops = DropsRemainder(batch);
    const std::vector<Output> inputs = Unzipped(batch.input(0));
    windows.insert(windows.end(), inputs.begin(), inputs.end());
  }
  if (function.parameters() != windows) return std::nullopt;
  return drops;
}

absl::StatusOr<Output> Fuse(const NodePtr& flat_map, Rewriter& rewriter) {
  if (!IsOp(*flat_map, ops::kFlatMap)) return Output();
  const Node& window = *flat_map->input(0).node;
  if (!IsOp(window, "WindowDataset") || !rewriter.CanAbsorb(window)) {
    return Output();
  }
  const std::optional<int64_t> size = ConstantArgument(window, "size");
  const std::optional<bool> window_drops = DropsRemainder(window);
  if (!size || !window_drops || HasCaptures(*flat_map)) {
    return rewriter.Decline(window, "an argument is no constant");
  }
  const std::optional<bool> batch_drops =
      MatchBatches(*flat_map->attr("f").function(), *size);
  if (!batch_drops) {
    return rewriter.Decline(window, "it is not just made into one batch");
  }
  return NodeBuilder("SlidingWindowDataset")
      .Like(*flat_map)
      .NameAfter({&window, flat_map.get()})
      .Set("input_dataset", window.input(0))
      .SetList("window_size", Argument(window, "size"))
      .SetList("window_shift", Argument(window, "shift"))
      .SetList("window_stride", Argument(window, "stride"))
      .Attr("drop_remainder", *window_drops || *batch_drops)
      .Attr("check_remainder", !*window_drops && *batch_drops)
      .Build();
}

HR_REGISTER_PASS({.name = "window_and_batch_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
