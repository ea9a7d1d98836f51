#include "headrace/kernels/data/checkpoint/source_record.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

// A folder of a million images must not make a checkpoint large or slow.
// Besides the files that are open, it has this many bytes of each kind of
// source.
constexpr std::array<int64_t, 3> kAllowances = {5000, 1500, 2000};
// It looks at no more of the files that are read whole.
constexpr int kMostFilesRead = 64;
constexpr size_t kLeastTrimmed = 256;
// Enough to hide the latency of an object store.
constexpr int kLookingThreads = 32;

// These are summed, so that the order in which files are opened does not count.
absl::StatusOr<uint64_t> PartOfContents(const Source& source) {
  if (source.is_pattern) return 0;
  HR_ASSIGN_OR_RETURN(const uint64_t contents, ContentsOf(source.path));
  return absl::HashOf(source.path, contents);
}

}  // namespace

void SourceRecord::Note(SourceLog* log, const Source& source) {
  auto* const record = static_cast<SourceRecord*>(log);
  if (record == nullptr) return;
  if (!source.state && !source.is_pattern) return NoteFile(log, source.path);
  if (source.is_pattern || record->Wants(source.path, /*is_open=*/false)) {
    record->Add(source, nullptr);
  }
}

void SourceRecord::Tell(SourceLog* log) const {
  if (log == nullptr) return;
  for (const Source& source : Noted()) Note(log, source);
}

std::vector<Source> SourceRecord::Noted() const {
  std::vector<Source> sources;
  const MutexLock lock(mu_);
  for (const auto& [name, entry] : entries_) {
    sources.push_back({name.first, name.second, entry.state});
  }
  return sources;
}

void SourceRecord::Stop() {
  is_stopped_ = true;
  const MutexLock lock(mu_);
  entries_.clear();
  listed_.reset();
}

bool SourceRecord::Wants(std::string_view path, bool is_open) const {
  if (outer_ != nullptr && outer_->Wants(path, is_open)) return true;
  if (is_stopped_) return false;
  if (purpose_ == kCheckpoint) return is_open || files_read_ < kMostFilesRead;
  const MutexLock lock(mu_);
  return !entries_.contains({std::string(path), false});
}

std::shared_ptr<const Source> SourceRecord::AddFile(std::string_view path,
                                                    const Lease& open) {
  if (!Wants(path, open != nullptr)) return nullptr;
  Source source = {std::string(path)};
  if (IsLocal(path)) {
    source.state = LookBeforeReading(path).value_or(std::nullopt);
  }
  Add(source, open);
  return open ? std::make_shared<Source>(std::move(source)) : nullptr;
}

SourceLog::Lease SourceRecord::Reopen(const IteratorState& state) {
  const Lease lease = std::make_shared<char>();
  absl::flat_hash_set<const IteratorState::Fields*> seen = {nullptr};
  const MutexLock lock(mu_);
  for (std::vector pending = {state.fields.get()}; !pending.empty();) {
    const IteratorState::Fields* const fields = pending.back();
    pending.pop_back();
    if (!seen.insert(fields).second) continue;
    for (const IteratorState& inner : fields->states) {
      pending.push_back(inner.fields.get());
    }
    if (fields->file == nullptr) continue;
    const auto [at, is_new] = entries_.try_emplace(
        {fields->file->path, false}, Entry{fields->file->state, kOpened});
    if (is_new) listed_.reset();
    auto& opens = at->second.opens;
    std::erase_if(opens, [](const auto& each) { return each.expired(); });
    opens.emplace_back(lease);
  }
  return lease;
}

void SourceRecord::AddPattern(std::string_view pattern,
                              absl::Span<const std::string> matches) {
  Add({std::string(pattern), true, StateOfMatches(pattern, matches)}, nullptr);
}

void SourceRecord::AddOutage(const absl::Status& error) {
  if (outer_ != nullptr) outer_->AddOutage(error);
  const MutexLock lock(mu_);
  failure_.Update(error);
}

void SourceRecord::Add(Source source, const Lease& open) {
  absl::Status failure;
  if (purpose_ == kFileCache && !source.state) {
    const absl::StatusOr<std::optional<SourceState>> state =
        source.is_pattern ? LookAgain(source.path, true, false)
                          : LookBeforeReading(source.path);
    failure = state.status();
    source.state = state.value_or(std::nullopt);
  }
  if (outer_ != nullptr) outer_->Add(source, open);
  if (is_stopped_) return;
  const absl::StatusOr<uint64_t> contents =
      purpose_ == kShelf ? HashForShelf(source) : 0;
  failure.Update(contents.status());
  const Kind kind = source.is_pattern ? kPattern
                    : open != nullptr ? kOpened
                                      : kRead;
  if (purpose_ == kCheckpoint && kind == kRead) {
    if (files_read_ >= kMostFilesRead) return;
    ++files_read_;
  }
  const MutexLock lock(mu_);
  failure_.Update(failure);
  const auto [at, is_new] = entries_.try_emplace(
      {std::move(source.path), source.is_pattern}, Entry{source.state, kind});
  Entry& entry = at->second;
  if (is_new) contents_ += contents.value_or(0);
  listed_.reset();
  if (purpose_ != kCheckpoint) return;
  // A position is one in the source as it was last opened.
  if (kind != kRead) {
    entry.kind = kind;
    if (source.state) entry.state = std::move(source.state);
  }
  entry.age = ++clock_;
  std::erase_if(entry.opens, [](const auto& each) { return each.expired(); });
  if (open != nullptr) entry.opens.emplace_back(open);
  if (entries_.size() > trim_at_) Trim();
}

