#include "headrace/kernels/data/sharding/lanes.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <string_view>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/seeds.h"

namespace headrace {
namespace {

constexpr std::string_view kOp = "_LanesDataset";
// It is undeclared, so that all passes have one identity.
constexpr std::string_view kEpochAttr = "_epoch";

// Marks the stage's state among those of a pipeline. After the base's two
// numbers it has each lane's `taken` and `ended`, and its states are theirs.
const Tensor& Tag() {
  return OnFirstUse([] { return Tensor::Scalar(String(kOp)); });
}
constexpr size_t kBaseNumbers = 2;

const IteratorState::Fields* FindTagged(const IteratorState& state,
                                        size_t lanes) {
  const IteratorState::Fields* fields = state.fields.get();
  if (fields == nullptr) return nullptr;
  if (fields->tensors.size() == 1 &&
      fields->tensors[0].dtype() == DataType::kString &&
      fields->tensors[0].size() == 1 &&
      fields->tensors[0].scalar<String>() == Tag().scalar<String>()) {
    const bool fits = fields->states.size() == lanes &&
                      fields->numbers.size() == kBaseNumbers + 2 * lanes;
    return fits ? fields : nullptr;
  }
  for (const IteratorState& inner : fields->states) {
    if (const auto* found = FindTagged(inner, lanes)) return found;
  }
  return nullptr;
}

// The next result is that of the lane which has yielded fewest, or of the first
// among such. So the turns follow from the counts alone. Each of `taken` stops
// at its item of `lengths`.
void TakeTurns(int64_t turns, const std::vector<int64_t>& lengths,
               std::vector<int64_t>& taken) {
  while (turns > 0) {
    // The lanes that are furthest behind advance together up to `next`.
    std::vector<size_t> behind;
    int64_t least = std::numeric_limits<int64_t>::max();
    int64_t next = least;
    for (size_t i = 0; i < taken.size(); ++i) {
      if (taken[i] < lengths[i]) least = std::min(least, taken[i]);
    }
    for (size_t i = 0; i < taken.size(); ++i) {
      if (taken[i] >= lengths[i]) continue;
      if (taken[i] == least) behind.push_back(i);
      next = std::min(next, taken[i] == least ? lengths[i] : taken[i]);
    }
    if (behind.empty()) return;
    if (turns < std::ssize(behind)) behind.resize(turns);
    const int64_t rounds = std::min(next - least, turns / std::ssize(behind));
    for (const size_t i : behind) taken[i] += rounds;
    turns -= rounds * std::ssize(behind);
  }
}

class LanesDataset final : public DatasetBase {
  absl::Status Initialize() override {
    lanes_ = LanesOf(node()).value_or(Lanes());
    if (lanes_.count > kMaxLanes || lanes_.first < 0 ||
        lanes_.first >= lanes_.stride || lanes_.stride > lanes_.count) {
      return InvalidArgument("there is no share ", lanes_.first, " of ",
                             lanes_.stride, " with ", lanes_.count, " lanes");
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    return std::max(lanes_.cardinality, kUnknownCardinality);
  }
  bool IsNoOp() const override { return lanes_.count == 1; }
  bool NeedsKeys() const override { return true; }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  Lanes lanes_;
};

class LanesDataset::Iterator final : public DatasetIterator<LanesDataset> {
  struct Lane {
    int64_t number = 0;
    int64_t taken = 0;
    bool ended = false;
    std::unique_ptr<IteratorBase> iterator = nullptr;  // Null until needed.
    IteratorState start = {};
  };

  absl::Status Initialize() override {
    ledger_ = context().lanes;
    for (const int64_t number : dataset().lanes_.Own()) {
      const LanePosition start =
          ledger_ != nullptr ? ledger_->StartOf(number) : LanePosition();
      lanes_.push_back({.number = number,
                        .taken = start.taken,
                        .ended = start.ended,
                        .start = start.state});
    }
    if (ledger_ != nullptr)
      ledger_->SetRestorer([this] { return OpenBegun(); });
    AddConstantParameter("lanes", std::ssize(lanes_));
    return absl::OkStatus();
  }

