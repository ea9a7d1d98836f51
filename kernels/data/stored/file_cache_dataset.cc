// Caches in files, and snapshots. An iterator reads the file if it is current,
// and otherwise reads the input and writes the file as it goes. Its results are
// the same either way.
//
// The saved state has no elements. An iterator that is restored while there is
// no file runs the pass again from its start, with the same random draws.

#include "headrace/kernels/data/stored/file_cache_dataset.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/kernels/data/stored/cache_file.h"
#include "headrace/kernels/data/stored/file_handle.h"

namespace headrace::stored {
namespace {

// Has the arguments (input_dataset, a location, cache).
class CachingDataset : public DatasetBase {
 protected:
  absl::Status InitializeFile(std::string_view location_argument,
                              bool is_snapshot, bool sharded) {
    HR_ASSIGN_OR_RETURN(const String location,
                        Scalar<String>(location_argument));
    if (location.empty()) return InvalidArgument("the path is empty");
    HR_ASSIGN_OR_RETURN(const Variant cache, Scalar<Variant>("cache"));
    const auto* key = dynamic_cast<const CacheKey*>(cache.get());
    if (key == nullptr) return InvalidArgument("expected a cache key");
    HR_ASSIGN_OR_RETURN(
        const bool compress,
        WantsCompression(is_snapshot ? attr("compression").s() : ""));
    HR_RETURN_IF_ERROR(CheckStorable(*input().element_spec(), sharded));
    file_.emplace(CacheFile::Options{.input = inputs()[0],
                                     .key = key,
                                     .location = std::string(location.view()),
                                     .is_snapshot = is_snapshot,
                                     .format = {compress, sharded}});
    return absl::OkStatus();
  }

  const CacheFile& file() const { return *file_; }

 private:
  std::optional<CacheFile> file_;
};

// The same for writers that drew alike, as the ranks of one job do.
uint64_t ContentsOf(const proto::Manifest& manifest) {
  uint64_t hash = 0;
  for (const proto::Manifest::Shard& shard : manifest.shards()) {
    for (const proto::Manifest::Block& block : shard.blocks()) {
      hash = MixKeys(hash, block.checksum());
    }
  }
  return hash;
}

// What it takes to run a pass over the input again.
struct Pass {
  uint64_t number =
      0;  // The manifest's, or for a complete file its ContentsOf.
  RandomState random;
  // Whether this pipeline ran it. Another's stages had other random keys.
  bool is_own = false;
};

class FileCacheDataset final : public CachingDataset {
  absl::Status Initialize() override {
    const bool is_snapshot = arguments("filename").empty();
    return InitializeFile(is_snapshot ? "path" : "filename", is_snapshot,
                          /*sharded=*/false);
  }

  int64_t ComputeCardinality() const override { return input().cardinality(); }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    HR_ASSIGN_OR_RETURN(const auto stored, file().FindOrFill(options.context));
    return stored->NewRandomAccess(*element_spec());
  }

  class Iterator;
  std::unique_ptr<IteratorBase> NewIterator() const override;

  // Each pipeline has its own instance of a dataset, so these tell the iterator
  // of a later epoch what that of an earlier one did.
  void Remember(const Pass& pass) const {
    const MutexLock lock(mu_);
    if (pass.is_own) own_[pass.number] = pass;
  }
  Pass Recall(uint64_t number) const {
    const MutexLock lock(mu_);
    const auto found = own_.find(number);
    return found != own_.end() ? found->second : Pass{number};
  }

