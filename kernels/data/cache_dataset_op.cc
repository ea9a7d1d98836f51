// Keeps the results of the first iterator that reaches the end of its input,
// and serves later iterators from those. Errors are kept too, so an input that
// repeats itself gives the same results whether or not the cache is complete.
// But a pass that meets an outage is not kept.
//
// The saved state has no elements. An iterator that is restored while the cache
// is empty fills it again, with the same draws. For that, the input draws as
// it would where the cache was made, in whichever epoch of a repeat it runs,
// and a complete cache keeps the keys that it was filled with. After the cut of
// a divided pipeline, each lane has a pass of its own.
//
// With a file's name the op is stored/file_cache_dataset.cc instead.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/random_access.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/checkpoint/source_record.h"
#include "headrace/kernels/data/result_store.h"
#include "headrace/kernels/data/stored/file_cache_dataset.h"

namespace headrace {
namespace {

// The results of one pass over the input.
class Pass : public ResultStore {
 public:
  // `context` is that of the input's iterator, whose sources this then logs.
  Pass(const DatasetBase& input, IteratorContext& context, std::string draws)
      : ResultStore(*input.element_spec()),
        draws_(std::move(draws)),
        lane_(context.random.lane),
        sources_(SourceRecord::kMemoryCache, context.sources) {
    context.sources = &sources_;
  }

  const std::string& draws() const { return draws_; }  // See kDrawsAttr.
  int64_t lane() const { return lane_; }
  const SourceRecord& sources() const { return sources_; }

 private:
  const std::string draws_;
  const int64_t lane_;
  SourceRecord sources_;
};

// It is an argument of the dataset, so every pipeline made from that shares it.
class MemoryCache final : public VariantValue {
 public:
  explicit MemoryCache(const RandomState& random = {},
                       std::string_view lasting_lineage = "")
      : random_(random), lineage_(lasting_lineage) {}

  std::string_view type_name() const override { return "memory cache"; }
  std::optional<std::string> Identity() const override { return ""; }

  const RandomState& random() const { return random_; }
  Lineage& lineage() const { return lineage_; }

  // Null until a pass with these draws is complete.
  std::shared_ptr<const Pass> Get(std::string_view draws, int64_t lane) const {
    const MutexLock lock(mu_);
    const std::shared_ptr<const Pass>& pass = passes_[lane];
    return pass != nullptr && pass->draws() == draws ? pass : nullptr;
  }
  void Offer(std::shared_ptr<const Pass> pass) const {
    const MutexLock lock(mu_);
    std::shared_ptr<const Pass>& kept = passes_[pass->lane()];
    if (kept == nullptr || kept->draws() != pass->draws()) kept.swap(pass);
  }

 private:
  const RandomState random_;
  mutable Lineage lineage_;
  mutable Mutex mu_;
  mutable std::map<int64_t, std::shared_ptr<const Pass>> passes_
      ABSL_GUARDED_BY(mu_);
};

class PassAccess final : public StatelessAccess {
 public:
  explicit PassAccess(std::shared_ptr<const Pass> pass)
      : pass_(std::move(pass)) {}

  int64_t size() const override { return pass_->size(); }
  absl::Status Read(int64_t index, Element& element) const override {
    return pass_->Get(index, element).status();
  }

 private:
  const std::shared_ptr<const Pass> pass_;
};

class CacheDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(Scalar<String>("filename").status());
    HR_ASSIGN_OR_RETURN(const Variant cache, Scalar<Variant>("cache"));
    cache_ = dynamic_cast<const MemoryCache*>(cache.get());
    if (cache_ == nullptr) return InvalidArgument("expected a memory cache");
    if (const AttrValue* draws = node().attrs().Find(kDrawsAttr)) {
      draws_ = draws->s();
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }
  Lineage& lineage() const override { return cache_->lineage(); }
  bool IsMemoryCache() const override { return true; }
  bool NeedsKeys() const override { return Involves(kRandom); }