absl::StatusOr<uint64_t> SourceRecord::HashForShelf(const Source& source) {
  {
    const MutexLock lock(mu_);
    if (!failure_.ok() || entries_.contains({source.path, source.is_pattern})) {
      return 0;
    }
  }
  const int64_t size =
      source.state && !source.is_pattern ? source.state->size : 0;
  if (size == SourceState::kAbsent) return NotFound(source.path);
  // A pipe has the size 0.
  if (!IsLocal(source.path) || (size == 0 && !source.is_pattern) ||
      (hashed_ += size) > most_hashed_) {
    return absl::FailedPreconditionError("a file cannot be hashed");
  }
  return PartOfContents(source);
}

uint64_t SourceRecord::contents() const {
  const MutexLock lock(mu_);
  return contents_;
}

void SourceRecord::Trim() {
  std::vector<std::map<Name, Entry>::iterator> closed;
  for (auto at = entries_.begin(); at != entries_.end(); ++at) {
    Entry& entry = at->second;
    // One that has closed since the last time is kept for a while yet, since
    // the consumer may not have come as far.
    if (!entry.opens.empty()) entry.age = clock_;
    std::erase_if(entry.opens, [](const auto& each) { return each.expired(); });
    if (entry.opens.empty()) closed.push_back(at);
  }
  std::ranges::sort(closed, std::greater(),
                    [](const auto& at) { return at->second.age; });
  std::array<int64_t, kNumKinds> left = kAllowances;
  std::array<std::string_view, kNumKinds> previous;
  for (const auto& at : closed) {
    const Kind kind = at->second.kind;
    const std::string& path = at->first.first;
    // Folders are stored once, but neighbours by age share little else.
    left[kind] -= static_cast<int64_t>(
        StoredSize(path, FolderOf(previous[kind], /*is_pattern=*/false)));
    if (left[kind] >= 0) {
      previous[kind] = path;
    } else {
      entries_.erase(at);
    }
  }
  trim_at_ = std::max(kLeastTrimmed, 2 * entries_.size());
}

std::shared_ptr<const std::vector<Source>> SourceRecord::Sources() {
  std::vector<Source> sources;
  int64_t clock = 0;
  {
    const MutexLock lock(mu_);
    if (listed_ != nullptr) return listed_;
    if (purpose_ == kCheckpoint) Trim();
    for (const auto& [name, entry] : entries_) {
      sources.push_back({name.first, name.second, entry.state});
    }
    clock = clock_;
  }
  const bool looks = !std::ranges::all_of(
      sources, [](const Source& source) { return source.state.has_value(); });
  if (looks) LookAtAll(sources);
  auto listed = std::make_shared<const std::vector<Source>>(std::move(sources));
  if (purpose_ != kCheckpoint) return listed;
  const MutexLock lock(mu_);
  for (size_t i = 0; looks && i < listed->size(); ++i) {
    const Source& source = (*listed)[i];
    const auto at = entries_.find({source.path, source.is_pattern});
    if (at != entries_.end() && !at->second.state)
      at->second.state = source.state;
  }
  if (clock == clock_) listed_ = listed;
  return listed;
}

absl::Status SourceRecord::failure() const {
  const MutexLock lock(mu_);
  return failure_;
}

absl::StatusOr<uint64_t> ContentsOfAll(absl::Span<const Source> sources) {
  uint64_t all = 0;
  for (const Source& source : sources) {
    HR_ASSIGN_OR_RETURN(const uint64_t part, PartOfContents(source));
    all += part;
  }
  return all;
}

void LookAtAll(std::vector<Source>& sources) {
  const Cancellation cancellation;
  ThreadPool::Shared().ParallelFor(
      std::ssize(sources), kLookingThreads, [&](int64_t i) {
        Source& source = sources[i];
        if (source.state || !cancellation.Check().ok()) return;
        if (!source.is_pattern) {
          source.state = LookBeforeReading(source.path).value_or(std::nullopt);
        } else if (auto state = LookAgain(source.path, true, false);
                   state.ok()) {
          source.state = *std::move(state);
        }
      });
  std::erase_if(sources, [](const Source& source) { return !source.state; });
}

size_t StoredSize(std::string_view path, std::string_view previous) {
  constexpr size_t kStateBytes = 32;
  return kStateBytes + (path.end() - std::ranges::mismatch(path, previous).in1);
}

}  // namespace headrace
