// A dataset with several consumers has one key, which they take turns with. But
// what feeds a memory cache or a source of a mixture, or is held by a function,
// is built apart. A cache that is complete has its input built with the keys
// that filled it, whoever else reads that input, and a source draws alike
// whichever others there are.

#include "headrace/kernels/data/runtime/pipeline_keys.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/checkpoint/format_1_draws.h"
#include "headrace/kernels/data/runtime/chosen_seeds.h"
#include "headrace/kernels/data/runtime/demand.h"
#include "headrace/kernels/data/runtime/key_source.h"
#include "headrace/kernels/data/runtime/mixtures.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {
namespace {

using KeyAt = absl::FunctionRef<absl::StatusOr<StageKey>(const KeyPlace&)>;

// A function's argument may be a random dataset, so any function counts.
bool Draws(const Node& stage) {
  return stage.Is(kRandom) || stage.function_depth() > 0;
}

bool HasKey(const DatasetBase& stage) {
  const Node& node = stage.node();
  return Draws(node) || IsCategorical(node) ||
         (node.op().Is(kRepeats) && stage.Involves(kRandom));
}

bool HasInputsApart(const DatasetBase& stage) {
  return KeepsDraws(stage) || IsMixture(stage.node());
}

// Hosts that divide a stage's results by position must get them in one order.
absl::StatusOr<Output> KeepOrder(const NodePtr& node) {
  const AttrValue* deterministic = node->attrs().Find("deterministic");
  if (!node->Is(kDataset) || deterministic == nullptr ||
      *deterministic == "true") {
    return Output();
  }
  return grappler::WithAttr(*node, "deterministic", "true");
}

// Scripts often give each rank a global seed of its own, which is the first of
// each op's pair. Only a fixed order has to keep it.
absl::StatusOr<Output> WithoutGlobalSeed(const NodePtr& node) {
  const Seeds seeds = SeedsOf(*node).value_or(Seeds());
  if (!seeds.seeded() || seeds.seed == kDefaultGlobalSeed ||
      HasFixedDraws(*node) || SeedsInFirstRound(*node)) {
    return Output();
  }
  return grappler::WithSeeds(*node, {kDefaultGlobalSeed, seeds.seed2});
}

// A cache in a file is identified by its input as written. This identifies it
// by the input that it has now.
absl::StatusOr<NodePtr> IdentifyAnew(const Node& cache) {
  const auto with = [&](const Tensor& key) {
    return grappler::NodeBuilder(cache.op().name)
        .Like(cache)
        .Set("cache", Node::Constant(key))
        .Build();
  };
  HR_ASSIGN_OR_RETURN(const Output bare, with(Tensor::Resource(nullptr)));
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, InstantiateDataset(bare));
  HR_ASSIGN_OR_RETURN(Output keyed, with(dataset->arguments("cache")[0]));
  return std::move(keyed.node);
}

class Builder {
 public:
  explicit Builder(KeySource& source) : source_(&source) {}
  explicit Builder(KeyAt key_at) : key_at_(key_at) {}

  absl::StatusOr<KeyedGraph> Run(const DatasetPtr& dataset) && {
    HR_ASSIGN_OR_RETURN(Built built, Build(DatasetBase::ToTensor(dataset), {}));
    return KeyedGraph{std::move(built.graph), std::move(keys_),
                      std::move(owners_), std::move(datasets_)};
  }

 private:
  struct Built {
    Output graph;
    // Whether a checkpoint has changed what it yields from what was written.
    bool is_altered = false;
  };
  struct Entry {
    Demand demand;
    Demand within;
    Built built;
    int used = 0;
    // One for each use, in the order in which the pipeline was written.
    std::vector<const DatasetBase*> consumers = {};
  };
  using Entries = absl::flat_hash_map<const DatasetBase*, Entry>;

