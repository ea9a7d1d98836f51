// A JPEG that is decoded only to be made smaller is decoded at a half, a
// quarter or an eighth of its size, where that is still no smaller than the
// result. Shapes stay as they were, but pixels change, so this is off by
// default.

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool IsAnyOp(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op().name) > 0;
}

bool TakesWindow(const Node& node) {
  return IsAnyOp(node, {"DecodeAndCropJpeg", "_DecodeAndCropJpeg"});
}

bool IsDecoder(const Node& node) {
  return TakesWindow(node) ||
         IsAnyOp(node, {"DecodeJpeg", "_DecodeJpeg", "_DecodeJpegSlice"});
}

// Not the nearest neighbour, which is chosen for pixels that must not be mixed.
bool IsResize(const Node& node) {
  return IsAnyOp(node, {"ResizeBilinear", "ResizeBicubic", "ResizeArea",
                        "ScaleAndTranslate"});
}

// Whether the node makes its first input a batch, or converts or scales it.
// Each may as well come after the averaging of pixels as before.
bool PassesImageOn(const Node& node) {
  if (IsOp(node, "ExpandDims")) {
    const Tensor* axis = node.input(1).constant();
    return node.input(0).shape().rank() == 3 && axis != nullptr &&
           IndexAt(*axis, 0) == 0;
  }
  const bool scales = IsAnyOp(node, {"Mul", "RealDiv"}) &&
                      node.input(1).constant() != nullptr &&
                      node.input(1).shape().is_scalar();
  return IsOp(node, ops::kIdentity) ||
         ((scales || IsOp(node, "Cast")) &&
          IsIn(node.output(0).spec.dtype, kFloatTypes));
}

// The node whose result `value` is, or was before it was passed on.
const Node& SourceOf(const Output& value) {
  const Node* node = value.node.get();
  while (PassesImageOn(*node)) node = node->input(0).node.get();
  return *node;
}

// Whether the image goes to one resize, and otherwise to nothing but shapes.
bool IsOnlyResized(const Node& decoder, const MutableGraphView& graph,
                   const absl::flat_hash_set<const Node*>& live) {
  int resizes = 0;
  for (std::vector<const Node*> pending = {&decoder}; !pending.empty();) {
    const Node& image = *pending.back();
    pending.pop_back();
    const absl::Span<const Node* const> consumers = graph.Consumers(image);
    if (graph.NumUses(image) != consumers.size()) return false;
    for (const Node* consumer : consumers) {
      if (!live.contains(consumer) || IsOp(*consumer, "Shape")) continue;
      if (PassesImageOn(*consumer)) {
        pending.push_back(consumer);
      } else if (!IsResize(*consumer) || ++resizes > 1) {
        return false;
      }
    }
  }
  return resizes == 1;
}

Output Ints(const std::vector<int32_t>& values) {
  return Node::Constant(Tensor::Vector<int32_t>(values));
}

absl::StatusOr<Output> Apply(std::string_view op, std::vector<Output> inputs) {
  HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(op, std::move(inputs)));
  return Output{std::move(node)};
}

absl::StatusOr<Output> Join(Output first, Output second) {
  return Apply("ConcatV2", {std::move(first), std::move(second),
                            Node::Constant(Tensor::Scalar(int32_t{0}))});
}

// Starts an op that takes the part that `decoder` does, as a slice.
absl::StatusOr<NodeBuilder> OnSlice(std::string_view op, const Node& decoder) {
  NodeBuilder builder(op);
  builder.Set("begin", Ints({0, 0, 0})).Set("size", Ints({-1, -1, -1}));
  builder.Like(decoder);
  if (!TakesWindow(decoder)) return builder;
  const Output& window = decoder.input(1);
  HR_ASSIGN_OR_RETURN(Output corner,
                      Apply("Slice", {window, Ints({0}), Ints({2})}));
  HR_ASSIGN_OR_RETURN(Output sides,
                      Apply("Slice", {window, Ints({2}), Ints({-1})}));
  // In a slice, a side of -1 would be no error.
  HR_ASSIGN_OR_RETURN(sides, Apply("Maximum", {sides, Ints({0})}));
  HR_ASSIGN_OR_RETURN(Output begin, Join(corner, Ints({0})));
  HR_ASSIGN_OR_RETURN(Output size, Join(sides, Ints({-1})));
  builder.Set("begin", begin).Set("size", size);
  return builder;
}

absl::StatusOr<Output> FullShape(const Node& shape) {
  HR_ASSIGN_OR_RETURN(NodeBuilder builder, OnSlice("_DecodeJpegSliceShape",
                                                   SourceOf(shape.input(0))));
  HR_ASSIGN_OR_RETURN(Output sizes, builder.Like(shape).Build());
  if (shape.input(0).shape().rank() == 3) return sizes;
  const Tensor one = sizes.dtype() == DataType::kInt32
                         ? Tensor::Vector<int32_t>({1})
                         : Tensor::Vector<int64_t>({1});
  return Join(Node::Constant(one), sizes);
}

NodeBuilder WithImage(const Node& node, const Output& image) {
  NodeBuilder builder(node.op().name);
  builder.Like(node).Set(node.op().inputs[0].name, image);
  return builder;
}

absl::StatusOr<Output> ResizeReduced(const Node& resize) {
  std::vector<const Node*> path = {resize.input(0).node.get()};
  while (!IsDecoder(*path.back())) {
    path.push_back(path.back()->input(0).node.get());
  }
  HR_ASSIGN_OR_RETURN(NodeBuilder decoder,
                      OnSlice("_DecodeReducedJpegSlice", *path.back()));
  HR_ASSIGN_OR_RETURN(Output image,
                      decoder.Set("least", resize.input(1)).Build());
  const Output shrinkage = {image.node, 1};
  for (auto node = path.rbegin() + 1; node != path.rend(); ++node) {
    HR_ASSIGN_OR_RETURN(image, WithImage(**node, image).Build());
  }
  NodeBuilder result = WithImage(resize, image);
  if (IsOp(resize, "ScaleAndTranslate")) {
    HR_ASSIGN_OR_RETURN(Output scale,
                        Apply("Mul", {resize.input(2), shrinkage}));
    result.Set("scale", scale);
  }
  return result.Build();
}

absl::Status ReduceAll(Rewriter& rewriter) {
  const MutableGraphView& graph = rewriter.graph();
  absl::flat_hash_set<const Node*> resized;
  absl::flat_hash_set<const Node*> live;
  for (const NodePtr& node : graph.nodes()) {
    if (!IsDecoder(*node)) continue;
    if (live.empty()) live = LiveNodes(graph.results(), graph.effects());
    if (!live.contains(node.get())) continue;
    if (IsOnlyResized(*node, graph, live)) {
      resized.insert(node.get());
    } else {
      rewriter.Decline(*node, "the image does not go straight to one resize");
    }
  }
  if (resized.empty()) return absl::OkStatus();
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const bool is_shape = IsOp(*node, "Shape");
    if ((!is_shape && !IsResize(*node)) ||
        !resized.contains(&SourceOf(graph.visited_original().input(0)))) {
      return Output();
    }
    return is_shape ? FullShape(*node) : ResizeReduced(*node);
  });
}

HR_REGISTER_PASS({.name = "reduced_jpeg_decoding", .run = ReduceAll});

}  // namespace
}  // namespace headrace::grappler
