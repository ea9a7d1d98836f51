// The maps and filters before a batch become one op with it, which calls their
// functions on runs of elements. That pays where a call costs more than the
// arithmetic in it; larger elements gain more from being spread over threads.

#include <algorithm>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"
#include "headrace/grappler/vectorization.h"

namespace headrace::grappler {
namespace {

constexpr int64_t kMinBatchSize = 8;
// For each stage; see Vectorized::cost.
constexpr int64_t kMaxCost = 512;

bool Filters(const Node& node) { return IsOp(node, ops::kFilter); }

FunctionPtr FunctionOf(const Node& stage) {
  return stage.attr(Filters(stage) ? "predicate" : "f").function();
}

// Why a map or filter cannot be vectorized, or nothing.
std::string Obstacle(const Node& stage) {
  if (HasOwnName(stage)) return "a named stage stays apart in reports";
  if (HasCaptures(stage)) return "its function has captures";
  if (stage.op().Is(kAsync)) {
    const int64_t calls =
        ConstantArgument(stage, "num_parallel_calls").value_or(0);
    if (calls != kAutoTune && calls < 1)
      return "its parallelism may be invalid";
  }
  const ElementSpec* element = stage.input(0).spec().element.get();
  if (element == nullptr) return "its elements are not known";
  const absl::StatusOr<Vectorized> vectorized =
      Vectorize(*FunctionOf(stage), *element);
  if (!vectorized.ok()) return std::string(vectorized.status().message());
  if (vectorized->cost > kMaxCost) return "its elements are too large to gain";
  if (Filters(stage) && !vectorized->results[0].shape.is_scalar()) {
    return "its predicate returns no scalar";
  }
  return "";
}

bool IsStage(const Node& node) {
  return Filters(node) || IsOp(node, ops::kMap) ||
         IsOp(node, ops::kParallelMap);
}

absl::StatusOr<Output> Fuse(const Node& batch, Rewriter& rewriter) {
  if (HasOwnName(batch)) {
    return rewriter.Decline(batch, "a named stage stays apart in reports");
  }
  if (ConstantArgument(batch, "batch_size").value_or(kMinBatchSize) <
      kMinBatchSize) {
    return rewriter.Decline(batch, "its batches are too small to gain");
  }
  std::vector<AttrValue> functions;
  std::vector<AttrValue> filters;
  Output input = batch.input(0);
  while (IsStage(*input.node) && rewriter.CanAbsorb(*input.node)) {
    const Node& stage = *input.node;
    if (const std::string obstacle = Obstacle(stage); !obstacle.empty()) {
      rewriter.Decline(stage, obstacle);
      break;
    }
    functions.emplace_back(FunctionOf(stage));
    filters.emplace_back(Filters(stage));
    input = Output(stage.input(0));
  }
  if (functions.empty()) return Output();
  std::ranges::reverse(functions);
  std::ranges::reverse(filters);
  return NodeBuilder("_VectorizedBatchDataset")
      .Like(batch)
      .Set("input_dataset", std::move(input))
      .Attr("functions", std::move(functions))
      .Attr("filters", std::move(filters))
      .Build();
}

absl::Status FuseAll(Rewriter& rewriter) {
  // When an element fails, the rest of its run has been read already.
  const bool may_read_ahead = MayReadAhead(rewriter.graph());
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!IsOp(*node, ops::kBatch) || !IsStage(*node->input(0).node)) {
      return Output();
    }
    if (may_read_ahead) return Fuse(*node, rewriter);
    return rewriter.Decline(*node, "reading ahead could disturb a callback");
  });
}

HR_REGISTER_PASS({.name = "batch_vectorization",
                  .run = FuseAll,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
