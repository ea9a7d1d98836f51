#include "headrace/kernels/data/checkpoint/noted_files.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "headrace/framework/cancellation.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/random.h"
#include "headrace/kernels/data/checkpoint/file_names.h"
#include "headrace/kernels/data/checkpoint/source_record.h"

namespace headrace {
namespace {

// Each may cost a request to a store, once for each iterator that is saved.
constexpr size_t kMostLookedAt = 4096;
constexpr size_t kAllowance = 3000;  // In bytes.
constexpr int kCheckingThreads = 32;

std::vector<Source> LookAtSample(const Output& graph) {
  std::vector<std::string_view> names;
  for (const FileNames& each : FindFileNames(graph)) {
    if (each.kind != FileNames::kFiles) continue;
    for (const String& name : each.names().flat<String>())
      names.push_back(name);
  }
  std::vector<Source> sample(std::min(names.size(), kMostLookedAt));
  for (size_t i = 0; i < sample.size(); ++i) {
    sample[i].path = names[i * names.size() / sample.size()];
  }
  LookAtAll(sample);
  return sample;
}

// The sums do not depend on the order in which the names were found.
NamedFiles Digest(absl::Span<const Source> sample) {
  NamedFiles named;
  for (const Source& file : sample) {
    const std::string_view name =
        std::string_view(file.path).substr(FolderOf(file.path, false).size());
    const SourceState state = file.state.value_or(SourceState());
    const uint64_t key = MixKeys(DrawKind(name), state.size);
    named.sizes += key;
    named.times +=
        MixKeys(MixKeys(key, state.target),
                state.version.empty() ? state.modified_nanos / 1'000'000'000
                                      : DrawKind(state.version));
  }
  return named;
}

std::string Moved(const std::string& path, const Moves& moves) {
  const bool is_relative =
      !path.starts_with('/') && path.find("://") == path.npos;
  // Among the starts of one path, the longest is the last.
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) {
    const auto& [from, to] = *move;
    if (from.empty() ? is_relative : path.starts_with(from)) {
      return to + path.substr(from.size());
    }
  }
  return path;
}

}  // namespace

NamedFiles LookAtNamedFiles(const Output& graph) {
  std::vector<Source> sample = LookAtSample(graph);
  std::ranges::sort(sample, {}, &Source::path);
  size_t bytes = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    bytes += StoredSize(sample[i].path, i == 0 ? "" : sample[i - 1].path);
  }
  if (bytes <= kAllowance) return {std::move(sample)};
  NamedFiles named = Digest(sample);
  std::string_view previous;
  bytes = 0;
  for (size_t i = 0; i < sample.size(); i += 1 + sample.size() / 64) {
    bytes +=
        StoredSize(sample[i].path, std::exchange(previous, sample[i].path));
    if (bytes <= kAllowance) named.some.push_back(sample[i]);
  }
  return named;
}

absl::Status CheckUnchanged(std::vector<Source> sources,
                            const NamedFiles& named, const Output& graph,
                            const Moves* moves) {
  sources.insert(sources.end(), named.some.begin(), named.some.end());
  std::vector<absl::StatusOr<std::string>> changes(sources.size());
  const Cancellation cancellation;
  ThreadPool::Shared().ParallelFor(
      std::ssize(sources), kCheckingThreads, [&](int64_t i) {
        if (moves != nullptr) sources[i].path = Moved(sources[i].path, *moves);
        const absl::Status status = cancellation.Check();
        changes[i] =
            status.ok() ? ChangeOf(sources[i], moves != nullptr) : status;
      });
  for (const absl::StatusOr<std::string>& change : changes) {
    HR_RETURN_IF_ERROR(change.status());
    if (!change->empty()) return FailedPrecondition(*change);
  }
  if (named.sizes == 0) return absl::OkStatus();
  const std::vector<Source> sample = LookAtSample(graph);
  const NamedFiles now = Digest(sample);
  if (now.sizes == named.sizes &&
      (moves != nullptr || now.times == named.times)) {
    return absl::OkStatus();
  }
  const auto suspect =
      std::ranges::max_element(sample, {}, [](const Source& file) {
        const SourceState state = file.state.value_or(SourceState());
        return std::pair(state.size == SourceState::kAbsent,
                         state.modified_nanos);
      });
  return FailedPrecondition(
      "one of the pipeline's files has changed or is gone, most likely ",
      suspect == sample.end() ? "all" : suspect->path);
}

}  // namespace headrace
