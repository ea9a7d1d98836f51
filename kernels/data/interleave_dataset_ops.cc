// flat_map, interleave and parallel interleave. They share one iterator, so
// they agree on the order and on the saved state: the parallel form only puts a
// queue in front of each thing that it reads, and opens inner datasets early.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "headrace/framework/platform/thread_pool.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/function_stage.h"
#include "headrace/kernels/data/stream.h"

namespace headrace {
namespace {

// TensorFlow's default is the number of CPUs, but the order must not depend on
// the machine.
constexpr int64_t kDefaultCycleLength = 16;
constexpr int64_t kMaxReaders = 1024;

class InterleaveDataset final : public DatasetBase {
  absl::Status Initialize() override {
    if (!arguments("cycle_length").empty()) {
      HR_ASSIGN_OR_RETURN(cycle_, Positive("cycle_length", /*tunable=*/true));
      HR_ASSIGN_OR_RETURN(block_, Positive("block_length"));
      if (cycle_ == kAutoTune) cycle_ = kDefaultCycleLength;
    }
    computes_ = node().function_depth() > 1;
    parallel_ = node().op().Is(kAsync);
    if (parallel_) HR_RETURN_IF_ERROR(InitializeParallel());
    return function_.Initialize(*this, "f");
  }

  absl::Status InitializeParallel() {
    parallelism_ = cycle_;
    if (!arguments("num_parallel_calls").empty()) {
      HR_ASSIGN_OR_RETURN(parallelism_,
                          Positive("num_parallel_calls", /*tunable=*/true));
    }
    HR_ASSIGN_OR_RETURN(buffer_size_,
                        Positive("buffer_output_elements", /*tunable=*/true));
    HR_ASSIGN_OR_RETURN(open_ahead_,
                        Scalar<int64_t>("prefetch_input_elements"));
    if (open_ahead_ < kAutoTune) {
      return InvalidArgument(
          "prefetch_input_elements must be at least 0 or AUTOTUNE, not ",
          open_ahead_);
    }
    ordered_ = KeepsOrder(node());
    return absl::OkStatus();
  }

