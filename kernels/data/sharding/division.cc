// The search goes from the last stage back, through all that can run on a part
// of their input, and rebuilds those on the lane's part. Where it can go no
// further, it deals out that stage's results (exact_cut.h).

#include "headrace/kernels/data/sharding/division.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/function.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/sharding/exact_cut.h"
#include "headrace/kernels/data/sharding/stage_facts.h"

namespace headrace {
namespace {

namespace ops = grappler::ops;

// These bound the search in a graph that is very deep, or that shares much.
constexpr int kMaxDepth = 200;
constexpr int kMaxVisits = 100'000;
// What is not a file, but becomes many elements, is dealt only if each lane
// gets this many. Otherwise their sizes would hardly even out.
constexpr int64_t kLeastPartsPerLane = 8;
// With more lanes than files, groups of lanes share files and deal out their
// records. With fewer groups than this, it gains too little to accept that
// files differ in size.
constexpr int64_t kLeastGroups = 8;
// A repeated cache holds a lane to the same elements. With this many for each,
// one more or less changes no example's weight by more than a thousandth.
constexpr int64_t kLeastCachedPerLane = 1000;
// An endless repeat ends after a pass that is empty, and a lane's may be. So it
// repeats this many passes for each lane as one.
constexpr int64_t kPassesPerLane = 32;

// What the stages after a dataset ask of its division.
struct Needs {
  // What may be dealt without changing the groups that a later stage makes.
  enum Grain { kAnything, kShuffledOrFiles, kShuffled };
  enum Steps {
    kAny,    // The lanes' numbers of results do not matter.
    kEven,   // They go to the lanes in turn, by `phase` and `period`.
    kEqual,  // The results are batches, of which all lanes must have as many.
  };

  // Whether each lane's number of results must be known.
  bool is_counted() const { return period >= 0; }

  Grain grain = kAnything;
  Steps steps = kAny;
  int64_t phase = 0;  // See Deal.
  int64_t period = -1;
  bool afresh = false;
  bool is_repeated = false;  // Since the last stage that evens out the lanes.
  bool is_endless = false;
  // Whether a later stage makes more of some results than of others.
  bool is_uneven = false;
  bool is_stacked = false;  // Whether a later batch needs results of one shape.
  bool errors_are_hidden = false;
  int depth = 0;
};

int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0); }

// Each method gives a null lane if the `grain` that is needed cannot be had.
class Divider {
 public:
  explicit Divider(const DivisionOptions& options)
      : options_(options), lanes_(options.lanes) {}

  absl::StatusOr<Division> Run(const DatasetPtr& dataset) {
    Needs needs;
    // Files are better dealt whole, unless the steps have to be equal.
    if (options_.equal_steps || !HasAssertedLength(dataset)) {
      needs.period = dataset->cardinality();
    }
    if (needs.is_counted() && options_.equal_steps) {
      needs.steps = BatchingOf(*dataset) ? Needs::kEqual : Needs::kEven;
    }
    return Visit(dataset, needs);
  }

 private:
  absl::StatusOr<Division> Visit(const DatasetPtr& stage, Needs needs) {
    if (++needs.depth < kMaxDepth && ++visits_ < kMaxVisits) {
      HR_ASSIGN_OR_RETURN(Division division, CutBefore(stage, needs));
      if (division.lane != nullptr) return division;
    }
    if (needs.grain != Needs::kAnything && !IsShuffled(*stage)) {
      return Division();
    }
    return CutAfter(stage, needs);
  }

