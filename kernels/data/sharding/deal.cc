#include "headrace/kernels/data/sharding/deal.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/seeds.h"
#include "headrace/kernels/data/access_iterator.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {
namespace {

constexpr std::string_view kOp = "_DealDataset";
// Beyond every position that is ever reached.
constexpr int64_t kNever = int64_t{1} << 62;

// Where one lane's results of one pass are.
class Hand {
 public:
  Hand() = default;
  Hand(const Deal& deal, const Node& node, const RandomState& around)
      : deal_(deal), lane_(std::max<int64_t>(around.lane - 1, 0)) {
    const auto lanes = static_cast<uint64_t>(deal.lanes);
    uint64_t turn = around.pass;
    for (const int64_t before : IntsOfAttr(node, kIterationAttr))
      turn += before;
    key_ = MixKeys(MixKeys(SiteOf(node), turn / lanes), around.round);
    turn_ = (turn + (around.round >> 1)) % lanes;
    first_ = deal.period < 0 ? turn_
                             : deal.phase + around.pass % lanes * deal.period;
  }

  // The position in the input of the lane's result `index`, or kNever.
  int64_t At(int64_t index) const {
    const int64_t item = index / deal_.unit;
    const int64_t round = item / deal_.block;
    int64_t begin = SlotIn(round) * deal_.block;
    if (deal_.last_items > 0 && round >= deal_.rounds) {
      const int64_t slot = SlotIn(deal_.rounds);
      const auto bound = [&](int64_t i) {
        return static_cast<int64_t>(__int128{i} * deal_.last_items /
                                    deal_.lanes);
      };
      begin = bound(slot);
      if (round > deal_.rounds ||
          begin + item % deal_.block >= bound(slot + 1)) {
        return kNever;
      }
    }
    return Position(round, begin + item % deal_.block, index % deal_.unit);
  }