  // Every form of an endless input is endless, but TensorFlow says so only of
  // the one with num_parallel_calls.
  int64_t ComputeCardinality() const override {
    return !arguments("num_parallel_calls").empty() &&
                   input().cardinality() == kInfiniteCardinality
               ? kInfiniteCardinality
               : kUnknownCardinality;
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (cycle_ > 1 && !options.any_order) {
      return DatasetBase::NewRandomAccess(options);
    }
    return FlattenedAccess(*this, function_, options);
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  CapturedFunction function_;
  int64_t cycle_ = 1;
  int64_t block_ = std::numeric_limits<int64_t>::max();
  bool computes_ = false;  // Whether its inner datasets have functions.
  bool parallel_ = false;
  int64_t parallelism_ = 1;
  int64_t buffer_size_ = kAutoTune;
  int64_t open_ahead_ = 0;
  bool ordered_ = true;
};

class InterleaveDataset::Iterator final
    : public DatasetIterator<InterleaveDataset> {
  // One result of the input, and the inner dataset that it led to.
  struct Inner {
    int64_t position = -1;
    IteratorState mark;  // The input's state before that result.
    Origin origin;
    absl::Status error;
    Stream stream;  // Not open after an error, or at the end of the input.
  };

  absl::Status Initialize() override {
    const InterleaveDataset& op = dataset();
    std::optional<OrderedQueue::Options> calls;
    model_node().SetInterleave(op.cycle_);
    if (op.parallel_) {
      open_ahead_ =
          op.open_ahead_ == kAutoTune ? 1 + op.cycle_ / 8 : op.open_ahead_;
      readers_node_ = &model_node().Input(1, "/read");
      readers_node_->SetInterleave(op.cycle_);
      parallelism_ =
          &readers_node_->AddParameter(model::kParallelism, op.parallelism_, 1,
                                       std::min(op.cycle_, kMaxReaders));
      if (op.buffer_size_ != kAutoTune) {
        buffer_size_ = &readers_node_->AddParameter(model::kBufferSize,
                                                    op.buffer_size_, 1, 1);
      }
      model::Node& node = model_node().Input(0, "/open");
      calls = ParallelCalls(op.function_, *this, node, op.parallelism_);
      calls->buffer_size =
          &node.AddParameter(model::kBufferSize, op.cycle_, 1, 1);
    } else {
      caller_.emplace(op.function_, *this);
    }
    return input_.Open(op.inputs()[0], InputContext(), std::move(calls));
  }

  // Goes on to an inner dataset that may have more, or returns false at the
  // end.
  absl::StatusOr<bool> FindInner() {
    while (!input_ended_ || open_ > 0) {
      if (turn_ == cycle_.size() && !input_ended_) cycle_.emplace_back();
      if (turn_ == cycle_.size() ||
          (input_ended_ && !Current().stream.is_open())) {
        NextTurn();
      } else if (!Current().stream.is_open()) {
        HR_RETURN_IF_ERROR(FillCurrent());
      } else {
        return true;
      }
    }
    return false;
  }

  absl::StatusOr<bool> Next(Element& element) override {
    while (true) {
      if (turn_ == cycle_.size() || !Current().stream.is_open()) {
        HR_ASSIGN_OR_RETURN(const bool found, FindInner());
        if (!found) return false;
      }
      // Inner datasets that were started would compute what a restore discards.
      if (dataset().parallel_ && !(dataset().computes_ && KnowsOfNoErrors())) {
        HR_ASSIGN_OR_RETURN(const bool ready, LookAhead());
        if (!ready) continue;
      }
      Inner& inner = Current();
      absl::StatusOr<bool> result = inner.stream.position() == 0
                                        ? ReadFirst(inner, element)
                                        : inner.stream.GetNext(element);
      if (!result.ok()) return inner.origin.Blame(result.status());
      if (*result) {
        if (element.origin.file.empty()) element.origin = inner.origin;
        if (++taken_in_turn_ >= dataset().block_) NextTurn();
        return true;
      }
      CloseCurrent();
    }
  }

  // An error does not count towards a block.
  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (!dataset().computes_ || !KnowsOfNoErrors())
      return IteratorBase::Skip(count);
    int64_t skipped = 0;
    while (skipped < count) {
      HR_ASSIGN_OR_RETURN(const bool found, FindInner());
      if (!found) break;
      Stream& stream = Current().stream;
      const int64_t before = stream.position();
      const int64_t wanted = std::clamp<int64_t>(
          dataset().block_ - taken_in_turn_, 1, count - skipped);
      HR_RETURN_IF_ERROR(stream.DiscardUpTo(before + wanted));
      const int64_t dropped = stream.position() - before;
      skipped += dropped;
      taken_in_turn_ += dropped;
      if (dropped < wanted) {
        CloseCurrent();
      } else if (taken_in_turn_ >= dataset().block_) {
        NextTurn();
      }
    }
    return skipped;
  }

  void CloseCurrent() {
    Current() = {};
    --open_;
    NextTurn();
  }

  Inner& Current() { return cycle_[turn_]; }

  void NextTurn() {
    taken_in_turn_ = 0;
    if (++turn_ >= (input_ended_ ? cycle_.size() : dataset().cycle_)) turn_ = 0;
  }

  absl::Status FillCurrent() {
    if (ahead_.empty()) ahead_.push_back(Open());
    Inner inner = std::move(ahead_.front());
    ahead_.pop_front();
    HR_RETURN_IF_ERROR(inner.error);
    input_ended_ = !inner.stream.is_open();
    if (input_ended_) return absl::OkStatus();
    Current() = std::move(inner);
    ++open_;
    return absl::OkStatus();
  }

  // Takes the input's next result.
  Inner Open() {
    Inner inner = {input_.position(), input_.Save()};
    inner.error = OpenStream(inner);
    return inner;
  }