  absl::StatusOr<Division> CutBefore(const DatasetPtr& stage, Needs needs) {
    const OpDef& op = stage->node().op();
    if (op.Is(kReader)) return Reader(*stage, needs);
    if (op.Is(kMixes)) return Mixture(*stage, needs);
    if (op.Is(kBatches)) return Batcher(*stage, needs);
    if (stage->IsMemoryCache()) return Cache(stage, needs);
    if (IsTiedToEarlierDraws(*stage)) return Division();
    if (IsElementwise(*stage) || stage->IsNoOp()) return Through(*stage, needs);
    if (op.Is(kPassThrough)) {
      // An assertion of the length holds only of the whole.
      const bool is_needed =
          needs.is_counted() &&
          stage->cardinality() != stage->input().cardinality();
      return is_needed ? Division() : Visit(stage->inputs()[0], needs);
    }
    if (op.Is(kShuffles)) {
      if (!Reshuffles(*stage)) return Division();
      needs.grain = Needs::kAnything;
      needs.afresh = true;
      return Through(*stage, needs);
    }
    if (IsSeparable(*stage) && op.Is(kRepeats)) return Repeat(stage, needs);
    if (IsSeparable(*stage) && stage->inputs().size() > 1) {
      return Sequence(*stage, needs);
    }
    // What remains changes the number of results.
    if (needs.is_counted()) return Division();
    needs.is_uneven = true;
    if (IsSeparable(*stage)) {
      needs.errors_are_hidden |= op.Is(kHidesErrors);
      return op.Is(kSplits) ? Splitter(*stage, needs) : Through(*stage, needs);
    }
    if (!op.Is(kGroups)) return Division();
    needs.grain = std::max(needs.grain, op.Is(kPacks) ? Needs::kShuffledOrFiles
                                                      : Needs::kShuffled);
    needs.is_stacked &= !op.Is(kPacks);
    return Through(*stage, needs);
  }

  // Rebuilds the stage on its input's part.
  absl::StatusOr<Division> Through(const DatasetBase& stage,
                                   const Needs& needs) {
    HR_ASSIGN_OR_RETURN(Division division, Visit(stage.inputs()[0], needs));
    if (division.lane != nullptr) {
      HR_ASSIGN_OR_RETURN(division.lane, stage.WithInputs({division.lane}));
    }
    return division;
  }

  absl::StatusOr<Division> Reader(const DatasetBase& reader, Needs needs) {
    const int64_t files = reader.arguments()[0].size();
    const int64_t groups = files < lanes_ ? std::gcd(files, lanes_) : lanes_;
    if (needs.is_counted() || needs.grain == Needs::kShuffled ||
        (groups < lanes_ &&
         (groups < kLeastGroups || needs.grain != Needs::kAnything))) {
      return Division();
    }
    std::vector<Output> constants;
    for (const Tensor& value : reader.arguments()) {
      constants.push_back(Node::Constant(value));
    }
    const NodePtr node = reader.node().CopyWith(std::move(constants),
                                                WrittenAttrs(reader.node()));
    HR_ASSIGN_OR_RETURN(const Output all, NamesOf(*node));
    HR_ASSIGN_OR_RETURN(DatasetPtr names, InstantiateDataset(all));
    HR_ASSIGN_OR_RETURN(names,
                        MakeDeal(names, {.lanes = groups, .afresh = true}));
    HR_ASSIGN_OR_RETURN(
        const Output read,
        ReadEach(*node, Node::Constant(DatasetBase::ToTensor(names)), files));
    HR_ASSIGN_OR_RETURN(DatasetPtr lane, InstantiateDataset(read));
    if (groups < lanes_) {
      HR_ASSIGN_OR_RETURN(lane, MakeDeal(lane, {.lanes = lanes_ / groups,
                                                .afresh = true,
                                                .within_group = true}));
    }
    return Division{std::move(lane)};
  }

  absl::StatusOr<Division> Splitter(const DatasetBase& stage, Needs needs) {
    const bool has_files = ReadsFiles(stage.node()) || Generates(stage.node());
    const int64_t parts = CountParts(stage.input(), /*in_one_pass=*/true);
    if ((parts >= 0 && parts / lanes_ < (has_files ? 1 : kLeastPartsPerLane)) ||
        (stage.node().op().Is(kInterleaves) && HasEndlessParts(stage))) {
      return Division();
    }
    if (has_files && needs.grain == Needs::kShuffledOrFiles) {
      needs.grain = Needs::kAnything;
    }
    needs.afresh |= has_files;
    needs.is_stacked = false;
    return Through(stage, needs);
  }