  // How many of the lane's results lie before `position`.
  int64_t CountBefore(int64_t position) const {
    int64_t low = 0;
    for (int64_t high = std::min(position, kNever); low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (At(middle) < position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Where the input is known to end, if there is a last round.
  int64_t End() const { return Position(deal_.rounds, deal_.last_items, 0); }

 private:
  int64_t SlotIn(int64_t round) const {
    const auto lanes = static_cast<uint64_t>(deal_.lanes);
    const bool is_random =
        deal_.afresh && (deal_.period < 0 || round < deal_.rounds);
    const uint64_t first =
        is_random ? MixKeys(key_, round) % lanes + turn_ : first_;
    return static_cast<int64_t>((lane_ + lanes - first % lanes) % lanes);
  }

  int64_t Position(int64_t round, int64_t item, int64_t within) const {
    const __int128 items = std::min<__int128>(
        __int128{round} * deal_.block * deal_.lanes + item, kNever);
    return static_cast<int64_t>(
        std::min<__int128>(items * deal_.unit + within, kNever));
  }

  Deal deal_;
  uint64_t lane_ = 0;
  uint64_t key_ = 0;
  uint64_t turn_ = 0;
  uint64_t first_ = 0;  // The lane at which a round begins that is not random.
};

// What comes before the cut is the same in every lane that it deals to.
IteratorContext BeforeCut(IteratorContext context, const Deal& deal) {
  auto& lane = context.random.lane;
  lane = deal.within_group && lane > 0 ? (lane - 1) / deal.lanes + 1 : 0;
  return context;
}

class DealDataset final : public DatasetBase {
  absl::Status Initialize() override {
    deal_ = {.lanes = attr("lanes").i(),
             .block = attr("block").i(),
             .unit = attr("unit").i(),
             .phase = attr("phase").i(),
             .period = attr("period").i(),
             .rounds = attr("rounds").i(),
             .last_items = attr("last_items").i(),
             .afresh = attr("afresh").b(),
             .by_index = attr("by_index").b(),
             .within_group = attr("within_group").b()};
    if (std::min({deal_.lanes, deal_.block, deal_.unit}) < 1 ||
        std::min({deal_.phase, deal_.rounds, deal_.last_items}) < 0 ||
        deal_.lanes > kMaxLanes || deal_.block > kNever / kMaxLanes) {
      return InvalidArgument("the sizes of a deal are out of range");
    }
    return absl::OkStatus();
  }

  // Otherwise it depends on the lane.
  int64_t ComputeCardinality() const override {
    return input().cardinality() == kInfiniteCardinality ? kInfiniteCardinality
                                                         : kUnknownCardinality;
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    const IteratorContext common = BeforeCut(options.context, deal_);
    HR_ASSIGN_OR_RETURN(
        RandomAccessPtr all,
        OpenRandomAccess(input(), {common, options.index_directory}));
    const Hand hand(deal_, node(), options.context.random);
    const int64_t size =
        all->size() < 0 ? all->size() : hand.CountBefore(all->size());
    return MakeAccess(
        size,
        [hand, deal = deal_,
         all = std::move(all)](const IteratorContext& context) -> ReadFunction {
          return [hand, reader = all->NewReader(BeforeCut(context, deal))](
                     int64_t index, Element& element) {
            return reader->Read(hand.At(index), element);
          };
        });
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  Deal deal_;
};

class DealDataset::Iterator final : public UnaryIterator<DealDataset> {
  absl::Status Initialize() override {
    hand_ = Hand(dataset().deal_, dataset().node(), context().random);
    // An error from outside may strike one rank alone and end a file early.
    // Dropping it unseen would leave that rank with others' examples.
    must_look_ = dataset().Involves(kExternal | kBlocking);
    return OpenInput(BeforeCut(InputContext(), dataset().deal_));
  }

  absl::StatusOr<bool> Next(Element& element) override {
    const int64_t own = hand_.At(taken_);
    // The rest is passed over too, so that caches and checks see the end.
    const int64_t until = own == kNever ? hand_.End() : own;
    while (must_look_ && input().position() < until) {
      HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
      if (!found) return false;
    }
    HR_RETURN_IF_ERROR(input().Discard(until - input().position()));
    if (own == kNever) return false;
    ++taken_;
    return input().GetNext(element);
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (must_look_) return IteratorBase::Skip(count);
    int64_t until = hand_.At(std::min(taken_ + count - 1, kNever));
    until = until == kNever && dataset().deal_.last_items > 0 ? hand_.End()
                                                              : until + 1;
    HR_RETURN_IF_ERROR(input().Discard(until - input().position()));
    const int64_t before = taken_;
    taken_ = hand_.CountBefore(input().position());
    return taken_ - before;
  }

  void State(Archive& archive) override {
    archive.Counter("taken", taken_);
    archive.Check("taken", 0 <= taken_ && taken_ < kNever);
    archive.Input(input());
  }

  Hand hand_;
  bool must_look_ = false;
  int64_t taken_ = 0;
};

std::unique_ptr<IteratorBase> DealDataset::NewIterator() const {
  return deal_.by_index ? NewAccessIterator() : std::make_unique<Iterator>();
}

// It is kRandom so that it gets a key, which tells it the epoch.
HR_REGISTER_OP("_DealDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("lanes: int")
    .Attr("block: int")
    .Attr("unit: int")
    .Attr("phase: int")
    .Attr("period: int")
    .Attr("rounds: int")
    .Attr("last_items: int")
    .Attr("afresh: bool")
    .Attr("by_index: bool")
    .Attr("within_group: bool = false")
    .Traits(kRandom | kReadsToEnd)
    .With(DatasetOp<DealDataset>(SameElement));

}  // namespace

absl::StatusOr<DatasetPtr> MakeDeal(DatasetPtr input, const Deal& deal) {
  return StageAfter(
      std::move(input), kOp,
      {{"lanes", deal.lanes},
       {"block", deal.block},
       {"unit", deal.unit},
       {"phase", deal.phase % deal.lanes},
       {"period", deal.period < 0 ? -1 : deal.period % deal.lanes},
       {"rounds", deal.rounds},
       {"last_items", deal.last_items},
       {"afresh", deal.afresh},
       {"by_index", deal.by_index},
       {"within_group", deal.within_group}});
}

bool IsDeal(const Node& node) { return node.op().name == kOp; }

}  // namespace headrace