  absl::Status OpenStream(Inner& inner) {
    Element element;
    HR_ASSIGN_OR_RETURN(const bool found, input_.GetNext(element));
    input_drained_ = !found;
    if (!found) return absl::OkStatus();
    if (caller_) HR_RETURN_IF_ERROR(caller_->Apply(inner.position, element));
    inner.origin = element.origin;
    HR_ASSIGN_OR_RETURN(DatasetPtr result,
                        DatasetBase::FromTensor(element.components[0]));
    HR_RETURN_IF_ERROR(
        Describe(CheckDtypes(*result, *dataset().element_spec())));

    IteratorContext context = InputContext(1);
    context.random = random().At(inner.position);
    std::optional<OrderedQueue::Options> queue;
    if (dataset().parallel_) {
      queue = {.node = readers_node_,
               .parallelism = parallelism_,
               .buffer_size = buffer_size_,
               .shared_readers = &readers_};
    }
    return inner.stream.Open(std::move(result), context, std::move(queue));
  }

  // Opens and starts the inner datasets whose turn is coming, as far as the
  // input has them ready. Returns whether to read the current one now; if not,
  // which only deterministic=False allows, its turn is over.
  absl::StatusOr<bool> LookAhead() {
    constexpr std::chrono::milliseconds kMoment(1);
    const int64_t vacant = dataset().cycle_ - open_;
    while (!input_drained_ && std::ssize(ahead_) - open_ahead_ < vacant &&
           input_.queue().Poll(position() == 0 ? kMoment : 0 * kMoment)) {
      Inner& inner = ahead_.emplace_back(Open());
      if (inner.stream.is_open()) inner.stream.queue().Poll();
      if (cancelled()) break;
    }
    if (dataset().ordered_ || open_ + ahead_.size() == 1) return true;
    const bool all_tried = misses_ >= open_;
    if (Current().stream.queue().Poll(all_tried ? kMoment : 0 * kMoment) ||
        (all_tried && readers_.load() == 0)) {
      misses_ = 0;
      return true;
    }
    misses_ = all_tried ? 0 : misses_ + 1;
    NextTurn();
    HR_RETURN_IF_ERROR(context().cancellation->Check());
    return false;
  }

  // Shards of one length end together, so if they are slow to start, as remote
  // files are, a whole cycle of them must be started early. The first cycle
  // cannot have been, and so shows nothing.
  absl::StatusOr<bool> ReadFirst(Inner& inner, Element& element) {
    constexpr int64_t kSlowStartNanos = 5'000'000;
    constexpr int64_t kMostOpenAhead = 64;  // Each may hold a descriptor.
    const InterleaveDataset& op = dataset();
    const int64_t most = std::min(op.cycle_, kMostOpenAhead);
    if (op.open_ahead_ != kAutoTune || open_ahead_ >= most ||
        inner.position < op.cycle_) {
      return inner.stream.GetNext(element);
    }
    const int64_t start = NowNanos();
    absl::StatusOr<bool> result = inner.stream.GetNext(element);
    if (NowNanos() - start > kSlowStartNanos) open_ahead_ = most;
    return result;
  }

  // The inner datasets are not stored. The input is restored to before the
  // oldest of them, and they are made again from its results.
  void State(Archive& archive) override {
    std::vector<int64_t> positions;
    int64_t end = ahead_.empty() ? input_.position() : ahead_.front().position;
    IteratorState mark;
    if (!archive.restoring()) {
      mark = ahead_.empty() ? input_.Save() : ahead_.front().mark;
      archive.Update(mark.refusal());
      if (!dataset().ordered_) archive.Update(UnorderedState().refusal());
      int64_t oldest = end;
      for (const Inner& inner : cycle_) {
        positions.push_back(inner.position);
        if (inner.position >= 0 && inner.position < oldest) {
          oldest = inner.position;
          mark = inner.mark;
        }
      }
    }
    archive.Field("turn", turn_);
    archive.Counter("taken_in_turn", taken_in_turn_);
    archive.Field("input_ended", input_ended_);
    archive.Field("positions", positions);
    archive.Counter("end", end);
    archive.Field("mark", mark);
    if (archive.restoring() &&
        !(archive.Check("turn", turn_ >= 0 && turn_ <= positions.size()) &&
          archive.Update(Reopen(mark, positions, end)))) {
      return;
    }
    for (Inner& inner : cycle_) {
      if (inner.stream.is_open()) archive.Input(inner.stream);
    }
  }