  absl::StatusOr<Division> Mixture(const DatasetBase& stage, Needs needs) {
    const auto is_endless = [](const DatasetPtr& input) {
      return input->cardinality() == kInfiniteCardinality;
    };
    // Otherwise each lane would stop at other examples than the whole does.
    const bool has_selector = stage.node().op().Is(kHasSelector);
    if ((has_selector && !is_endless(stage.inputs()[0])) ||
        (stage.attr("stop_on_empty_dataset").b() &&
         !std::ranges::all_of(stage.inputs(), is_endless))) {
      return Division();
    }
    std::vector<DatasetPtr> inputs;
    if (has_selector) {
      if (stage.input().Involves(kRandom)) needs.grain = Needs::kAnything;
      inputs.push_back(stage.inputs()[0]);
    }
    for (const DatasetPtr& input : stage.inputs().subspan(inputs.size())) {
      HR_ASSIGN_OR_RETURN(Division part, Visit(input, needs));
      if (part.lane == nullptr) return part;
      inputs.push_back(std::move(part.lane));
    }
    HR_ASSIGN_OR_RETURN(DatasetPtr lane, stage.WithInputs(inputs));
    return Division{std::move(lane)};
  }

  // A stage that yields one input after another.
  absl::StatusOr<Division> Sequence(const DatasetBase& stage, Needs needs) {
    if (needs.steps == Needs::kAny) needs.steps = Needs::kEven;
    std::vector<DatasetPtr> inputs;
    std::optional<LaneCounts> counts = LaneCounts();
    for (const DatasetPtr& input : stage.inputs()) {
      HR_ASSIGN_OR_RETURN(Division part, Visit(input, needs));
      if (part.lane == nullptr) return part;
      inputs.push_back(std::move(part.lane));
      if (needs.is_counted()) needs.phase += input->cardinality() % lanes_;
      if (!part.counts) counts.reset();
      if (!counts) continue;
      counts->each += part.counts->each;
      counts->spread += part.counts->spread;
    }
    // A part that was made equal has moved the turns of the others.
    if (counts && counts->each > 0 && counts->spread > 0) counts.reset();
    HR_ASSIGN_OR_RETURN(DatasetPtr lane, stage.WithInputs(inputs));
    return Division{std::move(lane), counts};
  }

  absl::StatusOr<Division> Repeat(const DatasetPtr& stage, Needs needs) {
    const int64_t count = stage->arguments("count")[0].scalar<int64_t>();
    const DatasetPtr& input = stage->inputs()[0];
    needs.is_repeated = true;
    if (needs.is_counted()) {
      // The passes of an inner repeat must follow each other without a gap.
      if (needs.period != stage->cardinality() || input->cardinality() < 0 ||
          count < 0) {
        return Division();
      }
      needs.period = input->cardinality();
      if (needs.steps == Needs::kAny) needs.steps = Needs::kEven;
    } else if (count < 0) {
      needs.is_endless = true;
      // Counting out may hold a lane to the same elements.
      if (!needs.is_uneven && !HasAssertedLength(input)) {
        needs.period = input->cardinality();
      }
      needs.steps = Needs::kAny;
    }
    HR_ASSIGN_OR_RETURN(Division division, Visit(input, needs));
    if (division.lane == nullptr) return division;
    if (count < 0) {
      division.counts.reset();
      HR_ASSIGN_OR_RETURN(
          division.lane,
          stage->WithArguments({DatasetBase::ToTensor(division.lane),
                                Tensor::Scalar(kPassesPerLane * lanes_)}));
    } else if (division.counts) {
      *division.counts = {division.counts->each * count,
                          division.counts->spread * count};
    }
    HR_ASSIGN_OR_RETURN(division.lane, stage->WithInputs({division.lane}));
    return division;
  }