  // It recurses only for what is built apart.
  absl::StatusOr<Built> Build(const Tensor& value, const Demand& demand) {
    if (const int64_t depth = held_ + mixed_ + std::ssize(caches_);
        Exceeds(Limit::kPipelineDepth, depth)) {
      return LimitError(
          Limit::kPipelineDepth,
          absl::StrCat("the pipeline is at least ", depth, " stages deep"));
    }
    const std::vector<DatasetPtr> stages = ArgumentsWithin(
        DatasetsIn(value),
        [](const DatasetBase& stage) { return !HasInputsApart(stage); });
    Entries entries;
    const auto ask = [&](const DatasetBase& stage, const Demand& of_it) {
      const auto [entry, is_new] = entries.try_emplace(&stage, Entry{of_it});
      if (!is_new) entry->second.demand.Add(of_it);
    };
    for (const DatasetPtr& root : DatasetsIn(value)) ask(*root, demand);
    for (auto at = stages.rbegin(); at != stages.rend(); ++at) {
      const DatasetBase& stage = **at;
      const Demand within = Enter(stage, entries.at(&stage).demand.InAll());
      entries.at(&stage).within = within;
      if (HasInputsApart(stage)) continue;
      for (const Tensor& argument : stage.arguments()) {
        for (const DatasetPtr& part : DatasetsIn(argument)) {
          ask(*part, DemandOn(*part, stage, within));
        }
      }
    }
    ListConsumers(value, entries);
    for (const DatasetPtr& stage : stages) {
      HR_ASSIGN_OR_RETURN(entries.at(stage.get()).built,
                          BuildStage(*stage, entries));
    }
    return Use(value, /*consumer=*/nullptr, entries);
  }

  static void ListConsumers(const Tensor& roots, Entries& entries) {
    std::vector<std::pair<const DatasetBase*, const DatasetBase*>> pending;
    const auto push = [&](absl::Span<const Tensor> values,
                          const DatasetBase* consumer) {
      const auto first = std::ssize(pending);
      for (const Tensor& value : values) {
        for (const DatasetPtr& part : DatasetsIn(value)) {
          pending.emplace_back(part.get(), consumer);
        }
      }
      std::reverse(pending.begin() + first, pending.end());
    };
    for (push({roots}, nullptr); !pending.empty();) {
      const auto [stage, consumer] = pending.back();
      pending.pop_back();
      auto& consumers = entries.at(stage).consumers;
      consumers.push_back(consumer);
      if (consumers.size() == 1 && !HasInputsApart(*stage)) {
        push(stage->arguments(), stage);
      }
    }
  }

  Demand Enter(const DatasetBase& stage, const Demand& demand) const {
    Demand within = DemandWithin(stage, demand);
    if (const std::optional<Lanes> lanes = LanesOf(stage.node())) {
      const std::optional<Demand::Division>& outer = demand.division;
      within.division = {.seed = lanes->seed + (outer ? outer->seed : 0),
                         .has_lanes = lanes->count > 1,
                         .has_ranks = lanes->ranks > 1};
      if (source_ != nullptr) {
        within.division->epoch =
            outer ? outer->epoch : source_->NewEpoch(stage, demand);
      }
    }
    return within;
  }

  static Built Use(const Tensor& value, const DatasetBase* consumer,
                   Entries& entries) {
    bool is_altered = false;
    Output graph = GraphOfDatasets(value, [&](const DatasetBase& stage) {
      Entry& entry = entries.at(&stage);
      is_altered |= entry.built.is_altered;
      if (entry.demand.uses == 1 || !stage.Involves(kRandom)) {
        return entry.built.graph;
      }
      // A dataset is no consumer of its own, so this marks the turn as taken.
      const auto turn = std::ranges::find(entry.consumers, consumer);
      *turn = &stage;
      return Output{*Node::Create("_ReuseDataset", {entry.built.graph},
                                  {{"use", entry.used++},
                                   {"turn", turn - entry.consumers.begin()},
                                   {"uses", entry.demand.uses}})};
    });
    return {std::move(graph), is_altered};
  }

