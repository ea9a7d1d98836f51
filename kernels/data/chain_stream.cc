#include "headrace/kernels/data/chain_stream.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "headrace/framework/model/model.h"

namespace headrace {
namespace {

using Run = ChainStream::Run;

constexpr int64_t kFirstRunLength = 8;
constexpr int64_t kLastRunLength = 256;

// The first component of a queue's element. The others are the run's tensors,
// which are there for the queue to weigh. Whoever has the element has the run.
struct QueuedRun final : VariantValue {
  static Run& Of(const Element& element) {
    const Variant& value = element.components[0].scalar<Variant>();
    return *static_cast<const QueuedRun&>(*value).run;
  }

  std::string_view type_name() const override { return "run"; }

  std::unique_ptr<Run> run = std::make_unique<Run>();
};

// The input of a vectorized op, cut into runs for its queue. It is built from
// the op's own node, and is seen by nothing else.
class RunDataset final : public DatasetBase {
 public:
  explicit RunDataset(std::shared_ptr<const StageChain> chain)
      : chain_(std::move(chain)) {}

 private:
  absl::Status Initialize() override {
    if (!arguments("batch_size").empty()) {
      HR_ASSIGN_OR_RETURN(batch_size_, Positive("batch_size"));
    }
    return absl::OkStatus();
  }

  // Runs end where batches do, if nothing fails or is dropped.
  int64_t RunLength(int64_t position) const {
    return std::min(chain_->max_rows(),
                    batch_size_ ? *batch_size_ - position % *batch_size_
                                : GrowingRunLength(position));
  }

  class Iterator final : public UnaryIterator<RunDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      element.SetScalar<Variant>(std::make_shared<QueuedRun>());
      element.origin.Clear();
      Run& run = QueuedRun::Of(element);
      run.mark = marker_.Mark(input());
      run.input.Read(input(), dataset().chain_->row_spec(),
                     limit_.Next(dataset().RunLength(input().position())));
      run.refusal = input().Save().refusal();
      for (const Tensor& stack : run.input.stacks()) {
        element.components.push_back(stack);
      }
      return run.input.size() > 0;
    }

    // These are for before the queue has started, and count the input's results
    // rather than runs. Runs have their own marks, so the queue's are not used.
    IteratorState Save() override { return input().Save(); }
    absl::Status Restore(const IteratorState& state) override {
      HR_RETURN_IF_ERROR(input().Restore(state));
      set_position(input().position());
      return absl::OkStatus();
    }
    absl::StatusOr<int64_t> Skip(int64_t count) override {
      const int64_t before = input().position();
      HR_RETURN_IF_ERROR(input().Discard(count));
      limit_.Reset();
      return input().position() - before;
    }

    RunLimit limit_;
    Marker marker_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  const std::shared_ptr<const StageChain> chain_;
  std::optional<int64_t> batch_size_;
};

class RunTransform final : public ElementTransform {
 public:
  RunTransform(const StageChain& chain, const RandomState& random,
               const IteratorContext& context)
      : caller_(chain, random, context) {}

  absl::Status Apply(int64_t /*position*/, Element& element) override {
    element.components.resize(1);
    Run& run = QueuedRun::Of(element);
    caller_.Apply(run.input, run.pieces);
    for (const Piece& piece : run.pieces) {
      for (const Column& column : piece.rows.columns) {
        element.components.push_back(column.values);
      }
    }
    return absl::OkStatus();
  }

 private:
  ChainCaller caller_;
};

}  // namespace

void DeclareVectorizedOp(OpBuilder& op, ElementFunction element,
                         std::shared_ptr<DatasetBase> (*make)(ChainPlan)) {
  // The functions are vectorized once for the node, though a function that
  // holds it makes a dataset at each call.
  const auto factory = [make](const Node& node) -> absl::StatusOr<Kernel> {
    const int64_t parallelism = node.attr("parallelism").i();
    if (parallelism < kAutoTune) {
      return InvalidArgument("parallelism must be at least 0 or AUTOTUNE, not ",
                             parallelism);
    }
    HR_ASSIGN_OR_RETURN(auto chain, StageChain::Compile(node));
    return [=](KernelContext& ctx) -> absl::Status {
      ChainPlan plan = {chain, parallelism};
      if (parallelism != 0) {
        const auto runs = std::make_shared<RunDataset>(chain);
        HR_RETURN_IF_ERROR(DatasetBase::Build(runs, ctx));
        plan.runs = runs;
      }
      return DatasetBase::Build(make(std::move(plan)), ctx);
    };
  };
  op.Attr("functions: list(func)")
      .Attr("filters: list(bool)")
      .Attr("parallelism: int = 0")
      .Factory(factory);
  DeclareDatasetOp(op, element);
}

int64_t GrowingRunLength(int64_t position) {
  return std::clamp(position, kFirstRunLength, kLastRunLength);
}