  absl::StatusOr<Division> Cache(const DatasetPtr& cache, Needs needs) {
    const int64_t size = cache->cardinality();
    const bool is_fair =
        !needs.is_repeated ||
        (needs.is_counted() &&
         (size % lanes_ == 0 ||
          (needs.is_endless && size / lanes_ >= kLeastCachedPerLane)));
    if (!options_.own_caches || !is_fair ||
        !HasFixedMembers(cache->inputs()[0])) {
      return Division();
    }
    HR_ASSIGN_OR_RETURN(Division division, Visit(cache->inputs()[0], needs));
    if (division.lane == nullptr) return division;
    HR_ASSIGN_OR_RETURN(
        const Output own,
        grappler::NodeBuilder(cache->node().op().name)
            .Like(cache->node())
            .Set("input_dataset",
                 Node::Constant(DatasetBase::ToTensor(division.lane)))
            .Set("filename", Node::Constant(cache->arguments("filename")[0]))
            .Set("cache", Node::Constant(Tensor::Resource(nullptr)))
            .Attr(kSeparableAttr, true)
            .Build());
    HR_ASSIGN_OR_RETURN(division.lane, InstantiateDataset(own));
    return division;
  }

  // Each lane has a last batch of its own, which may be short or be dropped.
  absl::StatusOr<Division> Batcher(const DatasetBase& stage,
                                   const Needs& needs) {
    const Batching batching = BatchingOf(stage).value_or(Batching());
    const int64_t rows = stage.input().cardinality();
    const int64_t each = rows / lanes_;
    const int64_t most = CeilDiv(rows, lanes_);
    const auto batches = [&](int64_t of) {
      return batching.drops_remainder ? of / batching.size
                                      : CeilDiv(of, batching.size);
    };
    const int64_t steps = batches(batching.drops_remainder ? each : most);
    const bool is_equal = batches(each) == batches(most);
    if (rows >= 0 && needs.is_stacked) return Division();
    Needs inner = needs;
    if (needs.is_counted()) {
      const bool can_even = is_equal || batching.drops_remainder ||
                            (batching.can_split && each >= steps);
      // Only ranks may drop a whole round, which is more than the whole does.
      const bool may_drop =
          needs.is_endless && options_.equal_steps && each >= batching.size;
      if (rows < 0 || needs.steps == Needs::kEven ||
          (needs.steps == Needs::kEqual
               ? !can_even
               : batching.drops_remainder && !may_drop)) {
        return Division();
      }
      inner.phase = 0;
      inner.period = rows;
      inner.steps = Needs::kEven;
      inner.is_repeated &= needs.steps != Needs::kEqual;
    }
    inner.grain = std::max(needs.grain, Needs::kShuffledOrFiles);
    inner.is_stacked = true;
    HR_ASSIGN_OR_RETURN(Division division, Through(stage, inner));
    if (division.lane == nullptr || !needs.is_counted()) {
      return Division{std::move(division.lane)};
    }
    if (needs.steps == Needs::kEqual && !is_equal) {
      return EvenOut(std::move(division.lane), steps, batching);
    }
    division.counts = {batches(each), is_equal ? 0 : rows % lanes_};
    return division;
  }

