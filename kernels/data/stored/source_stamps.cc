#include "headrace/kernels/data/stored/source_stamps.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "absl/strings/str_join.h"
#include "headrace/framework/file_system.h"
#include "headrace/framework/thread_pool.h"
#include "headrace/framework/waiting.h"
#include "headrace/kernels/data/stored/layout.h"

namespace headrace::stored {
namespace {

// Kernels take files' times from a clock that ticks at least this often.
constexpr std::chrono::milliseconds kTick(10);

// Enough to hide the latency of an object store.
constexpr int kCheckingThreads = 32;

// A second change within the tick of the first would leave the time as it is.
// So such a file is read only when that tick is over.
void AwaitNextTick(int64_t modified_nanos) {
  const std::chrono::nanoseconds modified(modified_nanos);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  if (modified > now || modified < now - kTick) return;
  const BlockingScope blocking;
  std::this_thread::sleep_for(modified + kTick - now);
}

uint64_t StampOf(const FileInfo& info) {
  return Checksum(
      absl::StrCat(info.size, " ", info.modified_nanos, " ", info.version));
}

absl::StatusOr<uint64_t> StampOf(std::string_view path, bool is_pattern) {
  if (is_pattern) {
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> paths, MatchFiles(path));
    return Checksum(absl::StrJoin(paths, std::string_view("\0", 1)));
  }
  const absl::StatusOr<FileInfo> info = StatFile(path);
  // A pipeline may ignore a file that is missing, or whose name is not valid.
  if (absl::IsNotFound(info.status()) ||
      absl::IsFailedPrecondition(info.status()) ||
      absl::IsInvalidArgument(info.status())) {
    return 0;
  }
  HR_RETURN_IF_ERROR(info.status());
  AwaitNextTick(info->modified_nanos);
  return StampOf(*info);
}

void Note(SourceLog* log, std::string_view path, bool is_pattern,
          const FileInfo* as_read = nullptr) {
  is_pattern ? SourceLog::NotePattern(log, path)
             : SourceLog::NoteFile(log, path, as_read);
}

}  // namespace

void SourceStamps::AddFile(std::string_view path, const FileInfo* as_read) {
  Add(path, /*is_pattern=*/false, as_read);
  NoteFile(outer_, path, as_read);
}

void SourceStamps::AddPattern(std::string_view pattern) {
  Add(pattern, /*is_pattern=*/true, nullptr);
  NotePattern(outer_, pattern);
}

void SourceStamps::Add(std::string_view path, bool is_pattern,
                       const FileInfo* as_read) {
  std::pair<std::string, bool> source(path, is_pattern);
  {
    const MutexLock lock(mu_);
    if (stamps_.contains(source)) return;
  }
  const absl::StatusOr<uint64_t> stamp =
      as_read != nullptr ? StampOf(*as_read) : StampOf(path, is_pattern);
  const MutexLock lock(mu_);
  status_.Update(stamp.status());
  stamps_.emplace(std::move(source), stamp.value_or(0));
}

absl::Status SourceStamps::AddTo(proto::Manifest& manifest) const {
  const MutexLock lock(mu_);
  for (const auto& [name, stamp] : stamps_) {
    proto::Manifest::Source& source = *manifest.add_sources();
    source.set_path(name.first);
    source.set_is_pattern(name.second);
    source.set_stamp(stamp);
  }
  return status_;
}

void SourceNames::AddFile(std::string_view path, const FileInfo* as_read) {
  NoteFile(outer_, path, as_read);
  std::optional<FileInfo> info;
  if (as_read != nullptr) {
    info = *as_read;
  } else if (IsLocal(path)) {
    if (auto found = StatFile(path); found.ok()) info = *std::move(found);
  }
  const MutexLock lock(mu_);
  names_.try_emplace({std::string(path), false}, std::move(info));
}

void SourceNames::AddPattern(std::string_view pattern) {
  NotePattern(outer_, pattern);
  const MutexLock lock(mu_);
  names_.try_emplace({std::string(pattern), true});
}

void SourceNames::Tell(SourceLog* log) const {
  if (log == nullptr) return;
  // A copy, since the log may wait.
  const auto names = [&] {
    const MutexLock lock(mu_);
    return names_;
  }();
  for (const auto& [name, info] : names) {
    Note(log, name.first, name.second, info ? &*info : nullptr);
  }
}

absl::StatusOr<std::optional<std::string>> FindChangedSource(
    const proto::Manifest& manifest, const IteratorContext& context) {
  // Only the thread that sets `found` writes `result`.
  std::atomic<bool> found = false;
  absl::StatusOr<std::optional<std::string>> result = std::nullopt;
  context.pool->ParallelFor(
      manifest.sources_size(), kCheckingThreads, [&](int64_t index) {
        if (found || !context.cancellation->Check().ok()) return;
        const WaitingFor waiting(context.cancellation);
        const auto& source = manifest.sources(static_cast<int>(index));
        const absl::StatusOr<uint64_t> stamp =
            StampOf(source.path(), source.is_pattern());
        if ((stamp.ok() && *stamp == source.stamp()) || found.exchange(true)) {
          return;
        }
        if (stamp.ok()) {
          result = source.path();
        } else {
          result = stamp.status();
        }
      });
  HR_RETURN_IF_ERROR(context.cancellation->Check());
  return result;
}

void NoteSources(const proto::Manifest& manifest, SourceLog* log) {
  for (const proto::Manifest::Source& source : manifest.sources()) {
    Note(log, source.path(), source.is_pattern());
  }
}

}  // namespace headrace::stored