absl::Status ChainStream::Open(const ChainPlan& plan, DatasetPtr input,
                               const IteratorBase& stage, model::Node& node) {
  chain_ = plan.chain.get();
  // A queue reads whole runs, and could hold a result back for an element that
  // is not needed and does not come.
  if (plan.runs == nullptr || input->Involves(kBlocking | kSideEffect)) {
    caller_.emplace(*chain_, stage.random(), stage.context());
    HR_ASSIGN_OR_RETURN(
        input_, IteratorBase::Create(std::move(input), stage.InputContext()));
    return absl::OkStatus();
  }
  model::Node& calls = node.Input(0, "/map");
  HR_ASSIGN_OR_RETURN(
      queue_,
      OrderedQueue::Create(
          plan.runs, stage.InputContext(),
          {.node = &calls,
           .make_transform =
               [chain = chain_,
                random = stage.random()](const IteratorContext& context) {
                 return std::make_unique<RunTransform>(*chain, random, context);
               },
           .parallelism =
               &calls.AddParameter(model::kParallelism, plan.parallelism, 1,
                                   calls.model().budgets().cpus)}));
  return absl::OkStatus();
}

absl::StatusOr<ChainStream::Part> ChainStream::Take(int64_t most,
                                                    int64_t ahead) {
  while (piece_ == run_.pieces.size()) {
    HR_ASSIGN_OR_RETURN(const bool found, NextRun(ahead));
    if (!found) return Part();
  }
  const auto& [status, rows] = run_.pieces[piece_];
  const Part part = {&rows, row_, row_ + std::min(rows.size() - row_, most),
                     &run_.input};
  used_ =
      rows.positions.flat<int64_t>()[part.end - 1] + 1 - run_.input.position();
  row_ = part.end;
  if (row_ == rows.size()) {
    row_ = 0;
    ++piece_;
  }
  HR_RETURN_IF_ERROR(status);
  return part;
}

void ChainStream::Release() {
  if (piece_ < run_.pieces.size()) return;
  run_.pieces.clear();
  piece_ = 0;
}

absl::StatusOr<bool> ChainStream::NextRun(int64_t ahead) {
  Release();
  if (queue_ != nullptr) {
    Element element;
    HR_ASSIGN_OR_RETURN(const bool found, queue_->GetNext(element));
    used_ = found ? 0 : run_.input.size();
    if (found) run_ = std::move(QueuedRun::Of(element));
    return found;
  }
  used_ = 0;
  run_.mark = marker_.Mark(*input_);
  run_.input.Read(*input_, chain_->row_spec(),
                  limit_.Next(std::min(ahead, chain_->max_rows())));
  caller_->Apply(run_.input, run_.pieces);
  return run_.input.size() > 0;
}

// What is left of a run is no part of the state, but is read again.
IteratorState ChainStream::Save() {
  if (queue_ == nullptr && piece_ == run_.pieces.size()) return input_->Save();
  const absl::Status refusal = queue_ ? run_.refusal : input_->Save().refusal();
  if (refusal.ok()) return {run_.mark.fields, run_.mark.skip + used_};
  return {std::make_shared<IteratorState::Fields>(
      IteratorState::Fields{.refusal = refusal})};
}

absl::StatusOr<int64_t> ChainStream::Restore(const IteratorState& state) {
  if (queue_ == nullptr) {
    HR_RETURN_IF_ERROR(input_->Restore(state));
    return input_->position();
  }
  HR_RETURN_IF_ERROR(queue_->Restore(state));
  run_.mark = queue_->Save();
  return queue_->position();
}

void ChainStream::State(const IteratorBase& stage, int later,
                        Archive& archive) {
  const int64_t levels =
      stage.context().has_layout_1 ? 0 : chain_->num_filters() + later - 1;
  archive.Within(levels, stage.position(), [this](Archive& own) {
    IteratorState state = own.restoring() ? IteratorState() : Save();
    own.Field("input", state);
    if (own.restoring() && own.status().ok())
      own.Update(Restore(state).status());
  });
}

absl::StatusOr<int64_t> ChainStream::Discard(int64_t count,
                                             const IteratorContext& context) {
  int64_t dropped = 0;
  for (int64_t some = 1; some > 0 && dropped < count; dropped += some) {
    HR_RETURN_IF_ERROR(context.cancellation->Check());
    HR_ASSIGN_OR_RETURN(some, DiscardSome(count - dropped));
  }
  return dropped;
}

absl::StatusOr<int64_t> ChainStream::DiscardSome(int64_t count) {
  if (piece_ < run_.pieces.size() || (queue_ != nullptr && queue_->started())) {
    const absl::StatusOr<Part> part = Take(count, /*ahead=*/1);
    return part.ok() ? part->size() : 1;
  }
  if (queue_ == nullptr) {
    const int64_t before = input_->position();
    HR_RETURN_IF_ERROR(input_->Discard(count));
    limit_.Reset();
    return input_->position() - before;
  }
  const int64_t before = queue_->position();
  HR_RETURN_IF_ERROR(queue_->Discard(count));
  run_.mark = queue_->Save();
  used_ = 0;
  return queue_->position() - before;
}

}  // namespace headrace
