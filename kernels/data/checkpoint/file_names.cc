#include "headrace/kernels/data/checkpoint/file_names.h"

#include <algorithm>
#include <deque>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/checkpoint/source.h"

namespace headrace {
namespace {

using grappler::IsOp;

class NameFinder {
 public:
  std::vector<FileNames> Find(const Output& graph) {
    Search(SortedNodes({graph.node}), nullptr);
    while (!pending_.empty()) {
      const Lead lead = pending_.front();
      pending_.pop_front();
      if (!seen_.emplace(lead.value, lead.component).second) continue;
      lead.component < 0 ? FollowValue(lead) : FollowComponent(lead);
    }
    return std::move(found_);
  }

 private:
  // A function, and the node that calls it.
  struct Scope {
    const Node* caller;
    const Function* function;
    const Scope* outer;
  };
  // Strings that become paths: a tensor, or a component of a dataset.
  struct Lead {
    Output value;
    int component;
    const Scope* scope;
    FileNames::Kind kind;
  };

  void Search(absl::Span<const NodePtr> nodes, const Scope* scope) {
    for (const NodePtr& node : nodes) {
      if (node->op().Is(kExternal | kCaches)) AddPathOf(*node, scope);
      if (!node->Is(kExternal)) continue;
      for (const FunctionPtr& function : FunctionsIn(node->attrs())) {
        if (!searched_.insert(function.get()).second) continue;
        Search(function->body(),
               &scopes_.emplace_back(Scope{node.get(), function.get(), scope}));
      }
    }
  }

  void AddPathOf(const Node& node, const Scope* scope) {
    const auto path =
        std::ranges::find(node.inputs(), DataType::kString, &Output::dtype);
    if (path == node.inputs().end()) return;
    pending_.push_back({*path, -1, scope,
                        node.op().Is(kReader) || IsOp(node, "ReadFile")
                            ? FileNames::kFiles
                        : IsOp(node, "MatchingFiles") ? FileNames::kPatterns
                                                      : FileNames::kPieces});
  }

  void FollowValue(Lead lead) {
    const Node& node = *lead.value.node;
    if (lead.value.dtype() != DataType::kString) return;
    if (node.is_constant()) return found_.push_back({&node, lead.kind});
    if (node.is_parameter()) return FollowParameter(std::move(lead));
    // What is read from a file is no name in the graph.
    if (node.op().Is(kExternal)) return;
    if (!node.op().Is(kKeepsElements)) lead.kind = FileNames::kPieces;
    for (const Output& input : node.inputs()) {
      pending_.push_back({input, -1, lead.scope, lead.kind});
    }
  }

  void FollowParameter(const Lead& lead) {
    if (lead.scope == nullptr) return;
    const auto& [caller, function, outer] = *lead.scope;
    const auto parameters = function->parameters();
    const auto index = static_cast<int>(
        std::ranges::find(parameters, lead.value) - parameters.begin());
    if (!caller->op().Is(kMaps | kInterleaves) ||
        index == std::ssize(parameters)) {
      return;
    }
    const auto captures = grappler::Argument(*caller, "other_arguments");
    const auto components =
        static_cast<int>(parameters.size() - captures.size());
    pending_.push_back(
        index < components
            ? Lead{caller->input(0), index, outer, lead.kind}
            : Lead{captures[index - components], -1, outer, lead.kind});
  }

  void FollowComponent(const Lead& lead) {
    const Node& stage = *lead.value.node;
    const OpDef& op = stage.op();
    int index = lead.component;
    if (IsOp(stage, "TensorSliceDataset") || IsOp(stage, "TensorDataset")) {
      if (index >= std::ssize(stage.inputs())) return;
      return pending_.push_back(
          {stage.input(index), -1, lead.scope, lead.kind});
    }
    if (op.Is(kMaps | kInterleaves)) {
      const Function& f = *stage.attr("f").function();
      const Scope* inner = &scopes_.emplace_back(Scope{&stage, &f, lead.scope});
      return pending_.push_back(
          op.Is(kMaps) ? Lead{f.results()[index], -1, inner, lead.kind}
                       : Lead{f.results()[0], index, inner, lead.kind});
    }
    if (!op.Is(kRearranges | kPassThrough | kBatches | kReadsToEnd) ||
        (stage.function_depth() > 0 && !op.Is(kRearranges))) {
      return;
    }
    for (const Output& input : grappler::InputDatasets(stage)) {
      if (input.spec().element == nullptr) return;
      const auto width = static_cast<int>(input.spec().element->size());
      if (0 <= index && index < width) {
        pending_.push_back({input, index, lead.scope, lead.kind});
      }
      if (op.Is(kZips)) index -= width;
    }
  }

  std::deque<Scope> scopes_;
  std::deque<Lead> pending_;
  absl::flat_hash_set<std::pair<Output, int>> seen_;
  absl::flat_hash_set<const Function*> searched_;
  std::vector<FileNames> found_;
};

}  // namespace

std::string_view FileNames::Root() const {
  const absl::Span<const String> all = names().flat<String>();
  if (all.empty()) return "";
  std::string_view root = all[0].view();
  if (kind == kPieces && all.size() == 1) {
    const bool is_place =
        root.find('/') != root.npos && root.find_first_of("*?[") == root.npos;
    if (is_place) return root;
  }
  for (const String& name : all) {
    root = root.substr(
        0, std::ranges::mismatch(root, name.view()).in1 - root.begin());
  }
  return FolderOf(root, /*is_pattern=*/kind != kFiles);
}

std::vector<FileNames> FindFileNames(const Output& graph) {
  return NameFinder().Find(graph);
}

}  // namespace headrace