  absl::StatusOr<Built> BuildStage(const DatasetBase& stage, Entries& entries) {
    const Entry& entry = entries.at(&stage);
    AttrMap attrs = WrittenAttrs(stage.node());
    std::vector<Output> inputs;
    bool is_altered = false;
    for (const Tensor& value : stage.arguments()) {
      const bool is_apart =
          HasInputsApart(stage) && inputs.size() < stage.inputs().size();
      HR_ASSIGN_OR_RETURN(Built input,
                          !is_apart ? Use(value, &stage, entries)
                          : KeepsDraws(stage)
                              ? BuildCached(stage, entry, attrs)
                              : BuildSource(stage, inputs.size(), entry));
      inputs.push_back(std::move(input.graph));
      is_altered |= input.is_altered;
    }
    if (IsMixture(stage.node())) {
      const uint64_t id = MixKeys(DrawKind(branch_), mixtures_[branch_]++);
      attrs.Set(kMixtureAttr, static_cast<int64_t>(id));
    }
    StageKey key;
    if (HasKey(stage)) {
      HR_ASSIGN_OR_RETURN(key, TakeKey(stage, entry.within));
      Stamp(stage.node(), key, entry.demand, attrs);
      if (HasSparePass(stage, entry.demand)) attrs.Set(kSparePassAttr, true);
    }
    const NodePtr written =
        stage.node().CopyWith(std::move(inputs), std::move(attrs));
    HR_ASSIGN_OR_RETURN(NodePtr node,
                        key.format_1 ? WithDrawsOfFormat1(written)
                                     : WithChosenSeeds(written, key.seeds));
    is_altered |= key.format_1 || (node != written && !key.is_common);
    if (entry.within.before_cut && !key.format_1) {
      HR_ASSIGN_OR_RETURN(node, grappler::SweepWithin(node, KeepOrder));
    }
    if (entry.within.before_deal && !entry.within.is_cached && !key.format_1) {
      HR_ASSIGN_OR_RETURN(node, grappler::SweepWithin(node, WithoutGlobalSeed));
    }
    if (!DatasetsHeldBy(*node).empty()) {
      HR_ASSIGN_OR_RETURN(node, BuildHeld(node, entry.within));
    }
    if (is_altered && node->op().Is(kCaches) && !stage.IsMemoryCache()) {
      HR_ASSIGN_OR_RETURN(node, IdentifyAnew(*node));
    }
    if (!stage.Involves(kRandom)) datasets_[node] = &stage;
    return Built{{std::move(node)}, is_altered};
  }

  static void Stamp(const Node& stage, const StageKey& key,
                    const Demand& demand, AttrMap& attrs) {
    if (Draws(stage)) {
      attrs.Set(kSiteAttr, static_cast<int64_t>(key.entropy));
      attrs.Set(kIterationAttr, key.iteration);
    }
    if (!stage.op().Is(kRepeats)) return;
    // The numbers that follow are those of a later pass, or were an earlier's.
    const std::optional<int64_t> count =
        grappler::ConstantArgument(stage, "count");
    if (!(demand.is_whole && count >= 0) &&
        (demand.is_repeated || key.iteration > 0)) {
      attrs.Set(kScatteredAttr, true);
    }
  }

  absl::StatusOr<Built> BuildCached(const DatasetBase& cache,
                                    const Entry& entry, AttrMap& attrs) {
    const bool is_outermost = source_ != nullptr && kept_.empty();
    if (is_outermost) {
      kept_ = DecodeKeys(cache.lineage().Get().kept).value_or(PipelineKeys());
      // Sources that split one cache must see the same draws.
      if (kept_.empty() && mixed_ > 0) kept_ = filling_[&cache.lineage()];
      std::ranges::reverse(kept_);
    }
    const size_t first = keys_.size();
    caches_.push_back(&cache);
    absl::StatusOr<Built> input = Build(
        cache.arguments()[0], DemandOn(cache.input(), cache, entry.within));
    caches_.pop_back();
    if (is_outermost) kept_.clear();
    if (is_outermost && mixed_ > 0) {
      filling_[&cache.lineage()].assign(keys_.begin() + first, keys_.end());
    }
    attrs.Set(kDrawsAttr, EncodeKeys(absl::MakeSpan(keys_).subspan(first)));
    return input;
  }

