#include "headrace/kernels/data/checkpoint/format_1_layout.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"

namespace headrace {
namespace {

using grappler::IsOp;
namespace ops = grappler::ops;

constexpr std::string_view kAdapter = "_Format1StateDataset";
constexpr char kUnbatchAndBatch[] = "_UnbatchAndBatchDataset";

// Its input is the last of `stages` that were the ops in `stands_for`.
class Format1StateDataset final : public DatasetBase {
  class Iterator final : public UnaryIterator<Format1StateDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      return input().GetNext(element);
    }

    // Its own states have no numbers, unlike any of format 1.
    IteratorState Save() override {
      IteratorState::Fields fields = {.states = {input().Save()}};
      fields.refusal = fields.states[0].refusal();
      return {std::make_shared<IteratorState::Fields>(std::move(fields))};
    }
    absl::Status Restore(const IteratorState& state) override {
      HR_RETURN_IF_ERROR(input().Restore(Translate(state.fields)));
      HR_RETURN_IF_ERROR(input().Discard(state.skip));
      set_position(input().position());
      return absl::OkStatus();
    }
    absl::StatusOr<int64_t> Skip(int64_t count) override {
      HR_RETURN_IF_ERROR(input().Discard(count));
      return input().position() - position();
    }

    // The fused op had the fields of its first stage. The others have nothing
    // but their input's state, and nothing depends on their positions.
    IteratorState Translate(
        std::shared_ptr<const IteratorState::Fields> fields) {
      IteratorState state = {std::move(fields)};
      if (state.fields == nullptr || HasEnded(state)) return state;
      const auto& numbers = state.fields->numbers;
      if (numbers.empty()) {
        return state.fields->states.empty() ? state : state.fields->states[0];
      }
      const int64_t position = numbers[0];
      if (dataset().attr("of_slices").b()) return {nullptr, position};
      for (int64_t level = 1; level < dataset().attr("stages").i(); ++level) {
        state = {std::make_shared<IteratorState::Fields>(
            IteratorState::Fields{{position, 0}, {std::move(state)}})};
      }
      return state;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(absl::StrCat(kAdapter,
                            "(input_dataset: variant) -> (handle: variant)"))
    .Attr("stages: int")
    .Attr("stands_for: list(string)")
    .Attr("of_slices: bool = false")
    .Traits(kOneToOne | kPassThrough)
    .With(DatasetOp<Format1StateDataset>(SameElement));

// A wrong guess changes the layout's hash, and the state is then not used.
class Matcher {
 public:
  explicit Matcher(bool fused_unbatch) : fused_unbatch_(fused_unbatch) {}

  absl::Status Adapt(grappler::MutableGraphView& graph) {
    HR_RETURN_IF_ERROR(graph.Sweep([&](const NodePtr& node) {
      return grappler::RewriteFunctions(
          *node,
          [&](const FunctionPtr& function) -> absl::StatusOr<FunctionPtr> {
            if (functions_.contains(function)) return functions_[function];
            grappler::MutableGraphView body(function);
            HR_RETURN_IF_ERROR(Adapt(body));
            HR_ASSIGN_OR_RETURN(FunctionPtr adapted, body.ToFunction());
            return functions_[function] = std::move(adapted);
          });
    }));
    const auto indexed = grappler::NodesReadByIndex(graph.nodes());
    return graph.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
      if (indexed.contains(&graph.visited_original())) return Output();
      return Match(node, graph);
    });
  }

 private:
  absl::StatusOr<Output> Match(const NodePtr& batch,
                               const grappler::MutableGraphView& graph) const {
    const bool is_padded = IsOp(*batch, ops::kPaddedBatch);
    if (!is_padded && !IsOp(*batch, ops::kBatch)) return Output();
    const Node& rows = *batch->input(0).node;
    if (IsOp(rows, ops::kVectorizedMap) && rows.attr("batch_size").i() > 0) {
      return Adapter({batch}, 2,
                     {is_padded ? "_VectorizedPaddedBatchDataset"
                                : "_VectorizedBatchDataset"});
    }
    // Stages with names stayed apart.
    const auto absorbs = [&](const Node& stage) {
      return graph.NumUses(stage) == 1 && !HasOwnName(stage);
    };
    if (is_padded || !fused_unbatch_ || HasOwnName(*batch) || !absorbs(rows)) {
      return Output();
    }
    if (IsOp(rows, "UnbatchDataset"))
      return Adapter({batch}, 2, {AttrValue(kUnbatchAndBatch)});
    if (IsOp(rows, kAdapter)) return MatchSecondBatch(*batch, rows);
    const bool repeats = IsOp(rows, ops::kRepeat);
    const Node& slices = repeats ? *rows.input(0).node : rows;
    if (!IsOp(slices, "TensorSliceDataset") || !absorbs(slices) ||
        !std::ranges::all_of(slices.inputs(), [](const Output& component) {
          return component.shape().dim(0) > 0;
        })) {
      return Output();
    }
    std::vector<AttrValue> fused = {"TensorDataset", kUnbatchAndBatch};
    if (repeats) fused.insert(fused.begin() + 1, std::string(ops::kRepeat));
    return Adapter({batch}, 2 + repeats, std::move(fused), /*of_slices=*/true);
  }

