#include "headrace/kernels/data/ops/chain_stream.h"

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
                     dataset().RunLength(input().position()));
      run.refusal = input().Save().refusal();
      for (const Tensor& stack : run.input.stacks()) {
        element.components.push_back(stack);
      }
      return run.input.size() > 0;
    }

    // Runs have their own marks, so the queue's are not used.
    IteratorState Save() override { return {}; }
    absl::Status Restore(const IteratorState& state) override {
      return input().Restore(state);
    }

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
                  std::min(ahead, chain_->max_rows()));
  caller_->Apply(run_.input, run_.pieces);
  return run_.input.size() > 0;
}

// What is left of a run is no part of the state, but is read again.
void ChainStream::State(Archive& archive) {
  if (queue_ == nullptr && piece_ == run_.pieces.size()) {
    return archive.Input(*input_);
  }
  IteratorState state = {run_.mark.fields, run_.mark.skip + used_};
  archive.Field("input", state);
  if (!archive.restoring()) {
    archive.Update(queue_ ? run_.refusal : input_->Save().refusal());
  } else if (archive.status().ok()) {
    run_.mark = state;
    archive.Update(queue_->Restore(state));
  }
}

}  // namespace headrace
