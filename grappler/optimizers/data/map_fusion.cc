// map(f) | map(g) becomes one map that runs f and then g. Both see an element
// at the same position, so whichever draws random numbers draws the same ones.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// Each fusion copies both bodies, so an unbounded chain would take quadratic
// time. At this size the cost of a call no longer shows.
constexpr size_t kMaxFusedNodes = 256;

bool Flag(const Node& node, std::string_view name) {
  const AttrValue* value = node.attrs().Find(name);
  return value != nullptr && value->b();
}

// Why the two cannot be fused, or nothing.
std::string_view Obstacle(const Node& first, const Node& second,
                          const Rewriter& rewriter) {
  const Function& f = *first.attr("f").function();
  const Function& g = *second.attr("f").function();
  if (&first.op() != &second.op()) return "only one of the maps is parallel";
  if (first.op().Is(kAsync) &&
      (ConstantArgument(first, "num_parallel_calls") != kAutoTune ||
       ConstantArgument(second, "num_parallel_calls") != kAutoTune)) {
    return "a parallelism is set by hand";
  }
  if (HasCaptures(first) || HasCaptures(second))
    return "a function has captures";
  if (f.Is(kBlocking) && g.Is(kBlocking)) {
    return "two callbacks gain nothing, and a report should tell them apart";
  }
  if (first.op().Is(kAsync) && f.Is(kBlocking) != g.Is(kBlocking)) {
    return "a callback may need many threads, and the other function few";
  }
  if (IsUnordered(first) != IsUnordered(second)) {
    return "only one of the maps is deterministic";
  }
  if (Flag(first, "use_unbounded_threadpool") ||
      Flag(second, "use_unbounded_threadpool")) {
    return "a map uses the unbounded thread pool";
  }
  if (MayDraw(f) && MayDraw(g)) return "both functions draw random numbers";
  if (rewriter.parallelizes_maps() && !first.op().Is(kAsync) &&
      f.Is(kSideEffect | kBlocking) != g.Is(kSideEffect | kBlocking)) {
    return "a side effect or a callback would keep the other function from "
           "running in parallel";
  }
  if (f.body().size() + g.body().size() > kMaxFusedNodes) {
    return "the functions are too large to gain";
  }
  if (!g.CheckArguments(f.result_specs()).ok()) {
    return "the signatures do not compose";
  }
  return "";
}

absl::StatusOr<Output> Fuse(const NodePtr& node, Rewriter& rewriter) {
  const Node& second = *node;
  if (!second.op().Is(kMaps)) return Output();
  const Node& first = *second.input(0).node;
  if (!first.op().Is(kMaps) || !rewriter.CanAbsorb(first)) return Output();
  if (const std::string_view why = Obstacle(first, second, rewriter);
      !why.empty()) {
    return rewriter.Decline(second, why);
  }
  const FunctionPtr f = first.attr("f").function();
  FunctionBuilder builder(*f);
  const std::vector<Output> middle = builder.Inline(*f, builder.parameters());
  HR_ASSIGN_OR_RETURN(
      FunctionPtr both,
      builder.Finish(builder.Inline(*second.attr("f").function(), middle)));

  NodeBuilder fused(first.op().name);
  fused.Like(first)
      .Like(second)
      .NameAfter({&first, &second})
      .Set("input_dataset", first.input(0))
      .DrawLike(MayDraw(*f) ? first : second)
      .Attr("f", std::move(both))
      .Attr("preserve_cardinality", Flag(first, "preserve_cardinality") &&
                                        Flag(second, "preserve_cardinality"));
  for (const char* name : {"use_inter_op_parallelism", "force_synchronous"}) {
    if (Flag(first, name)) fused.Attr(name, true);
  }
  if (first.op().Is(kAsync) && first.attr("deterministic") == "true") {
    fused.Attr("deterministic", "true");
  }
  return fused.Build();
}

HR_REGISTER_PASS({.name = "map_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kNeedsAutotune});

}  // namespace
}  // namespace headrace::grappler
