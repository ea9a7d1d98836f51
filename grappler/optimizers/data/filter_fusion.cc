// filter(p) | filter(q) becomes one filter, which calls q only where p holds.

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/limits.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// Each fusion copies the first predicate; see map_fusion.cc.
constexpr size_t kMaxFusedNodes = 256;

absl::StatusOr<FunctionPtr> Conjunction(const Function& p,
                                        const FunctionPtr& q) {
  FunctionBuilder builder(p);
  const std::vector<Output>& element = builder.parameters();
  const Output first = builder.Inline(p, element)[0];
  HR_ASSIGN_OR_RETURN(
      FunctionPtr no,
      FunctionBuilder(*q).Finish({Node::Constant(Tensor::Scalar(false))}));
  HR_ASSIGN_OR_RETURN(const Output both,
                      NodeBuilder(q->Is(kSideEffect) ? "If" : "StatelessIf")
                          .Set("cond", first)
                          .SetList("input", element)
                          .Attr("then_branch", q)
                          .Attr("else_branch", std::move(no))
                          .Attr("Tout", std::vector<AttrValue>{DataType::kBool})
                          .Build());
  return builder.Finish({both});
}

int64_t FusedIn(const Node& filter) {
  const AttrValue* const count = filter.attrs().Find(kFusedFiltersAttr);
  return count == nullptr ? 0 : count->i();
}

absl::StatusOr<Output> Fuse(const NodePtr& node, Rewriter& rewriter) {
  const Node& second = *node;
  if (!IsOp(second, ops::kFilter)) return Output();
  const Node& first = *second.input(0).node;
  if (!IsOp(first, ops::kFilter) || !rewriter.CanAbsorb(first)) return Output();
  const FunctionPtr p = first.attr("predicate").function();
  const FunctionPtr q = second.attr("predicate").function();
  if (HasCaptures(first) || HasCaptures(second)) {
    return rewriter.Decline(second, "a predicate has captures");
  }
  if (MayDraw(*q)) {
    return rewriter.Decline(second,
                            "its draws depend on what the first lets by");
  }
  // A condition may have any shape, and would hide a predicate's wrong one.
  if (!p->results()[0].shape().is_scalar()) {
    return rewriter.Decline(second, "the first may not return a scalar");
  }
  if (p->body().size() > kMaxFusedNodes ||
      Exceeds(Limit::kFunctionDepth, q->depth() + 1)) {
    return rewriter.Decline(second, "the predicates are too large to gain");
  }
  HR_ASSIGN_OR_RETURN(FunctionPtr both, Conjunction(*p, q));
  return NodeBuilder(ops::kFilter)
      .Like(second)
      .Like(first)
      .NameAfter({&first, &second})
      .DrawLike(first)
      .Attr("predicate", std::move(both))
      .Attr(kFusedFiltersAttr, FusedIn(first) + FusedIn(second) + 1)
      .Build();
}

HR_REGISTER_PASS({.name = "filter_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
