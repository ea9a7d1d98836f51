// A JPEG that is decoded only to be measured and cropped is decoded only where
// the crop needs it. The pixels are the same, but damage within the compressed
// data below the crop may go unseen.

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool IsDecoder(const Node& node) {
  return IsOp(node, "DecodeJpeg") || IsOp(node, "_DecodeJpeg");
}

// The decoder whose image `value` is, unchanged, or null.
const Node* DecoderOf(const Output& value) {
  const Node* node = value.node.get();
  while (IsOp(*node, ops::kIdentity)) node = node->input(0).node.get();
  return IsDecoder(*node) ? node : nullptr;
}

// Whether the image that `node` yields goes to one slice, and otherwise to
// nothing but shapes.
bool IsOnlyCropped(const Node& decoder, const MutableGraphView& graph,
                   const absl::flat_hash_set<const Node*>& live) {
  int slices = 0;
  for (std::vector<const Node*> pending = {&decoder}; !pending.empty();) {
    const Node& image = *pending.back();
    pending.pop_back();
    const absl::Span<const Node* const> consumers = graph.Consumers(image);
    if (graph.NumUses(image) != consumers.size()) return false;
    for (const Node* consumer : consumers) {
      if (!live.contains(consumer) || IsOp(*consumer, "Shape")) continue;
      if (IsOp(*consumer, ops::kIdentity)) {
        pending.push_back(consumer);
      } else if (!IsOp(*consumer, "Slice") || ++slices > 1) {
        return false;
      }
    }
  }
  return slices == 1;
}

absl::Status FuseAll(Rewriter& rewriter) {
  const MutableGraphView& graph = rewriter.graph();
  absl::flat_hash_set<const Node*> cropped;
  absl::flat_hash_set<const Node*> live;
  bool has_side_effects = false;
  for (const NodePtr& node : graph.nodes()) {
    has_side_effects |= node->Is(kSideEffect);
    if (!IsDecoder(*node)) continue;
    if (live.empty()) live = LiveNodes(graph.results(), graph.effects());
    if (IsOnlyCropped(*node, graph, live)) {
      cropped.insert(node.get());
    } else {
      rewriter.Decline(*node, "the whole image is used");
    }
  }
  // The decoder fails later than before, so nothing in between may be noticed.
  if (cropped.empty() || has_side_effects) return absl::OkStatus();
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const bool is_slice = IsOp(*node, "Slice");
    if ((!is_slice && !IsOp(*node, "Shape")) ||
        !cropped.contains(DecoderOf(graph.visited_original().input(0)))) {
      return Output();
    }
    return NodeBuilder(is_slice ? "_DecodeJpegSlice" : "_DecodeJpegShape")
        .Like(*node)
        .Like(*DecoderOf(node->input(0)))
        .Build();
  });
}

HR_REGISTER_PASS({.name = "decode_and_crop_fusion",
                  .run = FuseAll,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace
}  // namespace headrace::grappler