  absl::Status Reopen(const IteratorState& mark,
                      const std::vector<int64_t>& positions, int64_t end) {
    HR_RETURN_IF_ERROR(input_.Restore(mark));
    std::vector<std::pair<int64_t, size_t>> in_order;
    for (int64_t position : positions) {
      in_order.emplace_back(position, in_order.size());
    }
    std::ranges::sort(in_order);
    cycle_.resize(positions.size());
    for (const auto& [position, slot] : in_order) {
      if (position < 0) continue;
      HR_RETURN_IF_ERROR(input_.DiscardUpTo(position));
      cycle_[slot] = Open();
      HR_RETURN_IF_ERROR(cycle_[slot].error);
      if (!cycle_[slot].stream.is_open()) {
        return Describe(FailedPrecondition(
            "the input is shorter than when the state was saved"));
      }
      ++open_;
    }
    input_drained_ = input_ended_;
    return input_.DiscardUpTo(end);
  }

  // For the parallel form.
  model::Node* readers_node_ = nullptr;
  const model::Parameter* parallelism_ = nullptr;
  const model::Parameter* buffer_size_ = nullptr;
  std::atomic<int> readers_{0};
  int64_t open_ahead_ = 0;
  int64_t misses_ = 0;
  // For the other. The parallel form calls the function in the input's queue.
  std::optional<FunctionCaller> caller_;

  Stream input_;
  std::deque<Inner> ahead_;
  bool input_drained_ = false;  // Its end is in `ahead_`, or has been taken.
  bool input_ended_ = false;    // Its end has been taken.
  std::vector<Inner> cycle_;    // Grows to the cycle length as needed.
  int64_t open_ = 0;
  int64_t turn_ = 0;
  int64_t taken_in_turn_ = 0;
};

std::unique_ptr<IteratorBase> InterleaveDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

absl::StatusOr<ElementSpec> InnerElement(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const ElementSpec results, MappedElement(c));
  return ReturnedElement(c, results);
}

void InterleaveOp(OpBuilder& op) {
  op.Attr("f: func")
      .Traits(kInterleaves | kSplits | kPerElement)
      .With(DatasetOp<InterleaveDataset>(InnerElement));
}

HR_REGISTER_OP(
    "FlatMapDataset(input_dataset: variant, other_arguments: [Targuments]) -> "
    "(handle: variant)")
    .With(InterleaveOp);

HR_REGISTER_OP(
    "InterleaveDataset(input_dataset: variant, other_arguments: [Targuments], "
    "cycle_length: int64, block_length: int64) -> (handle: variant)")
    .With(InterleaveOp);

HR_REGISTER_OP(
    "ParallelInterleaveDatasetV4(input_dataset: variant, other_arguments: "
    "[Targuments], cycle_length: int64, block_length: int64, "
    "buffer_output_elements: int64, prefetch_input_elements: int64, "
    "num_parallel_calls: int64) -> (handle: variant)")
    .Traits(kAsync | kBuffers)
    .Sequential("InterleaveDataset")
    .With(DeterministicAttr)
    .With(InterleaveOp);

HR_REGISTER_OP(
    "LegacyParallelInterleaveDatasetV2(input_dataset: variant, "
    "other_arguments: "
    "[Targuments], cycle_length: int64, block_length: int64, "
    "buffer_output_elements: int64, prefetch_input_elements: int64) -> "
    "(handle: variant)")
    .Traits(kAsync)
    .Sequential("InterleaveDataset")
    .With(DeterministicAttr)
    .With(InterleaveOp);

}  // namespace
}  // namespace headrace