  absl::StatusOr<Division> CutAfter(const DatasetPtr& stage,
                                    const Needs& needs) const {
    const int64_t size = stage->cardinality();
    Deal deal = {.lanes = lanes_,
                 .phase = needs.phase,
                 .period = std::max<int64_t>(needs.period, -1),
                 .rounds = std::max<int64_t>(size, 0) / lanes_,
                 .afresh = needs.afresh};
    HR_ASSIGN_OR_RETURN(const Hoisted hoisted,
                        HoistMaps(stage, needs.errors_are_hidden));
    const std::optional<Batching> batching =
        needs.steps == Needs::kEqual ? BatchingOf(*hoisted.core) : std::nullopt;
    const int64_t last_round = CeilDiv(size, lanes_) - 1;
    const int64_t last_rows =
        batching ? RowsToSpread(*hoisted.core, *batching, last_round) : 0;
    Division division;
    if (last_rows > 0) {
      deal.rounds = last_round;
      deal.block = batching->size;
      deal.last_items = last_rows;
      HR_ASSIGN_OR_RETURN(
          const DatasetPtr rows,
          DealOut(hoisted.core->inputs()[0], deal, needs.errors_are_hidden));
      HR_ASSIGN_OR_RETURN(division.lane, hoisted.core->WithInputs({rows}));
      division.counts = {.each = deal.rounds + 1};
    } else {
      HR_ASSIGN_OR_RETURN(division.lane,
                          DealOut(hoisted.core, deal, needs.errors_are_hidden));
      if (needs.is_counted()) division.counts = {.spread = size};
      if (batching && size % lanes_ != 0 &&
          (batching->drops_remainder ||
           (batching->can_split && batching->size > 1 && deal.rounds > 0))) {
        const int64_t steps = deal.rounds + !batching->drops_remainder;
        HR_ASSIGN_OR_RETURN(division, EvenOut(division.lane, steps, *batching));
      }
    }
    HR_ASSIGN_OR_RETURN(division.lane, hoisted.On(division.lane));
    return division;
  }

  // The rows of a batcher's last round, if it is incomplete but has some for
  // every lane. Otherwise 0.
  int64_t RowsToSpread(const DatasetBase& stage, const Batching& batching,
                       int64_t rounds) const {
    if (!stage.node().op().Is(kBatches) || batching.drops_remainder) return 0;
    const int64_t rows =
        stage.input().cardinality() - rounds * lanes_ * batching.size;
    return rounds >= 0 && rows >= lanes_ && rows / lanes_ < batching.size ? rows
                                                                          : 0;
  }

  static absl::StatusOr<Division> EvenOut(DatasetPtr lane, int64_t steps,
                                          const Batching& batching) {
    HR_ASSIGN_OR_RETURN(
        lane,
        StageAfter(std::move(lane), "_EvenStepsDataset",
                   {{"steps", steps}, {"split", !batching.drops_remainder}}));
    return Division{std::move(lane), LaneCounts{.each = steps}};
  }

  const DivisionOptions options_;
  const int64_t lanes_;
  int visits_ = 0;
};

}  // namespace

absl::StatusOr<Division> Divide(const DatasetPtr& dataset,
                                const DivisionOptions& options) {
  if (options.lanes > 1) return Divider(options).Run(dataset);
  Division whole = {dataset};
  if (dataset->cardinality() >= 0) {
    whole.counts = {.each = dataset->cardinality()};
  }
  return whole;
}

absl::StatusOr<Output> NamesOf(const Node& reader) {
  const Tensor all = Tensor::Vector<int64_t>({-1});
  HR_ASSIGN_OR_RETURN(
      const NodePtr names,
      Node::Create("Reshape", {reader.input(0), Node::Constant(all)}));
  HR_ASSIGN_OR_RETURN(
      NodePtr slices,
      Node::Create("TensorSliceDataset", {{names}}, {{"is_files", true}}));
  return Output{std::move(slices)};
}

absl::StatusOr<Output> ReadEach(const Node& reader, const Output& names,
                                int64_t batch_size) {
  HR_ASSIGN_OR_RETURN(
      const Output batches,
      grappler::NodeBuilder(ops::kBatch)
          .Set("input_dataset", names)
          .Set("batch_size", batch_size)
          .Set("drop_remainder", Node::Constant(Tensor::Scalar(false)))
          .Build());
  const uint64_t first = Node::NextSequence();
  Node::Args args = reader.ToArgs();
  const Output some = args.inputs[0] =
      Node::Parameter({batches.spec().element->at(0)});
  HR_ASSIGN_OR_RETURN(const NodePtr read, Node::Create(std::move(args)));
  HR_ASSIGN_OR_RETURN(const Function::Closure closure,
                      Function::Close({"read", {some}, {{read}}}, first));
  return grappler::NodeBuilder(ops::kFlatMap)
      .Set("input_dataset", batches)
      .SetList("other_arguments", closure.captures)
      .Attr("f", closure.function)
      .Build();
}

}  // namespace headrace
