#include "headrace/framework/iterator.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/titles.h"

namespace headrace {
namespace {

// One call is timed in about this long, which keeps the clock and the model's
// shared counters to a thousandth of a stage's time.
constexpr int64_t kNanosPerTiming = 200'000;
// Odd, so that it does not fall in step with a batch size.
constexpr int kMaxInterval = 4095;

// A loop that goes on without a result makes way for tasks this overdue.
constexpr int kPatienceMillis = 20;

template <typename Next>
absl::StatusOr<bool> Gather(int64_t limit, ElementRun& run, Next next) {
  Element row;
  do {
    absl::StatusOr<bool> result = next(row);
    if (!result.ok() || !*result) return result;
    run.Add(row);
  } while (--limit > 0 && !run.is_full());
  return true;
}

}  // namespace

RandomState StageRandom(const Node& node, const IteratorContext& context) {
  const AttrValue* own = node.attrs().Find(kIterationAttr);
  RandomState random = context.random.Within(SiteOf(node))
                           .InIteration(own == nullptr ? 0 : own->i());
  if (node.attrs().Find(kFormat1Attr) != nullptr) random.round = 0;
  return random;
}

absl::StatusOr<std::unique_ptr<IteratorBase>> IteratorBase::Create(
    DatasetPtr dataset, const IteratorContext& context) {
  if (Exceeds(Limit::kPipelineDepth, context.depth + 1)) {
    return LimitError(Limit::kPipelineDepth,
                      absl::StrCat("the pipeline is at least ",
                                   context.depth + 1, " stages deep"));
  }
  while (dataset->IsNoOp()) dataset = DatasetPtr(dataset->inputs()[0]);
  const Node& node = dataset->node();

  std::unique_ptr<IteratorBase> iterator = dataset->NewIterator();
  iterator->context_ = context;
  iterator->random_ = StageRandom(node, context);
  iterator->model_node_ =
      &context.consumer->Input(context.slot, StageName(node), [&] {
        return HasOwnName(node)
                   ? absl::StrCat(StageName(node), ": ", StageTitle(node))
                   : StageTitle(node);
      });
  if (node.op().Is(kOneToOne)) iterator->model_node_->SetRatio(1);
  iterator->dataset_ = std::move(dataset);
  HR_RETURN_IF_ERROR(iterator->Initialize());
  return iterator;
}

IteratorBase::~IteratorBase() { PublishCount(); }

void IteratorBase::PublishCount() {
  model_node_->calls().count.Add(position_ -
                                 std::exchange(reported_, position_));
}

void IteratorBase::NoteError() const {
  if (context_.any_failed != nullptr && !cancelled())
    *context_.any_failed = true;
}

bool IteratorBase::KnowsOfNoErrors() const {
  return RestoreScope::IsActive() && context_.any_failed != nullptr &&
         !*context_.any_failed;
}

void IteratorBase::End() {
  ended_ = true;
  until_timed_ = 0;
  PublishCount();
}

template <typename Call>
absl::StatusOr<bool> IteratorBase::Timed(Call call) {
  until_timed_ = 0;
  if (ended_) return false;
  HR_RETURN_IF_ERROR(context_.cancellation->Check());
  if (ThreadPool::HoldsPermit() &&
      context_.pool->ShouldYield(-kPatienceMillis)) {
    const model::ForeignTime foreign;
    const BlockingScope make_way;
  }

  const model::Stopwatch stopwatch;
  absl::StatusOr<bool> result = call();
  const model::Times times = stopwatch.Elapsed();
  model_node_->calls().AddTime(times, interval_);
  // The time between calls counts too, so that a slow consumer's are all timed.
  const int64_t now = stopwatch.start() + times.wall;
  const int64_t since = std::exchange(last_timed_, now);
  const int64_t per_call = since == 0 ? times.wall : (now - since) / interval_;
  interval_ = static_cast<int>(std::min<int64_t>(
      {kNanosPerTiming / (per_call + 1) | 1, 2 * interval_ + 1, kMaxInterval}));
  if (!ended_) until_timed_ = interval_ - 1;

  PublishCount();
  model_node_->model().MaybeTune(now);
  return result;
}

absl::StatusOr<bool> IteratorBase::TimedNext(Element& element) {
  return Timed([&] {
    absl::StatusOr<bool> result = Next(element);
    Count(result);
    return result;
  });
}

absl::StatusOr<bool> IteratorBase::GetRun(int64_t limit, ElementRun& run) {
  if (!dataset_->yields_runs()) {
    return Gather(limit, run, [this](Element& row) { return GetNext(row); });
  }
  const auto call = [&] {
    const int64_t before = position_ - run.size();
    absl::StatusOr<bool> result = NextRun(limit, run);
    position_ = before + run.size();
    if (!result.ok() || !*result) Count(result);
    return result;
  };
  return --until_timed_ < 0 || cancelled() ? Timed(call) : call();
}

absl::StatusOr<bool> IteratorBase::NextRun(int64_t limit, ElementRun& run) {
  return Gather(limit, run, [this](Element& row) -> absl::StatusOr<bool> {
    if (cancelled()) return context_.cancellation->Check();
    absl::StatusOr<bool> result = Next(row);
    ++position_;  // For Next, since GetRun counts anew.
    return result;
  });
}

absl::Status IteratorBase::Discard(int64_t count) {
  if (ended_ || count <= 0) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const int64_t skipped, Skip(count));
  position_ += skipped;
  // Getting back to a position is no work of this run's.
  if (last_timed_ == 0) reported_ += skipped;
  if (skipped < count) Count(false);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> IteratorBase::Skip(int64_t count) {
  Element element;
  for (int64_t skipped = 0; skipped < count; ++skipped) {
    if (skipped % 64 == 0) HR_RETURN_IF_ERROR(context_.cancellation->Check());
    const absl::StatusOr<bool> result = Next(element);
    if (!result.ok()) NoteError();
    if (result.ok() && !*result) return skipped;
  }
  HR_RETURN_IF_ERROR(context_.cancellation->Check());
  return count;
}

absl::Status IteratorBase::Pick(absl::Span<const int64_t> positions,
                                std::vector<Element>& picked) {
  if (ended_ || positions.empty()) return absl::OkStatus();
  const size_t wanted = picked.size() + positions.size();
  HR_RETURN_IF_ERROR(PickAll(positions, picked));
  if (picked.size() < wanted) End();
  return absl::OkStatus();
}

absl::Status IteratorBase::PickAll(absl::Span<const int64_t> positions,
                                   std::vector<Element>& picked) {
  for (const int64_t position : positions) {
    HR_RETURN_IF_ERROR(Discard(position - position_));
    Element element;
    HR_ASSIGN_OR_RETURN(const bool found, GetNext(element));
    if (!found) break;
    picked.push_back(std::move(element));
  }
  return absl::OkStatus();
}

IteratorState IteratorBase::Save() {
  if (saved_position_ == position_) return saved_;
  auto fields = std::make_shared<IteratorState::Fields>();
  Archive archive(*fields);
  archive.Counter("position", position_);
  archive.Field("ended", ended_);
  if (!ended_) State(archive);
  fields->refusal = archive.status();
  saved_position_ = position_;
  saved_ = {std::move(fields)};
  return saved_;
}

bool HasEnded(const IteratorState& state) {
  return state.fields != nullptr && state.fields->states.empty() &&
         state.fields->numbers.size() == 2 && state.fields->numbers[1] != 0;
}

absl::Status IteratorBase::Restore(const IteratorState& state) {
  HR_RETURN_IF_ERROR(state.refusal());
  if (state.fields != nullptr) {
    Archive archive(*state.fields);
    archive.Counter("position", position_);
    archive.Field("ended", ended_);
    reported_ = position_;
    if (archive.Check("position", position_ >= 0) && !ended_) State(archive);
    HR_RETURN_IF_ERROR(archive.status());
  }
  return Discard(state.skip);
}

IteratorContext IteratorBase::InputContext(int slot) const {
  IteratorContext context = context_;
  context.consumer = model_node_;
  context.slot = slot;
  ++context.depth;
  if (slot != 0) context.epochs = nullptr;
  if (!dataset_->node().op().Is(kOneToOne | kPassThrough)) {
    context.place = MixKeys(MixKeys(context.place, slot), context.random.path);
  }
  return context;
}

absl::Status IteratorBase::Describe(const absl::Status& status) const {
  if (status.ok()) return status;
  return Annotate(status, absl::StrCat(dataset_->node().Describe(), ": "));
}

}  // namespace headrace
