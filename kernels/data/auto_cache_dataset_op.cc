// Keeps the first whole pass over its input, if that proves small and costly,
// and serves later ones from it while no file has changed. The pass
// `auto_cache` puts it only after stages that yield the same every time.
//
// Its state is always that of its input: while it serves, one that the input
// had. So a checkpoint does not tell whether it was there.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/platform/resource_limits.h"
#include "headrace/kernels/data/checkpoint/source_record.h"
#include "headrace/kernels/data/runtime/shelf.h"

namespace headrace {
namespace {

// Making the elements again must cost several times as much as copying them.
constexpr double kMinNanosPerByte = 0.25;
// Likewise for reading its files, which each pass does to see that they are the
// same.
constexpr double kMinNanosPerFileByte = 1;
// Files are hashed before they are read, which must not hold up a large job. So
// only this much is, beyond what the work so far has paid for.
constexpr int64_t kBytesHashedAhead = 256 << 20;
// This many elements tell the size of all.
constexpr int64_t kTellingElements = 16;
// How much may be added between two looks at the system's memory.
constexpr int64_t kBytesPerLook = 16 << 20;

bool IsMemoryShort() {
  return AvailableMemory() < 2 * (KeptPass::BytesOfAll() + kBytesPerLook);
}

class AutoCacheDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(max_bytes_, Positive("max_bytes"));
    HR_ASSIGN_OR_RETURN(const Variant given, Scalar<Variant>("shelf"));
    shelf_ = std::dynamic_pointer_cast<const ResultShelf>(
        given != nullptr ? given : ResultShelf::New());
    return shelf_ != nullptr ? absl::OkStatus()
                             : InvalidArgument("expected a shelf");
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  int64_t max_bytes_ = 0;
  std::shared_ptr<const ResultShelf> shelf_;
};

class AutoCacheDataset::Iterator final
    : public DatasetIterator<AutoCacheDataset> {
 public:
  IteratorState Save() override {
    return serving_ != nullptr ? serving_->StateAt(position(), has_ended_)
                               : input_->Save();
  }

  // Only the input can tell what its state means, so the rest of this pass is
  // its.
  absl::Status Restore(const IteratorState& state) override {
    if (state.fields == nullptr && state.skip == 0) return state.refusal();
    OnlyPassOn();
    HR_RETURN_IF_ERROR(input_->Restore(state));
    set_position(input_->position());
    return absl::OkStatus();
  }

 private:
  absl::Status Initialize() override {
    held_.emplace(model_node());
    max_bytes_ = std::min(dataset().max_bytes_,
                          model_node().model().memory().budget() / 2);
    IteratorContext context = InputContext();
    context.sources = &sources_.emplace(SourceRecord::kShelf, context.sources);
    sources_->AllowHashing(kBytesHashedAhead);
    HR_ASSIGN_OR_RETURN(input_, Create(dataset().inputs()[0], context));
    return absl::OkStatus();
  }

  const ResultShelf& shelf() const { return *dataset().shelf_; }

  // At the first request, when the input would look at its files too.
  void Decide() {
    is_decided_ = true;
    std::shared_ptr<const KeptPass> kept = shelf().pass();
    if (kept != nullptr && (!kept->IsCurrent() || IsMemoryShort()))
      shelf().Keep(kept = nullptr);
    if (kept == nullptr) {
      filling_ = shelf().Begin(*dataset().element_spec(), max_bytes_);
      if (filling_ == nullptr) return OnlyPassOn();
      cpu_before_ = model_node().InputCpuNanos();
      return;
    }
    serving_ = std::move(kept);
    sources_->Stop();
    for (const Source& source : serving_->sources())
      SourceRecord::Note(context().sources, source);
    held_->Set(serving_->results().bytes());
    model_node().AddFigure("passes from memory").Add(1);
  }

  void OnlyPassOn() {
    is_decided_ = true;
    filling_.reset();
    sources_->Stop();
    held_->Set(0);
  }

  void Refuse(std::string_view figure) {
    shelf().Refuse(max_bytes_);
    model_node().AddFigure(figure).Add(1);
    OnlyPassOn();
  }

  absl::StatusOr<bool> Next(Element& element) override {
    if (!is_decided_) Decide();
    if (serving_ != nullptr) {
      has_ended_ = position() == serving_->results().size();
      return serving_->results().Get(position(), element);
    }
    if (filling_ == nullptr) return input_->GetNext(element);
    if (filling_->wants_state()) {
      filling_->AddState(input_->Save());
      sources_->AllowHashing(
          kBytesHashedAhead +
          static_cast<int64_t>(CpuNanos() / kMinNanosPerFileByte));
    }
    absl::StatusOr<bool> result = input_->GetNext(element);
    // A restore must know of errors, also of those that were ignored.
    if (!result.ok() || cancelled() || context().any_failed == nullptr ||
        *context().any_failed) {
      OnlyPassOn();
    } else if (const absl::Status failure = sources_->failure();
               absl::IsFailedPrecondition(failure)) {
      Refuse("passes of files too remote or large to check");
    } else if (!failure.ok()) {
      OnlyPassOn();
    } else if (*result) {
      filling_->Add(element);
      Weigh();
    } else {
      Finish();
    }
    return result;
  }

  void Weigh() {
    const ResultStore& results = filling_->results();
    const double all = static_cast<double>(results.bytes()) / results.size() *
                       dataset().cardinality();
    if (results.bytes() > max_bytes_ ||
        (results.size() >= kTellingElements && all > 2.0 * max_bytes_)) {
      return Refuse("passes too large to keep");
    }
    // Other datasets may let go of theirs, so these two are tried again.
    if (KeptPass::BytesOfAll() > max_bytes_) return OnlyPassOn();
    if (results.bytes() < next_look_) return;
    next_look_ = results.bytes() + kBytesPerLook;
    held_->Set(results.bytes());
    if (IsMemoryShort()) OnlyPassOn();
  }

  double CpuNanos() { return model_node().InputCpuNanos() - cpu_before_; }

  void Finish() {
    filling_->Finish(input_->Save(), *sources_);
    const int64_t bytes = filling_->results().bytes();
    if (CpuNanos() < kMinNanosPerByte * bytes +
                         kMinNanosPerFileByte * filling_->SourceBytes()) {
      return Refuse("passes too cheap to keep");
    }
    shelf().Keep(std::move(filling_));
    held_->Set(bytes);
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (!is_decided_) Decide();
    if (serving_ != nullptr) {
      const int64_t left = serving_->results().size() - position();
      has_ended_ = count > left;
      return std::min(count, left);
    }
    OnlyPassOn();
    HR_RETURN_IF_ERROR(input_->Discard(count));
    return input_->position() - position();
  }

  absl::Status PickAll(absl::Span<const int64_t> positions,
                       std::vector<Element>& picked) override {
    if (!is_decided_) Decide();
    if (serving_ != nullptr) return IteratorBase::PickAll(positions, picked);
    OnlyPassOn();
    HR_RETURN_IF_ERROR(input_->Pick(positions, picked));
    set_position(input_->position());
    return absl::OkStatus();
  }

  void State(Archive& archive) override { archive.Check("no state", false); }

  int64_t max_bytes_ = 0;
  std::optional<model::FixedBuffer> held_;
  std::optional<SourceRecord> sources_;
  std::unique_ptr<IteratorBase> input_;
  bool is_decided_ = false;

  // At most one of these is set.
  std::shared_ptr<const KeptPass> serving_;
  std::shared_ptr<KeptPass> filling_;

  bool has_ended_ = false;
  double cpu_before_ = 0;
  int64_t next_look_ = 0;
};

std::unique_ptr<IteratorBase> AutoCacheDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

// It has no traits that would let a later pass move anything across it.
HR_REGISTER_OP(
    "_AutoCacheDataset(input_dataset: variant, max_bytes: int64, shelf: "
    "resource) "
    "-> (handle: variant)")
    .Traits(kRearranges)
    .With(DatasetOp<AutoCacheDataset>(SameElement));

}  // namespace

}  // namespace headrace