  std::shared_ptr<const Pass> FindPass(const IteratorContext& context) const {
    const int64_t lane = LaneOf(context);
    std::shared_ptr<const Pass> pass = cache_->Get(draws_, lane);
    if (pass == nullptr) return own_.Get(draws_, lane);
    lineage().Keep(draws_);
    return pass;
  }

  void Offer(std::shared_ptr<Pass> pass) const {
    pass->Finish();
    if (const absl::Status outage = pass->sources().failure(); !outage.ok()) {
      return WarnOnce(absl::StrCat(
          node().Describe(),
          " keeps no pass that lacks elements for a passing reason. ",
          absl::StatusCodeToString(outage.code()),
          " errors were ignored before it"));
    }
    (lineage().Keep(draws_) ? *cache_ : own_).Offer(std::move(pass));
  }

  // Any other cache is the same for all the lanes that read it.
  int64_t LaneOf(const IteratorContext& context) const {
    const bool is_divided = node().attrs().Find(kSeparableAttr) != nullptr;
    return is_divided ? context.random.lane : 0;
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (input().Involves(kRandom)) {
      return FailedPrecondition(
          node().Describe(),
          " does not support random access after a random stage, since "
          "another run would hold other elements. Give it a file's name");
    }
    std::shared_ptr<const Pass> pass = FindPass(options.context);
    if (pass == nullptr) {
      HR_ASSIGN_OR_RETURN(pass, Fill(options.context));
    }
    pass->sources().Tell(options.context.sources);
    return std::make_unique<PassAccess>(std::move(pass));
  }

  absl::StatusOr<std::shared_ptr<const Pass>> Fill(
      IteratorContext context) const {
    if (cardinality() == kInfiniteCardinality) {
      return FailedPrecondition(node().Describe(), ": the input has no end");
    }
    context.random.lane = LaneOf(context);
    const auto pass = std::make_shared<Pass>(*inputs()[0], context, draws_);
    HR_ASSIGN_OR_RETURN(const auto input,
                        IteratorBase::Create(inputs()[0], context));
    for (Element element;;) {
      const absl::StatusOr<bool> result = input->GetNext(element);
      if (input->cancelled()) return context.cancellation->Check();
      if (IsOutage(result.status())) return result.status();
      if (result.ok() && !*result) break;
      result.ok() ? pass->Add(element) : pass->Add(result.status());
    }
    HR_RETURN_IF_ERROR(pass->sources().failure());
    Offer(pass);
    return pass;
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  const MemoryCache* cache_ = nullptr;
  // For this pipeline's later epochs, if one with other draws finished first.
  const MemoryCache own_;
  std::string draws_;
};

class CacheDataset::Iterator final : public DatasetIterator<CacheDataset> {
  absl::Status Initialize() override {
    held_.emplace(model_node());
    pass_ = dataset().FindPass(context());
    held_->Set(pass_ == nullptr ? 0 : pass_->bytes());
    if (pass_ != nullptr) {
      pass_->sources().Tell(context().sources);
      return absl::OkStatus();
    }
    IteratorContext context = InputContext();
    context.random = dataset().cache_->random();
    context.random.lane = dataset().LaneOf(this->context());
    pass_ = filling_ =
        std::make_shared<Pass>(*source(), context, dataset().draws_);
    HR_ASSIGN_OR_RETURN(input_, Create(source(), context));
    return absl::OkStatus();
  }

  const DatasetPtr& source() const { return dataset().inputs()[0]; }

