// Marks the end of each longest run of stages that yields the same in every
// pass and decodes or resamples something. The op that it puts there decides
// from the first pass whether to keep the results, and changes nothing else.

#include <algorithm>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

constexpr int64_t kDefaultMaxBytes = 256 << 20;

// What is known of a stage together with all before it.
struct Prefix {
  bool is_fixed = false;
  bool is_costly = false;
  // These two are about the stages after it.
  bool goes_on = false;  // Whether it is a part of a longer one.
  bool is_cached = false;
};

// Whether an op of a stage, or of its functions, may yield something else in
// another pass or lane, though its inputs and files are the same.
bool MayVary(const Node& node) {
  if (node.is_constant()) {
    // Nothing is known of a dataset that is a value, or of a mapped file.
    const Tensor& value = *node.output(0).constant;
    return value.dtype() == DataType::kVariant ||
           (value.buffer() != nullptr && value.buffer()->is_borrowed());
  }
  const OpDef& op = node.op();
  if (op.Is(kRandom | kSideEffect | kBlocking)) return true;
  if (!op.Is(kDataset)) return false;
  if (op.Is(kCaches | kRepeats | kMixes) || IsUnordered(node)) return true;
  if (op.Is(kExternal)) return !op.Is(kReader);
  return !InputDatasets(node).empty() &&
         !op.Is(kSeparable | kByPosition | kZips | kBatches);
}

bool HasPlainElements(const Node& stage) {
  const std::shared_ptr<const ElementSpec>& element =
      stage.output(0).spec.element;
  return element != nullptr &&
         std::ranges::none_of(*element, [](const TensorSpec& spec) {
           return IsIn(spec.dtype, kHandleTypes);
         });
}

// Why the results of `stage` are better not kept, or nothing.
std::string_view Obstacle(const Node& stage, const MutableGraphView& graph) {
  if (!HasPlainElements(stage))
    return "the size of its elements cannot be told";
  const auto maps = [](const Node* node) { return node->op().Is(kMaps); };
  if (std::ranges::any_of(graph.Consumers(stage), maps) &&
      !std::ranges::all_of(*stage.output(0).spec.element,
                           &TensorShape::is_fully_defined,
                           &TensorSpec::shape)) {
    return "its elements vary in size, and the map after it may need only a "
           "part of each";
  }
  return "";
}

absl::flat_hash_map<const Node*, Prefix> FindPrefixes(
    const MutableGraphView& graph) {
  absl::flat_hash_map<const Node*, Prefix> prefixes;
  const absl::Span<const NodePtr> nodes = graph.nodes();
  const absl::flat_hash_set<const Node*> indexed = NodesReadByIndex(nodes);
  for (const NodePtr& node : nodes) {
    Prefix own = {.is_fixed = !indexed.contains(node.get()) &&
                              !AnyNodeWithin(*node, MayVary)};
    own.is_costly = own.is_fixed && AnyNodeWithin(*node, [](const Node& each) {
                      return each.op().Is(kWorthCaching);
                    });
    for (const Output& input : node->inputs()) {
      own.is_fixed &= prefixes.at(input.node.get()).is_fixed;
      own.is_costly |= prefixes.at(input.node.get()).is_costly;
    }
    prefixes[node.get()] = own;
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    Prefix& own = prefixes.at(node->get());
    const absl::Span<const Node* const> consumers = graph.Consumers(**node);
    own.goes_on = !consumers.empty();
    for (const Node* consumer : consumers) {
      const Prefix& later = prefixes.at(consumer);
      // A prefetch at the end is better left to work ahead of later stages.
      own.goes_on &=
          later.is_fixed && (later.goes_on || !consumer->op().Is(kPassThrough));
      own.is_cached |= later.is_cached || consumer->op().Is(kCaches);
    }
  }
  return prefixes;
}

absl::Status MarkAll(Rewriter& rewriter) {
  HR_ASSIGN_OR_RETURN(const int64_t max_bytes,
                      rewriter.IntSetting("max_bytes", 1, kDefaultMaxBytes));
  const MutableGraphView& graph = rewriter.graph();
  const absl::flat_hash_map<const Node*, Prefix> prefixes = FindPrefixes(graph);
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const Node& written = graph.visited_original();
    const Prefix& prefix = prefixes.at(&written);
    if (!prefix.is_fixed || !prefix.is_costly || prefix.goes_on ||
        prefix.is_cached || !node->op().Is(kDataset) ||
        node->op().Is(kPassThrough)) {
      return Output();
    }
    if (const std::string_view why = Obstacle(written, graph); !why.empty()) {
      return rewriter.Decline(*node, why);
    }
    return NodeBuilder("_AutoCacheDataset")
        .Set("input_dataset", Output{node})
        .Set("max_bytes", max_bytes)
        .Set("shelf",
             Node::Constant(Tensor::Resource(rewriter.ShelfOf(written))))
        .Build();
  });
}

// A checkpoint of format 1 is laid out by the stages that ran.
HR_REGISTER_PASS({.name = "auto_cache",
                  .run = MarkAll,
                  .traits = kKeepsOutput | kOnByDefault | kNeedsAutotune |
                            kMainGraphOnly | kShapesState,
                  .settings = {"max_bytes"}});

}  // namespace

}  // namespace headrace::grappler