  mutable Mutex mu_;
  mutable std::map<uint64_t, Pass> own_ ABSL_GUARDED_BY(mu_);
};

class FileCacheDataset::Iterator final
    : public DatasetIterator<FileCacheDataset> {
  const CacheFile& file() const { return dataset().file(); }

  absl::StatusOr<bool> Next(Element& element) override {
    const WaitingFor waiting(context().cancellation);
    if (reader_ == nullptr && filling_ == nullptr) {
      if (std::exchange(failed_, true)) return false;
      HR_RETURN_IF_ERROR(Describe(Open()));
    }
    if (reader_ != nullptr) {
      if (next_ >= stored_->size()) return false;
      const absl::Status status = reader_->Read(next_++, element);
      if (status.ok()) return true;
      return Describe(DropIfDamaged(status));
    }
    absl::StatusOr<bool> result = filling_->Next(element);
    WarnOfFailure();
    return result;
  }

  absl::Status Open() {
    HR_ASSIGN_OR_RETURN(const auto stored, file().Find(InputContext()));
    if (stored != nullptr) {
      pass_ = dataset().Recall(stored->manifest().pass());
      pass_.number = ContentsOf(stored->manifest());
      StartReading(stored);
      return absl::OkStatus();
    }
    pass_ = {DrawEntropy(), file().random(), /*is_own=*/true};
    HR_RETURN_IF_ERROR(StartFilling());
    // A path that can never be written is a mistake; a full disk is a mishap.
    const absl::Status failure = filling_->failure();
    if (failure.ok() || absl::IsResourceExhausted(failure) ||
        absl::IsOutOfRange(failure)) {
      return absl::OkStatus();
    }
    filling_.reset();
    return failure;
  }

  void StartReading(std::shared_ptr<const StoredFile> stored) {
    stored_ = std::move(stored);
    reader_ = stored_->NewReader(*dataset().element_spec(), InputContext());
  }

  // Otherwise every later epoch and run would lose the same elements.
  absl::Status DropIfDamaged(const absl::Status& error) {
    if (!stored_->is_damaged() || std::exchange(dropped_, true) ||
        !RemoveFile(stored_->path()).ok()) {
      return error;
    }
    return Annotate(error, "", ". The next iterator writes the file anew");
  }

  absl::Status StartFilling(bool writes = true) {
    IteratorContext context = InputContext();
    context.random = pass_.random;
    HR_ASSIGN_OR_RETURN(
        filling_, file().Fill(context, writes ? std::optional(pass_.number)
                                              : std::nullopt));
    dataset().Remember(pass_);
    return absl::OkStatus();
  }

  // An error would be one more result, and so shift all that follow.
  void WarnOfFailure() {
    if (filling_->failure().ok() || std::exchange(warned_, true)) return;
    if (cancelled()) return;
    ABSL_LOG(WARNING) << "going on without writing " << file().location()
                      << ": " << filling_->failure().message();
  }

  absl::StatusOr<int64_t> Skip(int64_t count) override {
    const WaitingFor waiting(context().cancellation);
    if (reader_ == nullptr && filling_ == nullptr && !failed_) {
      HR_RETURN_IF_ERROR(Describe(Open()));
    }
    if (reader_ == nullptr) return IteratorBase::Skip(count);
    const int64_t skipped = std::min(count, stored_->size() - next_);
    next_ += skipped;
    return skipped;
  }

  void State(Archive& archive) override {
    bool was_filling = filling_ != nullptr;
    archive.Field("filling", was_filling);
    archive.Field("own", pass_.is_own);
    if (archive.restoring()) pass_.random = file().random();
    for (uint64_t* word : {&pass_.number, &pass_.random.entropy,
                           &pass_.random.path, &pass_.random.fixed_path}) {
      auto number = static_cast<int64_t>(*word);
      archive.Field("pass", number);
      *word = number;
    }
    if (archive.restoring()) {
      if (archive.status().ok()) archive.Update(Describe(Resume(was_filling)));
    } else if (filling_ != nullptr) {
      archive.Update(filling_->input().Save().refusal());
    } else if (reader_ == nullptr) {
      archive.Update(Describe(
          FailedPrecondition("the position cannot be saved, since opening ",
                             file().location(), " failed")));
    }
  }

  absl::Status Resume(bool was_filling) {
    const WaitingFor waiting(context().cancellation);
    const bool is_random = dataset().input().Involves(kRandom);
    const auto lost = [&] {
      return FailedPrecondition(
          "the elements that were being read from ", file().location(),
          " are no longer there, and the input would not give the same again");
    };
    HR_ASSIGN_OR_RETURN(const auto stored, file().Find(InputContext()));
    // An input that could be saved while filling gives the same in every pass.
    if (stored != nullptr && (stored->manifest().pass() == pass_.number ||
                              ContentsOf(stored->manifest()) == pass_.number ||
                              (was_filling && !is_random))) {
      dataset().Remember(
          {stored->manifest().pass(), pass_.random, pass_.is_own});
      StartReading(stored);
    } else if (is_random && !pass_.is_own) {
      return lost();
    } else {
      // A file that has become complete since stays as it is.
      HR_RETURN_IF_ERROR(StartFilling(/*writes=*/stored == nullptr));
    }
    // An input tells only after its first result whether it can be repeated.
    HR_ASSIGN_OR_RETURN(const int64_t first,
                        Skip(std::min<int64_t>(position(), 1)));
    if (filling_ != nullptr && !filling_->input().Save().refusal().ok()) {
      return lost();
    }
    HR_ASSIGN_OR_RETURN(const int64_t rest, Skip(position() - first));
    return first + rest == position() ? absl::OkStatus() : lost();
  }

  Pass pass_;
  // Once it is open, one of these is set.
  std::unique_ptr<ElementReader> reader_;
  std::unique_ptr<Filling> filling_;
  std::shared_ptr<const StoredFile> stored_;  // What `reader_` reads.
  int64_t next_ = 0;
  bool dropped_ = false;
  bool failed_ = false;  // If neither is set: whether opening was tried.
  bool warned_ = false;
};

std::unique_ptr<IteratorBase> FileCacheDataset::NewIterator() const {
  return std::make_unique<Iterator>();
}

// Has one element: the handle of a snapshot, which it first writes if need be.
class SnapshotFileDataset final : public CachingDataset {
  absl::Status Initialize() override {
    return InitializeFile("path", /*is_snapshot=*/true, attr("sharded").b());
  }

