// map(f) | filter(p) becomes a map that also computes p, a filter on that
// verdict and a map that drops it. The predicate then runs wherever the map
// does, in parallel too. It sees each element at the position that it did
// before.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// A function of the components `specs` that returns [begin, end) of them.
absl::StatusOr<FunctionPtr> Select(const ElementSpec& specs, size_t begin,
                                   size_t end) {
  Function::Args args = {.name = "select"};
  for (const TensorSpec& spec : specs) {
    args.parameters.push_back(Node::Parameter({spec}));
  }
  args.results.assign(args.parameters.begin() + begin,
                      args.parameters.begin() + end);
  return Function::Create(std::move(args));
}

absl::StatusOr<Output> Fuse(const NodePtr& node, Rewriter& rewriter) {
  const Node& filter = *node;
  if (!IsOp(filter, ops::kFilter)) return Output();
  const Node& map = *filter.input(0).node;
  if (!map.op().Is(kMaps) || !rewriter.CanAbsorb(map)) return Output();
  const FunctionPtr f = map.attr("f").function();
  const FunctionPtr p = filter.attr("predicate").function();
  if (HasCaptures(map) || HasCaptures(filter)) {
    return rewriter.Decline(filter, "a function has captures");
  }
  if (MayDraw(*f) && MayDraw(*p)) {
    return rewriter.Decline(filter, "both functions draw random numbers");
  }
  if (p->Is(kSideEffect | kBlocking) &&
      (map.op().Is(kAsync) || rewriter.parallelizes_maps())) {
    return rewriter.Decline(filter,
                            "its predicate has side effects or a callback");
  }

  FunctionBuilder builder(*f);
  std::vector<Output> results = builder.Inline(*f, builder.parameters());
  const size_t size = results.size();
  results.push_back(builder.Inline(*p, results)[0]);
  HR_ASSIGN_OR_RETURN(const FunctionPtr both,
                      builder.Finish(std::move(results)));
  HR_ASSIGN_OR_RETURN(FunctionPtr verdict,
                      Select(both->result_specs(), size, size + 1));
  HR_ASSIGN_OR_RETURN(FunctionPtr rest, Select(both->result_specs(), 0, size));

  HR_ASSIGN_OR_RETURN(Output stage, NodeBuilder(map.op().name)
                                        .Like(map)
                                        .DrawLike(MayDraw(*f) ? map : filter)
                                        .Attr("f", both)
                                        .Build());
  HR_ASSIGN_OR_RETURN(stage, NodeBuilder(ops::kFilter)
                                 .Like(filter)
                                 .Set("input_dataset", stage)
                                 .Attr("predicate", std::move(verdict))
                                 .Build());
  // Dropping a component is not worth a thread.
  return NodeBuilder(ops::kMap)
      .Set("input_dataset", stage)
      .Attr("f", std::move(rest))
      .Attr("preserve_cardinality", true)
      .Attr("force_synchronous", true)
      .Build();
}

HR_REGISTER_PASS({.name = "map_and_filter_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace
}  // namespace headrace::grappler
