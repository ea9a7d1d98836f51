#include "headrace/grappler/optimizers/data/vectorizable_stages.h"

#include <algorithm>
#include <optional>

#include "headrace/framework/dataset_graph.h"

namespace headrace::grappler {
namespace {

// A stage may have this many entries in all, or this many in the mean tensor.
constexpr int64_t kMaxEntries = 512;
constexpr int64_t kMaxMeanEntries = 160;
// Fewer numbers than this are computed faster than they are handed over.
constexpr int64_t kMinParallelEntries = 32;
// Composing copies both functions; see map_fusion.cc.
constexpr size_t kMaxFusedNodes = 256;

bool Filters(const Node& node) { return IsOp(node, ops::kFilter); }

FunctionPtr FunctionOf(const Node& stage) {
  return stage.attr(Filters(stage) ? "predicate" : "f").function();
}

bool Flag(const Node& node, std::string_view name) {
  const AttrValue* value = node.attrs().Find(name);
  return value != nullptr && value->b();
}

bool TakesFixedShapes(const Node& stage) {
  return std::ranges::all_of(*stage.input(0).spec().element,
                             &TensorShape::is_fully_defined,
                             &TensorSpec::shape);
}

// The cost of a map or filter, or why it cannot be vectorized.
absl::StatusOr<RowCost> Assess(const Node& stage) {
  if (HasCaptures(stage)) return Unimplemented("its function has captures");
  if (stage.op().Is(kAsync)) {
    const int64_t calls =
        ConstantArgument(stage, "num_parallel_calls").value_or(0);
    if (calls != kAutoTune && calls < 1) {
      return Unimplemented("its parallelism may be invalid");
    }
  }
  if (stage.Is(kRandom) && stage.attrs().Find(kNumberingAttr) != nullptr) {
    return Unimplemented("it draws for a shard");
  }
  const ElementSpec* element = stage.input(0).spec().element.get();
  if (element == nullptr) return Unimplemented("its elements are not known");
  HR_ASSIGN_OR_RETURN(const Vectorized vectorized,
                      Vectorize(*FunctionOf(stage), *element));
  const RowCost& cost = vectorized.cost;
  if (!cost.has_costly_calls &&
      cost.entries > std::max(kMaxEntries, kMaxMeanEntries * cost.values)) {
    return Unimplemented("its elements are too large to gain");
  }
  if (!cost.has_costly_calls && cost.looped > cost.batched) {
    return Unimplemented("most of its ops have no batching rule");
  }
  if (Filters(stage) && !vectorized.results[0].shape.is_scalar()) {
    return Unimplemented("its predicate returns no scalar");
  }
  return cost;
}

// Threads are used if the stages have them or would get them, and gain.
int64_t Parallelism(absl::Span<const VectorizableStage> stages,
                    const Rewriter& rewriter) {
  int64_t given = 0;
  bool tuned = false;
  bool costly = false;
  for (const auto& [node, cost] : stages) {
    if (Flag(*node, "force_synchronous")) return 0;
    const std::optional<int64_t> calls =
        ConstantArgument(*node, "num_parallel_calls");
    given = std::max(given, calls.value_or(0));
    tuned |= calls ? *calls == kAutoTune
                   : !Filters(*node) && rewriter.parallelizes_maps();
    costly |= cost.has_strings || cost.looped > 0 ||
              cost.entries >= kMinParallelEntries;
  }
  return !costly ? 0 : tuned ? kAutoTune : given;
}

absl::StatusOr<FunctionPtr> Compose(const Function& f, const Function& g) {
  FunctionBuilder builder(f);
  const std::vector<Output> middle = builder.Inline(f, builder.parameters());
  return builder.Finish(builder.Inline(g, middle));
}

}  // namespace

bool IsMapOrFilter(const Node& node) {
  return Filters(node) || IsOp(node, ops::kMap) ||
         IsOp(node, ops::kParallelMap);
}

std::vector<VectorizableStage> VectorizableStages(const Node& last,
                                                  Rewriter& rewriter) {
  std::vector<VectorizableStage> stages;
  bool draws = false;
  for (const Node* node = &last;
       IsMapOrFilter(*node) && (node == &last || rewriter.CanAbsorb(*node));
       node = node->input(0).node.get()) {
    // The op has one set of keys, and knows only its own input's positions.
    if (draws && (Filters(*node) || node->Is(kRandom))) {
      rewriter.Decline(*node, "a later stage would draw other numbers");
      break;
    }
    const absl::StatusOr<RowCost> cost = Assess(*node);
    if (!cost.ok()) {
      rewriter.Decline(*node, cost.status().message());
      break;
    }
    draws |= node->Is(kRandom);
    stages.push_back({node, *cost});
  }
  while (!stages.empty() && !TakesFixedShapes(*stages.back().node)) {
    rewriter.Decline(*stages.back().node, "its elements vary in shape");
    stages.pop_back();
  }
  std::ranges::reverse(stages);
  return stages;
}

absl::StatusOr<Output> FuseStages(absl::Span<const VectorizableStage> stages,
                                  const Rewriter& rewriter, const Output& input,
                                  int64_t batch_size) {
  NodeBuilder fused(ops::kVectorizedMap);
  std::vector<const Node*> written;
  std::vector<AttrValue> functions;
  std::vector<AttrValue> filters;
  for (const auto& [node, cost] : stages) {
    written.push_back(node);
    if (node->Is(kRandom)) fused.DrawLike(*node);
    const FunctionPtr function = FunctionOf(*node);
    // In one function, later passes see which of a map's results are used.
    if (!Filters(*node) && !filters.empty() && !filters.back().b() &&
        functions.back().function()->body().size() + function->body().size() <=
            kMaxFusedNodes) {
      HR_ASSIGN_OR_RETURN(functions.back(),
                          Compose(*functions.back().function(), *function));
    } else {
      functions.emplace_back(function);
      filters.emplace_back(Filters(*node));
    }
  }
  return fused.Set("input_dataset", input)
      .NameAfter(written)
      .Attr("batch_size", batch_size)
      .Attr("functions", std::move(functions))
      .Attr("filters", std::move(filters))
      .Attr("parallelism", Parallelism(stages, rewriter))
      .Build();
}

absl::flat_hash_set<const Node*> NodesThatWait(const MutableGraphView& graph) {
  absl::flat_hash_set<const Node*> waiting;
  for (const NodePtr& node : graph.nodes()) {
    if (node->Is(kBlocking | kSideEffect) ||
        std::ranges::any_of(node->inputs(), [&](const Output& input) {
          return waiting.contains(input.node.get());
        })) {
      waiting.insert(node.get());
    }
  }
  return waiting;
}

}  // namespace headrace::grappler