  absl::StatusOr<Built> BuildSource(const DatasetBase& mixture, size_t index,
                                    const Entry& entry) {
    const std::string& name = mixture.attr("names").list()[index].s();
    std::string outer = std::exchange(branch_, BranchWithin(branch_, name));
    ++mixed_;
    absl::StatusOr<Built> source =
        Build(mixture.arguments()[index],
              DemandOn(*mixture.inputs()[index], mixture, entry.within));
    --mixed_;
    branch_ = std::move(outer);
    return source;
  }

  absl::StatusOr<NodePtr> BuildHeld(const NodePtr& stage,
                                    const Demand& demand) {
    return grappler::SweepWithin(
        stage, [&](const NodePtr& node) -> absl::StatusOr<Output> {
          const ValueInfo* held =
              node->is_constant() ? &node->output(0) : nullptr;
          if (held == nullptr || held->spec.element == nullptr) return Output();
          const size_t first = keys_.size();
          ++held_;
          HR_ASSIGN_OR_RETURN(const Built built,
                              Build(*held->constant, demand));
          --held_;
          if (keys_.size() == first) return Output();
          HR_ASSIGN_OR_RETURN(Tensor value, EvaluateGraph(built.graph));
          return Node::Constant(std::move(value));
        });
  }

  absl::StatusOr<StageKey> TakeKey(const DatasetBase& stage,
                                   const Demand& demand) {
    StageKey key;
    if (key_at_) {
      HR_ASSIGN_OR_RETURN(key, (*key_at_)({stage, caches_, held_ > 0}));
    } else if (kept_.empty()) {
      HR_ASSIGN_OR_RETURN(key, source_->NewKey(stage, demand));
    } else {
      key = std::move(kept_.back());
      kept_.pop_back();
      HR_RETURN_IF_ERROR(KeySource::CheckKept(stage, key, demand));
    }
    keys_.push_back(key);
    owners_.push_back({branch_, &stage.lineage()});
    return key;
  }

  // One of these is set.
  KeySource* source_ = nullptr;
  std::optional<KeyAt> key_at_;

  PipelineKeys keys_;
  PipelineKeys kept_;  // Those that a complete cache has left, the next last.
  std::vector<const DatasetBase*> caches_;
  int held_ = 0;

  std::vector<KeyOwner> owners_;
  absl::flat_hash_map<NodePtr, const DatasetBase*> datasets_;
  std::string branch_;
  int mixed_ = 0;  // How many mixtures that branch lies within.
  absl::flat_hash_map<std::string, int64_t> mixtures_;  // So far, by branch.
  absl::flat_hash_map<const Lineage*, PipelineKeys> filling_;  // By cache.
};

}  // namespace

absl::StatusOr<KeyedGraph> GraphForIterator(const DatasetPtr& dataset) {
  KeySource source(dataset, /*peek=*/false);
  HR_ASSIGN_OR_RETURN(KeyedGraph keyed, Builder(source).Run(dataset));
  keyed.epochs = source.epochs();
  return keyed;
}

absl::StatusOr<KeyedGraph> GraphForPeeking(const DatasetPtr& dataset) {
  KeySource source(dataset, /*peek=*/true);
  return Builder(source).Run(dataset);
}

absl::StatusOr<KeyedGraph> GraphWithKeys(const DatasetPtr& dataset,
                                         KeyAt key_at) {
  return Builder(key_at).Run(dataset);
}

