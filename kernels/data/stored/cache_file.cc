#include "headrace/kernels/data/stored/cache_file.h"

#include "absl/log/absl_log.h"
#include "absl/memory/memory.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/stored/layout.h"

namespace headrace::stored {
namespace {

// Whether the data is to blame, so that another pass would fail alike.
bool WouldRecur(const absl::Status& error) {
  return (absl::IsInvalidArgument(error) || absl::IsDataLoss(error)) &&
         !IsForWholeInput(error);
}

// A part of a fixed order that has no seed has other members in each run. A
// cache of it would overlap with the next run's other parts.
uint64_t WithEntropyOfParts(uint64_t key, const DatasetPtr& input) {
  std::vector<DatasetPtr> selections = DatasetsWithin({input});
  std::erase_if(selections, [](const DatasetPtr& stage) {
    return !grappler::AnyNodeWithin(stage->node(), [](const Node& node) {
      return Selects(node) || node.op().Is(kZips);
    });
  });
  for (const DatasetPtr& stage : DatasetsWithin(selections)) {
    grappler::AnyNodeWithin(stage->node(), [&](const Node& node) {
      if (!node.op().Is(kShuffles) || node.attrs().Find(kFormat1Attr)) {
        return false;
      }
      for (const int64_t word : IntsOfAttr(node, kEntropyAttr)) {
        key = MixKeys(key, word);
      }
      return false;
    });
  }
  return key;
}

void AddSources(absl::Span<const Source> sources, proto::Manifest& manifest) {
  for (const auto& [path, is_pattern, state] : sources) {
    if (!state) continue;
    proto::Manifest::Source& source = *manifest.add_sources();
    source.set_path(path);
    source.set_is_pattern(is_pattern);
    source.set_stamp(StampOf(*state, is_pattern));
    source.set_has_contents(!is_pattern && state->contents != 0);
  }
}

absl::StatusOr<bool> IsUnchanged(const proto::Manifest::Source& source) {
  HR_ASSIGN_OR_RETURN(
      SourceState state,
      LookAgain(source.path(), source.is_pattern(), source.has_contents()));
  if (StampOf(state, source.is_pattern()) == source.stamp()) return true;
  if (source.is_pattern()) return false;
  // The first caches noted no targets of links, and no versions of the Hub's
  // files or of an archive's members.
  state.target = 0;
  if (StampOf(state, false) == source.stamp()) return true;
  state.version.clear();
  return StampOf(state, false) == source.stamp();
}

// The path of a source that is no longer as the manifest has it, if any is.
absl::StatusOr<std::optional<std::string>> FindChangedSource(
    const proto::Manifest& manifest, const IteratorContext& context) {
  constexpr int kThreads =
      32;  // Enough to hide the latency of an object store.
  // Only the thread that sets `found` writes `result`.
  std::atomic<bool> found = false;
  absl::StatusOr<std::optional<std::string>> result = std::nullopt;
  context.pool->ParallelFor(
      manifest.sources_size(), kThreads, [&](int64_t index) {
        if (found || !context.cancellation->Check().ok()) return;
        const WaitingFor waiting(context.cancellation);
        const auto& source = manifest.sources(static_cast<int>(index));
        const absl::StatusOr<bool> is_unchanged = IsUnchanged(source);
        if (is_unchanged.value_or(false) || found.exchange(true)) return;
        if (is_unchanged.ok()) {
          result = source.path();
        } else {
          result = is_unchanged.status();
        }
      });
  HR_RETURN_IF_ERROR(context.cancellation->Check());
  return result;
}

// The errors may have been dropped on the way, so all of the process's count.
void NoteReachedLimits(proto::Manifest& manifest) {
  for (int i = 0; i < kNumLimits; ++i) {
    const auto limit = static_cast<Limit>(i);
    if (!WasReached(limit)) continue;
    proto::Manifest::Limit& noted = *manifest.add_reached_limits();
    noted.set_name(LimitName(limit));
    noted.set_value(GetLimit(limit));
  }
}

}  // namespace

absl::StatusOr<uint64_t> CacheKey::Get(std::string_view location,
                                       const Cancellation& cancellation) const {
  uint64_t key = key_;
  if (key != 0) return key;
  // No lock is held, since identifying a callback waits for the interpreter.
  const absl::StatusOr<uint64_t> found =
      OutputKey(ValueToGraph(DatasetBase::ToTensor(input_)));
  HR_RETURN_IF_ERROR(cancellation.Check());
  if (!key_.compare_exchange_strong(
          key,
          found.ok() ? WithEntropyOfParts(*found, input_) : DrawEntropy())) {
    return key;
  }
  if (!found.ok()) {
    ABSL_LOG(WARNING) << location << " will serve only this dataset object, "
                      << "and no later run: " << found.status().message();
  }
  return key_.load();
}

absl::StatusOr<bool> Filling::Next(Element& element) {
  if (ahead_) {
    element = std::move(element_ahead_);
    return *std::exchange(ahead_, std::nullopt);
  }
  absl::StatusOr<bool> result = ReadInput(element);
  // take(n) of n elements never asks for the end.
  if (writer_ != nullptr && input_->position() == cardinality_) {
    ahead_ = ReadInput(element_ahead_);
  }
  return result;
}

absl::StatusOr<bool> Filling::ReadInput(Element& element) {
  absl::StatusOr<bool> result = input_->GetNext(element);
  if (writer_ != nullptr) {
    failure_ = Write(result, element);
    if (!failure_.ok() || (result.ok() && !*result)) writer_.reset();
  }
  return result;
}

absl::Status Filling::Write(const absl::StatusOr<bool>& result,
                            const Element& element) {
  if (input_->cancelled()) return absl::CancelledError("it was cancelled");
  if (!result.ok()) {
    return WouldRecur(result.status()) ? writer_->AddError(result.status())
                                       : result.status();
  }
  if (*result) return writer_->Add(element);
  HR_RETURN_IF_ERROR(sources_.failure());
  AddSources(*sources_.Sources(), writer_->manifest());
  NoteReachedLimits(writer_->manifest());
  return writer_->Commit();
}

absl::StatusOr<CacheFile::Target> CacheFile::FindTarget(
    const IteratorContext& context) const {
  HR_ASSIGN_OR_RETURN(const uint64_t key,
                      options_.key->Get(location(), *context.cancellation));
  std::string path = location();
  if (options_.is_snapshot) {
    absl::StrAppend(&path, path.ends_with('/') ? "" : "/", HashToText(key));
  }
  return Target{absl::StrCat(path, kExtension), key};
}

absl::StatusOr<std::string> CacheFile::WhyStale(
    const StoredFile& file, uint64_t key,
    const IteratorContext& context) const {
  const proto::Manifest& manifest = file.manifest();
  if (manifest.key() != key) return "another pipeline wrote it";
  for (const proto::Manifest::Limit& reached : manifest.reached_limits()) {
    const absl::StatusOr<Limit> limit = FindLimit(reached.name());
    if (limit.ok() && GetLimit(*limit) > reached.value()) {
      return absl::StrCat("the limit ", reached.name(), " has been raised");
    }
  }
  if (checked_pass_ == manifest.pass()) return "";
  HR_ASSIGN_OR_RETURN(const std::optional<std::string> changed,
                      FindChangedSource(manifest, context));
  if (changed) return absl::StrCat(*changed, " has changed");
  checked_pass_ = manifest.pass();
  return "";
}

absl::StatusOr<std::shared_ptr<const StoredFile>> CacheFile::Find(
    const IteratorContext& context) const {
  HR_ASSIGN_OR_RETURN(const Target target, FindTarget(context));
  const auto file = StoredFile::Open(target.path);
  if (absl::IsNotFound(file.status())) {
    if (!options_.is_snapshot && StatFile(location() + ".index").ok()) {
      ABSL_LOG(WARNING) << location() << ".index looks like TensorFlow's "
                        << "cache, which headrace cannot read. It writes its "
                        << "own, " << target.path;
    }
    return nullptr;
  }
  if (absl::IsDataLoss(file.status())) {
    ABSL_LOG(WARNING) << file.status().message() << ". It is written anew";
    return nullptr;
  }
  HR_RETURN_IF_ERROR(file.status());
  HR_ASSIGN_OR_RETURN(const std::string reason,
                      WhyStale(**file, target.key, context));
  if (!reason.empty()) {
    ABSL_LOG(WARNING) << target.path << " is stale, since " << reason
                      << ". It is written anew";
    return nullptr;
  }
  if (!options_.key->Acknowledge((*file)->manifest().pass()) &&
      options_.input->Involves(kBlocking | kSideEffect)) {
    ABSL_LOG(WARNING) << "reading " << target.path << " in place of running "
                      << "callbacks. Remove it if what they read has changed";
  }
  for (const proto::Manifest::Source& source : (*file)->manifest().sources()) {
    SourceRecord::Note(context.sources, {source.path(), source.is_pattern()});
  }
  return file;
}

absl::StatusOr<std::unique_ptr<Writer>> CacheFile::NewWriter(
    const IteratorContext& context, uint64_t pass) const {
  if (options_.input->cardinality() == kInfiniteCardinality) {
    return OutOfRange("the input has no end");
  }
  HR_ASSIGN_OR_RETURN(const Target target, FindTarget(context));
  HR_ASSIGN_OR_RETURN(
      auto writer, Writer::Create(target.path, *options_.input->element_spec(),
                                  options_.format));
  writer->manifest().set_key(target.key);
  writer->manifest().set_pass(pass);
  options_.key->Acknowledge(pass);
  return writer;
}

absl::StatusOr<std::unique_ptr<Filling>> CacheFile::Fill(
    IteratorContext context, std::optional<uint64_t> pass) const {
  auto filling = absl::WrapUnique(new Filling(context.sources));
  context.sources = &filling->sources_;
  HR_ASSIGN_OR_RETURN(filling->input_,
                      IteratorBase::Create(options_.input, context));
  filling->cardinality_ = options_.input->cardinality();
  if (!pass) return filling;
  absl::StatusOr<std::unique_ptr<Writer>> writer = NewWriter(context, *pass);
  filling->failure_ = writer.status();
  if (writer.ok()) filling->writer_ = *std::move(writer);
  return filling;
}

absl::StatusOr<std::shared_ptr<const StoredFile>> CacheFile::FindOrFill(
    const IteratorContext& context) const {
  const WaitingFor waiting(context.cancellation);
  HR_ASSIGN_OR_RETURN(auto file, Find(context));
  if (file != nullptr) return file;
  IteratorContext cached = context;
  cached.random = random();
  HR_ASSIGN_OR_RETURN(const auto filling, Fill(cached, DrawEntropy()));
  Element element;
  while (filling->failure().ok() && filling->Next(element).value_or(true)) {
  }
  HR_RETURN_IF_ERROR(filling->failure());
  HR_ASSIGN_OR_RETURN(file, Find(context));
  if (file != nullptr) return file;
  return absl::AbortedError(
      absl::StrCat(location(), " went stale while it was being written"));
}

}  // namespace headrace::stored