  absl::Status Open(Lane& lane) {
    IteratorContext context = InputContext();
    context.random.lane = lane.number + 1;
    context.lanes = nullptr;
    context.lanes_here *= static_cast<int>(lanes_.size());
    context.random.entropy = 0;  // That of an enclosing function is private.
    // Deals count the passes within the lane, and a later repeat's are not.
    if (context.random.pass != 0)
      context.random = context.random.InIteration(0);
    HR_ASSIGN_OR_RETURN(auto iterator, Create(dataset().inputs()[0], context));
    HR_RETURN_IF_ERROR(iterator->Restore(lane.start));
    lane.iterator = std::move(iterator);
    return absl::OkStatus();
  }

  // See TakeTurns. It is most often the one after the last.
  Lane* NextLane() {
    if (++turn_ < lanes_.size() && !lanes_[turn_].ended &&
        lanes_[turn_].taken == round_) {
      return &lanes_[turn_];
    }
    const auto next = std::ranges::min_element(
        lanes_, {}, [](const Lane& l) { return std::pair(l.ended, l.taken); });
    turn_ = next - lanes_.begin();
    round_ = next->taken;
    return next->ended ? nullptr : &*next;
  }

  void Close(Lane& lane) {
    lane = {.number = lane.number, .taken = lane.taken, .ended = true};
    if (ledger_ != nullptr) ledger_->NoteEnd(lane.number, lane.taken);
  }

  absl::StatusOr<bool> Next(Element& element) override {
    while (Lane* const lane = NextLane()) {
      if (ABSL_PREDICT_FALSE(lane->iterator == nullptr)) {
        if (absl::Status status = Open(*lane); !status.ok()) {
          if (!cancelled()) Close(*lane);
          return status;
        }
      }
      absl::StatusOr<bool> result = lane->iterator->GetNext(element);
      if (!result.ok() || *result) {
        ++lane->taken;
        return result;
      }
      Close(*lane);
    }
    return false;
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    int64_t skipped = 0;
    while (skipped < count) {
      Lane* const lane = NextLane();
      if (lane == nullptr) break;
      if (lane->iterator == nullptr) HR_RETURN_IF_ERROR(Open(*lane));
      const int64_t wanted = lanes_.size() == 1 ? count - skipped : 1;
      const int64_t before = lane->iterator->position();
      HR_RETURN_IF_ERROR(lane->iterator->Discard(wanted));
      const int64_t dropped = lane->iterator->position() - before;
      lane->taken += dropped;
      skipped += dropped;
      if (dropped < wanted) Close(*lane);
    }
    return skipped;
  }

  // Lanes that were taken over are restored now, so that a failure is this
  // call's.
  absl::Status Restore(const IteratorState& state) override {
    HR_RETURN_IF_ERROR(IteratorBase::Restore(state));
    if (HasEnded(state)) {
      for (Lane& lane : lanes_) lane.ended = true;
    }
    return OpenBegun();
  }

  absl::Status OpenBegun() {
    for (Lane& lane : lanes_) {
      if (lane.iterator == nullptr && !lane.ended && lane.taken > 0) {
        HR_RETURN_IF_ERROR(Open(lane));
      }
    }
    return absl::OkStatus();
  }

  void State(Archive& archive) override {
    Tensor tag = Tag();
    archive.Field("tag", tag);
    for (Lane& lane : lanes_) {
      archive.Counter("taken", lane.taken);
      archive.Field("ended", lane.ended);
      if (lane.iterator != nullptr) lane.start = lane.iterator->Save();
      archive.Field("lane", lane.start);
      if (!archive.restoring() || !archive.status().ok()) continue;
      if (lane.ended) {
        Close(lane);
      } else {
        archive.Update(Open(lane));
      }
    }
  }