absl::StatusOr<KeyedGraph> GraphWithKeys(const DatasetPtr& dataset,
                                         absl::Span<const StageKey> keys) {
  const absl::Status other =
      FailedPrecondition("the saved state is of another pipeline");
  absl::StatusOr<KeyedGraph> keyed =
      GraphWithKeys(dataset, [&](const KeyPlace&) -> absl::StatusOr<StageKey> {
        if (keys.empty()) return other;
        return std::exchange(keys, keys.subspan(1)).front();
      });
  return keyed.ok() && !keys.empty() ? other : keyed;
}

std::vector<DatasetPtr> StagesWithLineage(const DatasetPtr& dataset) {
  std::vector<DatasetPtr> stages = DatasetsWithin({dataset});
  std::erase_if(stages, [](const DatasetPtr& stage) {
    return !HasKey(*stage) && !KeepsDraws(*stage) && !LanesOf(stage->node());
  });
  return stages;
}

std::vector<Lineage::State> SaveLineages(const DatasetPtr& dataset) {
  std::vector<Lineage::State> states;
  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    // By its entropy, a cache knows the checkpoints of its own past.
    if (KeepsDraws(*stage)) stage->lineage().Begin(0);
    Lineage::State& state = states.emplace_back(stage->lineage().Get());
    if (state.seeds.empty() && !state.format_1) {
      state.seeds = ChosenSeeds(stage->node().shared_from_this());
    }
  }
  return states;
}

std::vector<std::pair<int64_t, int64_t>> WrittenAndRestoredSeeds(
    const DatasetPtr& dataset) {
  std::vector<std::pair<int64_t, int64_t>> seeds;
  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    const std::vector<int64_t> written =
        ChosenSeeds(stage->node().shared_from_this());
    const std::vector<int64_t> restored = stage->lineage().Get().seeds;
    for (size_t i = 0; i < written.size(); ++i) {
      seeds.emplace_back(written[i],
                         (i < restored.size() ? restored : written)[i]);
    }
  }
  return seeds;
}

std::vector<int64_t> SeedsOfFixedOrders(const DatasetPtr& dataset) {
  const std::vector<DatasetPtr> stages = StagesWithLineage(dataset);
  const std::vector<Lineage::State> states = SaveLineages(dataset);
  std::vector<int64_t> seeds;
  for (size_t i = 0; i < stages.size(); ++i) {
    bool is_fixed = false;
    bool is_unseeded = false;
    grappler::AnyNodeWithin(stages[i]->node(), [&](const Node& node) {
      if (!node.op().Is(kShuffles) || !HasFixedDraws(node)) return false;
      is_fixed = true;
      return is_unseeded = node.attrs().Find(kEntropyAttr) != nullptr;
    });
    if (!is_fixed) continue;
    std::vector<int64_t> own = states[i].seeds;
    if (states[i].format_1) {
      own = ChosenSeeds(stages[i]->node().shared_from_this());
      if (is_unseeded) own.push_back(static_cast<int64_t>(states[i].entropy));
    }
    seeds.insert(seeds.end(), own.begin(), own.end());
  }
  return seeds;
}

void RestoreLineages(const DatasetPtr& dataset,
                     absl::Span<const Lineage::State> states) {
  const std::vector<DatasetPtr> stages = StagesWithLineage(dataset);
  for (size_t i = 0; i < stages.size() && i < states.size(); ++i) {
    Lineage::State state = states[i];
    const Lineage::State present = stages[i]->lineage().Get();
    // A rollback keeps a cache that has become complete since.
    if (state.kept.empty() && state.entropy == present.entropy)
      state.kept = present.kept;
    // Its function may have changed.
    if (state.seeds.size() !=
        ChosenSeeds(stages[i]->node().shared_from_this()).size()) {
      state.seeds.clear();
    }
    stages[i]->lineage().Set(std::move(state));
  }
}

}  // namespace headrace
