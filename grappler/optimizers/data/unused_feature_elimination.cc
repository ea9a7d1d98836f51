// An Example's features whose values nothing reads are not decoded. The parser
// still checks their presence, type and length, so it fails where it did.

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/op.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

using Outputs = absl::flat_hash_set<Output>;

// Even an input of a node that does not run counts, for the sake of its shape.
Outputs UsedOutputs(const MutableGraphView& graph) {
  Outputs used(graph.results().begin(), graph.results().end());
  for (const NodePtr& node : graph.nodes()) {
    used.insert(node->inputs().begin(), node->inputs().end());
  }
  return used;
}

// Several features may have one key, which is unused only if they all are.
std::vector<AttrValue> UnusedKeys(const NodePtr& parser, const Outputs& used) {
  struct Kind {
    std::string_view keys;
    std::vector<std::string_view> outputs;
  };
  std::vector<std::string_view> all;
  absl::flat_hash_set<std::string_view> taken;
  for (const Kind& kind :
       {Kind{"sparse_keys", {"sparse_indices", "sparse_values"}},
        Kind{"dense_keys", {"dense_values"}},
        Kind{"ragged_keys", {"ragged_values"}}}) {
    const Tensor* keys = Argument(*parser, kind.keys)[0].constant();
    if (keys == nullptr) return {};
    for (int i = 0; i < keys->size(); ++i) {
      all.push_back(keys->flat<String>()[i]);
      for (const std::string_view output : kind.outputs) {
        const int index = parser->output_range(output).begin + i;
        if (used.contains(Output{parser, index})) taken.insert(all.back());
      }
    }
  }
  std::vector<AttrValue> unused;
  for (const std::string_view key : all) {
    if (taken.insert(key).second) unused.emplace_back(std::string(key));
  }
  return unused;
}

absl::Status Eliminate(Rewriter& rewriter) {
  const MutableGraphView& graph = rewriter.graph();
  Outputs used;
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!IsOp(*node, ops::kParseExample)) return Output();
    if (used.empty()) used = UsedOutputs(graph);
    std::vector<AttrValue> unused =
        UnusedKeys(graph.visited_original().shared_from_this(), used);
    if (unused.empty()) return Output();
    Node::Args args = node->ToArgs();
    HR_ASSIGN_OR_RETURN(args.op, LookUpOp(ops::kParseUsedFeatures));
    args.attrs.Set("unused_keys", std::move(unused));
    HR_ASSIGN_OR_RETURN(NodePtr parser, Node::Create(std::move(args)));
    return Output{std::move(parser)};
  });
}

HR_REGISTER_PASS({.name = "unused_feature_elimination",
                  .run = Eliminate,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace
}  // namespace headrace::grappler