  absl::StatusOr<bool> Next(Element& element) override {
    if (input_ == nullptr) return pass_->Get(next_++, element);
    absl::StatusOr<bool> result = input_->GetNext(element);
    if (filling_ != nullptr && result.value_or(false)) filling_->Add(element);
    NoteRead(result);
    return result;
  }

  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
    const int64_t before = run.size();
    if (input_ == nullptr && pass_->GetBlock(next_, limit, run)) {
      next_ += run.size() - before;
      return true;
    }
    if (input_ == nullptr || !source()->yields_runs()) {
      return IteratorBase::NextRun(limit, run);
    }
    // Stacking would copy rows of which the store can keep views.
    read_.Start(0);
    absl::StatusOr<bool> result = input_->GetRun(limit, read_);
    for (RowBlock& block : read_.blocks()) {
      if (filling_ != nullptr) filling_->Add(block);
      run.Add(std::move(block));
    }
    NoteRead(result);
    return result;
  }

  // Follows the elements that the read gave.
  void NoteRead(const absl::StatusOr<bool>& result) {
    if (filling_ == nullptr) return;
    if (cancelled() || IsOutage(result.status())) return filling_.reset();
    if (!result.ok()) return filling_->Add(result.status());
    // take(n) of n elements never asks for the end.
    const bool is_whole =
        !*result || (filling_->size() == dataset().cardinality() &&
                     !filling_->has_errors());
    if (is_whole) dataset().Offer(std::move(filling_));
    if (is_whole || pass_->size() >= next_weighing_) {
      held_->Set(pass_->bytes());
      next_weighing_ = pass_->size() + 64;
    }
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    if (input_ != nullptr) return IteratorBase::Skip(count);
    const int64_t skipped = std::min(count, pass_->size() - next_);
    next_ += skipped;
    return skipped;
  }

  void State(Archive& archive) override {
    if (archive.restoring()) {
      const absl::StatusOr<int64_t> skipped = Skip(position());
      if (!archive.Update(skipped.status())) return;
      archive.Check("position", *skipped == position());
    } else if (input_ != nullptr) {
      archive.Update(input_->Save().refusal());
    }
  }

  std::optional<model::FixedBuffer> held_;
  std::shared_ptr<const Pass> pass_;
  int64_t next_ = 0;  // For reading `pass_`, if it was complete at the start.
  // Otherwise the input is read, and until it ends `pass_` is being filled.
  std::unique_ptr<IteratorBase> input_;
  std::shared_ptr<Pass> filling_;
  ElementRun read_{ElementRun::Use::kHandOver};
  int64_t next_weighing_ = 0;
};

std::unique_ptr<IteratorBase> CacheDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

// Gives the dataset a new cache if it comes with none.
absl::Status BuildCacheDataset(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const String filename, ctx.ScalarInput<String>(1));
  if (!filename.empty()) return stored::BuildFileCache(ctx);
  HR_ASSIGN_OR_RETURN(const Variant given, ctx.ScalarInput<Variant>(2));
  const Tensor cache = Tensor::Resource(
      given != nullptr ? given
                       : std::make_shared<MemoryCache>(
                             ctx.call().random, LastingLineageOf(ctx.node())));
  const Tensor* const inputs[] = {&ctx.input(0), &ctx.input(1), &cache};
  Tensor* const outputs[] = {&ctx.output(0)};
  KernelContext::Binding binding = {&ctx.node(), inputs, outputs};
  KernelContext with_cache(binding, ctx.call());
  return DatasetBase::Build(std::make_shared<CacheDataset>(), with_cache);
}

// It is neither kOneToOne nor kPassThrough, since nothing may move across it.
HR_REGISTER_OP(
    "CacheDatasetV2(input_dataset: variant, filename: string, cache: resource) "
    "-> (handle: variant)")
    .Traits(kRearranges | kCaches | kReadsToEnd | kMakesRuns | kPassesRuns)
    .With([](OpBuilder& op) { DeclareDatasetOp(op, SameElement); })
    .Compute(BuildCacheDataset);

HR_REGISTER_OP("DummyMemoryCache() -> (handle: resource)")
    .Traits(kInfallible)
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      ctx.set_output(0, Tensor::Resource(nullptr));
      return absl::OkStatus();
    });

}  // namespace
}  // namespace headrace