  int64_t ComputeCardinality() const override { return 1; }

  class Iterator final : public IndexedIterator<SnapshotFileDataset> {
    int64_t size() const override { return 1; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() > 0) return false;
      auto stored = dataset().file().FindOrFill(InputContext());
      if (!stored.ok()) return Describe(stored.status());
      element.components = {HandleOf(*std::move(stored))};
      element.origin.Clear();
      return true;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

// Gives the dataset a key for its present input if it comes with none.
template <typename Dataset>
absl::Status BuildWithKey(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Variant key, ctx.ScalarInput<Variant>(2));
  if (key == nullptr) {
    HR_ASSIGN_OR_RETURN(DatasetPtr input,
                        DatasetBase::FromTensor(ctx.input(0)));
    key = std::make_shared<CacheKey>(std::move(input), ctx.call().random);
  }
  const Tensor cache = Tensor::Resource(std::move(key));
  const Tensor* const inputs[] = {&ctx.input(0), &ctx.input(1), &cache};
  Tensor* const outputs[] = {&ctx.output(0)};
  KernelContext::Binding binding = {&ctx.node(), inputs, outputs};
  KernelContext with_key(binding, ctx.call());
  return DatasetBase::Build(std::make_shared<Dataset>(), with_key);
}

absl::StatusOr<ElementSpec> HandleElement(InferenceContext&) {
  return ElementSpec{{DataType::kResource, TensorShape()}};
}

HR_REGISTER_OP(
    "_SnapshotDataset(input_dataset: variant, path: string, cache: resource) "
    "-> (handle: variant)")
    .Attr("compression: string = 'AUTO'")
    .Traits(kExternal | kCaches | kReadsToEnd)
    .With([](OpBuilder& op) { DeclareDatasetOp(op, SameElement); })
    .Compute(BuildWithKey<FileCacheDataset>);

// With `sharded`, the input's first component is the number of a shard.
HR_REGISTER_OP(
    "_SnapshotFileDataset(input_dataset: variant, path: string, "
    "cache: resource) -> (handle: variant)")
    .Attr("compression: string = 'AUTO'")
    .Attr("sharded: bool = false")
    .Traits(kExternal | kCaches | kReadsToEnd)
    .With([](OpBuilder& op) { DeclareDatasetOp(op, HandleElement); })
    .Compute(BuildWithKey<SnapshotFileDataset>);

}  // namespace

absl::Status BuildFileCache(KernelContext& ctx) {
  return BuildWithKey<FileCacheDataset>(ctx);
}

}  // namespace headrace::stored