  LaneLedger* ledger_ = nullptr;  // May be null.
  std::vector<Lane> lanes_;
  size_t turn_ = 0;
  int64_t round_ = -1;  // What the lane at `turn_` had taken before its turn.
};

std::unique_ptr<IteratorBase> LanesDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

HR_REGISTER_OP("_LanesDataset(input_dataset: variant) -> (handle: variant)")
    .Attr("count: int")
    .Attr("first: int")
    .Attr("stride: int")
    .Attr("ranks: int")
    .Attr("common_seed: int")
    .Attr("cardinality: int")
    .Traits(kReadsToEnd)
    .With(DatasetOp<LanesDataset>(SameElement));

}  // namespace

std::vector<int64_t> Lanes::Own() const {
  std::vector<int64_t> own;
  for (int64_t lane = first; lane < count; lane += stride) own.push_back(lane);
  return own;
}

absl::StatusOr<DatasetPtr> MakeLanes(DatasetPtr lane, const Lanes& lanes) {
  AttrMap attrs = {{"count", lanes.count},
                   {"first", lanes.first},
                   {"stride", lanes.stride},
                   {"ranks", lanes.ranks},
                   {"common_seed", static_cast<int64_t>(lanes.seed)},
                   {"cardinality", lanes.cardinality}};
  if (lanes.epoch) attrs.Set(kEpochAttr, *lanes.epoch);
  return StageAfter(std::move(lane), kOp, std::move(attrs));
}

std::optional<Lanes> LanesOf(const Node& node) {
  if (node.op().name != kOp) return std::nullopt;
  Lanes lanes = {.count = node.attr("count").i(),
                 .first = node.attr("first").i(),
                 .stride = node.attr("stride").i(),
                 .ranks = node.attr("ranks").i(),
                 .seed = static_cast<uint64_t>(node.attr("common_seed").i()),
                 .cardinality = node.attr("cardinality").i()};
  for (const int64_t epoch : IntsOfAttr(node, kEpochAttr)) lanes.epoch = epoch;
  return lanes;
}

LanePosition LaneLedger::StartOf(int64_t lane) const {
  const auto found = starts_.find(lane);
  return found == starts_.end() ? LanePosition() : found->second;
}

void LaneLedger::NoteEnd(int64_t lane, int64_t length) {
  const MutexLock lock(mu_);
  lengths_[lane] = length;
}

LanePositions LaneLedger::After(const Lanes& lanes, int64_t results,
                                const IteratorState& state) const {
  const std::vector<int64_t> own = lanes.Own();
  const IteratorState::Fields* const saved = FindTagged(state, own.size());
  std::vector<LanePosition> known;
  std::vector<int64_t> taken;
  std::vector<int64_t> lengths;
  const MutexLock lock(mu_);
  for (size_t i = 0; i < own.size(); ++i) {
    const LanePosition& lane = known.emplace_back(
        saved == nullptr
            ? StartOf(own[i])
            : LanePosition{saved->states[i],
                           saved->numbers[kBaseNumbers + 2 * i],
                           saved->numbers[kBaseNumbers + 2 * i + 1] != 0});
    const auto length = lengths_.find(own[i]);
    taken.push_back(lane.taken);
    lengths.push_back(lane.ended ? lane.taken
                      : length != lengths_.end()
                          ? length->second
                          : std::numeric_limits<int64_t>::max());
  }
  TakeTurns(results - (saved == nullptr ? 0 : saved->numbers[0]), lengths,
            taken);
  LanePositions positions;
  for (size_t i = 0; i < own.size(); ++i) {
    LanePosition& lane = positions[own[i]];
    lane = {known[i].state, taken[i], taken[i] >= lengths[i]};
    lane.state.skip += taken[i] - known[i].taken;
    if (lane.ended) lane.state = {};
  }
  return positions;
}

}  // namespace headrace
