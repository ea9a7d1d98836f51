#include "headrace/framework/dataset_graph.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/function.h"
#include "headrace/framework/program.h"

namespace headrace {
namespace {

// Stands between a random dataset and each of its consumers after the first,
// which get other draws, just as separate iterators would.
class ReuseDataset final : public DatasetBase {
  class Iterator final : public OneToOneIterator<ReuseDataset> {
    absl::Status Initialize() override {
      IteratorContext context = InputContext();
      context.random = context.random.InEpoch(dataset().attr("use").i());
      return OpenInput(context);
    }
    absl::StatusOr<bool> Next(Element& element) override {
      return input().GetNext(element);
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP("_ReuseDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("use: int")
    .Traits(kOneToOne | kPassThrough)
    .With(DatasetOp<ReuseDataset>(SameElement));

const DatasetBase* AsDataset(const Variant& value) {
  return dynamic_cast<const DatasetBase*>(value.get());
}

// A scalar or a non-empty vector of nothing but datasets.
bool HoldsDatasets(const Tensor& value) {
  return value.dtype() == DataType::kVariant && value.rank() <= 1 &&
         value.size() > 0 &&
         std::ranges::all_of(value.flat<Variant>(), AsDataset);
}

uint64_t EntropyOf(const DatasetBase& dataset) {
  DatasetBase::Lineage& lineage = dataset.lineage();
  uint64_t undrawn = 0;
  if (lineage.entropy.load() == undrawn) {
    lineage.entropy.compare_exchange_strong(undrawn, DrawEntropy());
  }
  return lineage.entropy.load();
}

class GraphBuilder {
 public:
  using KeyOf = absl::AnyInvocable<StageKey(const DatasetBase&)>;

  // With a null `key_of` nothing is stamped.
  explicit GraphBuilder(KeyOf key_of) : key_of_(std::move(key_of)) {}

  // Does not recurse, since a pipeline may be thousands of datasets deep.
  Output Build(const Tensor& value) {
    std::vector<const DatasetBase*> stack;
    PushMissing(value, stack);
    while (!stack.empty()) {
      const DatasetBase* dataset = stack.back();
      const size_t size = stack.size();
      if (!built_.contains(dataset)) {
        for (const Tensor& argument : dataset->arguments()) {
          PushMissing(argument, stack);
        }
        if (stack.size() > size) continue;
        Add(*dataset);
      }
      stack.pop_back();
    }
    uint64_t draws = 0;
    return Use(value, draws);
  }

 private:
  struct Built {
    Output output;
    int uses = 0;
    uint64_t draws = 0;  // See kDrawsAttr.
  };

  void PushMissing(const Tensor& value,
                   std::vector<const DatasetBase*>& stack) {
    if (!HoldsDatasets(value)) return;
    for (const Variant& item : value.flat<Variant>()) {
      if (!built_.contains(AsDataset(item))) stack.push_back(AsDataset(item));
    }
  }

  void Add(const DatasetBase& dataset) {
    std::vector<Output> inputs;
    uint64_t draws = 0;
    for (const Tensor& value : dataset.arguments())
      inputs.push_back(Use(value, draws));
    AttrMap attrs = dataset.node().attrs();
    attrs.Erase(kSiteAttr);
    attrs.Erase(kIterationAttr);
    attrs.Erase(kNumberingAttr);
    attrs.Erase(kDrawsAttr);
    const bool caches_draws =
        dataset.Involves(kRandom) && !dataset.arguments("cache").empty();
    // A function's argument may be a random dataset, so any function counts.
    if (key_of_ != nullptr && (dataset.node().Is(kRandom) || caches_draws ||
                               dataset.node().function_depth() > 0)) {
      const StageKey key = key_of_(dataset);
      attrs.Set(kSiteAttr, static_cast<int64_t>(key.entropy));
      attrs.Set(kIterationAttr, key.iteration);
      draws = MixKeys(draws, caches_draws ? key.iteration : key.entropy);
      if (caches_draws) attrs.Set(kDrawsAttr, static_cast<int64_t>(draws));
    }
    built_[&dataset].draws = draws;
    built_[&dataset].output = {
        dataset.node().CopyWith(std::move(inputs), std::move(attrs))};
  }

  Output Use(const Tensor& value, uint64_t& draws) {
    if (!HoldsDatasets(value)) return Node::Constant(value);
    std::vector<Output> items;
    for (const Variant& item : value.flat<Variant>()) {
      Built& built = built_[AsDataset(item)];
      items.push_back(built.output);
      draws = MixKeys(draws, built.draws);
      if (built.uses++ > 0 && key_of_ != nullptr &&
          AsDataset(item)->Involves(kRandom)) {
        items.back() = {*Node::Create("_ReuseDataset", {built.output},
                                      {{"use", built.uses - 1}})};
      }
    }
    if (value.rank() == 0) return items[0];
    const absl::StatusOr<NodePtr> packed = Node::Create("Pack", items);
    return packed.ok() ? Output{*packed} : Node::Constant(value);
  }

  KeyOf key_of_;
  absl::flat_hash_map<const DatasetBase*, Built> built_;
};

}  // namespace

Output ValueToGraph(const Tensor& value) {
  return GraphBuilder(nullptr).Build(value);
}

absl::StatusOr<Tensor> EvaluateGraph(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const FunctionPtr function,
                      Function::Create({.name = "main", .results = {graph}}));
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> results, CallFunction(*function, {}));
  return std::move(results[0]);
}

absl::StatusOr<DatasetPtr> InstantiateDataset(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const Tensor value, EvaluateGraph(graph));
  return DatasetBase::FromTensor(value);
}

absl::StatusOr<Output> GraphForIterator(const DatasetPtr& dataset,
                                        PipelineKeys& keys) {
  const bool drawing = keys.empty();
  size_t used = 0;
  Output graph =
      GraphBuilder([&](const DatasetBase& stage) {
        if (drawing)
          keys.push_back({EntropyOf(stage), stage.lineage().NextIteration()});
        return ++used <= keys.size() ? keys[used - 1] : StageKey{};
      }).Build(DatasetBase::ToTensor(dataset));
  if (used != keys.size()) {
    return FailedPrecondition("the saved state is of another pipeline");
  }
  return graph;
}

Output GraphForPeeking(const DatasetPtr& dataset) {
  return GraphBuilder([](const DatasetBase& stage) {
           return StageKey{EntropyOf(stage), 0};
         })
      .Build(DatasetBase::ToTensor(dataset));
}

std::vector<DatasetBase::Lineage*> LineagesOf(const DatasetPtr& dataset) {
  std::vector<DatasetBase::Lineage*> lineages;
  GraphBuilder([&](const DatasetBase& stage) {
    lineages.push_back(&stage.lineage());
    return StageKey{};
  }).Build(DatasetBase::ToTensor(dataset));
  return lineages;
}

}  // namespace headrace