  static absl::StatusOr<Output> MatchSecondBatch(const Node& batch,
                                                 const Node& first) {
    const absl::Span<const AttrValue> list = first.attr("stands_for").list();
    std::vector<AttrValue> fused(list.begin(), list.end());
    if (fused.back().s() != kUnbatchAndBatch) return Output();
    fused.back() = "_UnbatchAndBatchTwiceDataset";
    std::vector<Output> inputs(batch.inputs().begin(), batch.inputs().end());
    inputs[0] = first.input(0);
    return Adapter({batch.CopyWith(std::move(inputs), batch.attrs())},
                   first.attr("stages").i() + 1, std::move(fused),
                   first.attr("of_slices").b());
  }

  static absl::StatusOr<Output> Adapter(Output batch, int64_t stages,
                                        std::vector<AttrValue> stands_for,
                                        bool of_slices = false) {
    return grappler::NodeBuilder(kAdapter)
        .Set("input_dataset", std::move(batch))
        .Attr("stages", stages)
        .Attr("stands_for", std::move(stands_for))
        .Attr("of_slices", of_slices)
        .Build();
  }

  const bool fused_unbatch_;
  absl::flat_hash_map<FunctionPtr, FunctionPtr> functions_;
};

// A sum over the stages that have state, each told by its op and by those that
// it reads. Where a map stands, or whether it was fused, makes no difference.
class LayoutHasher {
 public:
  uint64_t Of(absl::Span<const NodePtr> nodes) {
    absl::flat_hash_map<const Node*, uint64_t> chains;
    uint64_t sum = 0;
    for (const NodePtr& node : nodes) {
      for (const FunctionPtr& function : FunctionsIn(node->attrs())) {
        if (!functions_.contains(function.get())) {
          const uint64_t layout = Of(function->body());
          functions_[function.get()] = layout;
        }
        sum += functions_[function.get()];
      }
      if (!node->op().Is(kDataset)) continue;
      uint64_t chain = 0;
      if (grappler::IsOp(*node, kAdapter)) {
        const Node* stage = node->input(0).node.get();
        for (int64_t left = node->attr("stages").i(); left > 0; --left) {
          sum -= chains[stage];
          stage = stage->input(0).node.get();
        }
        // Slices have no input, and so begin a chain.
        std::optional<uint64_t> before;
        if (!node->attr("of_slices").b()) before = chains[stage];
        for (const AttrValue& op : node->attr("stands_for").list()) {
          chain = HashOf(op.s());
          if (before) chain = MixKeys(chain, *before);
          sum += *(before = chain);
        }
      } else if (node->op().Is(kOneToOne)) {
        chain = chains[node->input(0).node.get()];
      } else {
        chain = HashOf(SequentialName(*node));
        for (const Output& input : grappler::InputDatasets(*node)) {
          chain = MixKeys(chain, chains[input.node.get()]);
        }
        sum += chain;
      }
      chains[node.get()] = chain;
    }
    return sum;
  }

 private:
  static uint64_t HashOf(std::string_view op) {
    uint64_t hash = 0;
    for (const char c : op) hash = MixKeys(hash, c);
    return hash;
  }

  static std::string_view SequentialName(const Node& node) {
    if (IsOp(node, "SlidingWindowDataset")) return "_WindowAndBatchDataset";
    const absl::StatusOr<Output> plain = grappler::MakeSequential(node);
    return plain.ok() && plain->node != nullptr ? plain->node->op().name
                                                : node.op().name;
  }

  absl::flat_hash_map<const Function*, uint64_t> functions_;
};

}  // namespace

absl::StatusOr<Output> WithLayoutOfFormat1(
    const Output& graph, absl::Span<const std::string> passes) {
  grappler::MutableGraphView view(graph);
  Matcher matcher(std::ranges::count(passes, "unbatch_and_batch_fusion") > 0);
  HR_RETURN_IF_ERROR(matcher.Adapt(view));
  return view.results()[0];
}

uint64_t StateLayout(const Output& graph) {
  return LayoutHasher().Of(SortedNodes({graph.node}));
}

}  // namespace headrace
