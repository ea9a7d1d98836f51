#include "headrace/kernels/data/checkpoint/source.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/patterns.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/random.h"
#include "xxhash.h"

namespace headrace {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kNanosPerSecond = 1'000'000'000;
// Kernels take files' times from a clock that ticks at least this often. Some
// file systems keep whole seconds, and FAT even ones.
constexpr std::chrono::milliseconds kFineTick(10);
constexpr std::chrono::seconds kCoarseTick(2);
constexpr int64_t kMostHashedBytes = 1 << 20;

uint64_t HashOf(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

bool IsCoarse(int64_t nanos) { return nanos % kNanosPerSecond == 0; }

// A copy or another host may have lost the fraction of a second.
bool IsSameTime(int64_t a, int64_t b) {
  return a == b || ((IsCoarse(a) || IsCoarse(b)) &&
                    a / kNanosPerSecond == b / kNanosPerSecond);
}

// How long another change could still leave the file's time as it is.
nanoseconds RestOfTick(const SourceState& state) {
  const nanoseconds age = std::chrono::system_clock::now().time_since_epoch() -
                          nanoseconds(state.modified_nanos);
  const nanoseconds tick =
      IsCoarse(state.modified_nanos) ? nanoseconds(kCoarseTick) : kFineTick;
  if (!state.version.empty() || state.size <= 0 || age < -tick || age > tick) {
    return {};
  }
  return tick - age;
}

uint64_t TargetOf(std::string_view path) {
  if (!IsLocal(path)) return 0;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error ||
      real == std::filesystem::absolute(path, error).lexically_normal()) {
    return 0;
  }
  return HashOf(real.native()) | 1;
}

absl::StatusOr<std::optional<SourceState>> Look(std::string_view path) {
  absl::StatusOr<FileInfo> info = StatFile(path);
  // A pipeline may ignore a file that is missing, or whose name is not valid.
  if (absl::IsNotFound(info.status()) ||
      absl::IsInvalidArgument(info.status())) {
    return SourceState{.size = SourceState::kAbsent};
  }
  HR_RETURN_IF_ERROR(info.status());
  if (info->is_directory) return std::nullopt;
  return SourceState{info->size, info->modified_nanos, std::move(info->version),
                     TargetOf(path)};
}

std::string ChangeOfFile(const SourceState& then, const SourceState& now,
                         bool moved) {
  if (then.size == SourceState::kAbsent || now.size == SourceState::kAbsent) {
    if (then.size == now.size) return "";
    return now.size < then.size ? "is gone" : "was missing, and is there now";
  }
  if (now.size != then.size) {
    return absl::StrCat("has changed: it has ", now.size, " bytes, and had ",
                        then.size);
  }
  if (moved) return "";
  const bool has_versions = !now.version.empty() && !then.version.empty();
  if (now.contents != then.contents ||
      (has_versions ? now.version != then.version
                    : !IsSameTime(now.modified_nanos, then.modified_nanos))) {
    return "has changed: it was written again";
  }
  // Format 1 noted no targets, so a link that is new must pass.
  return then.target != 0 && now.target != then.target
             ? "has changed: its link leads elsewhere"
             : "";
}

}  // namespace

absl::StatusOr<std::optional<SourceState>> LookBeforeReading(
    std::string_view path) {
  HR_ASSIGN_OR_RETURN(std::optional<SourceState> state, Look(path));
  const nanoseconds rest = state ? RestOfTick(*state) : nanoseconds();
  if (rest.count() == 0) return state;
  if (state->size <= kMostHashedBytes) {
    state->contents = ContentsOf(path).value_or(0);
    return state;
  }
  const BlockingScope blocking;
  std::this_thread::sleep_for(rest);
  return Look(path);
}

SourceState StateOfMatches(std::string_view pattern,
                           absl::Span<const std::string> found) {
  std::vector<std::string_view> matches(found.begin(), found.end());
  for (std::string_view& match : matches) {
    // Stored states have no "./" that the pattern lacks.
    if (!pattern.starts_with("./")) absl::ConsumePrefix(&match, "./");
  }
  SourceState state = {
      .size = std::ssize(matches),
      .target = HashOf(absl::StrJoin(matches, std::string_view("\0", 1)))};
  const std::string_view folder = FolderOf(pattern, /*is_pattern=*/true);
  for (std::string_view match : matches) {
    if (match.starts_with(folder)) match.remove_prefix(folder.size());
    state.contents = MixKeys(state.contents, HashOf(match));
  }
  return state;
}

absl::StatusOr<SourceState> LookAgain(std::string_view path, bool is_pattern,
                                      bool with_contents) {
  if (is_pattern) {
    HR_ASSIGN_OR_RETURN(const std::vector<std::string> matches,
                        MatchFiles(path));
    return StateOfMatches(path, matches);
  }
  HR_ASSIGN_OR_RETURN(const std::optional<SourceState> found, Look(path));
  SourceState state = found.value_or(SourceState{.size = SourceState::kAbsent});
  if (with_contents && state.size > 0 && state.size <= kMostHashedBytes) {
    HR_ASSIGN_OR_RETURN(state.contents, ContentsOf(path));
  }
  return state;
}

absl::StatusOr<std::string> ChangeOf(const Source& source, bool moved) {
  if (!source.state) return "";
  const SourceState& then = *source.state;
  HR_ASSIGN_OR_RETURN(
      const SourceState now,
      LookAgain(source.path, source.is_pattern, then.contents != 0 && !moved));
  if (source.is_pattern) {
    if (now.contents == then.contents) return "";
    return absl::StrCat("the pattern ", source.path,
                        " matches other files: ", now.size,
                        ", where there were ", then.size);
  }
  const std::string change = ChangeOfFile(then, now, moved);
  return change.empty() ? ""
                        : absl::StrCat("the file ", source.path, " ", change);
}

absl::StatusOr<uint64_t> ContentsOf(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file,
                      OpenForReading(path));
  // A file of one block has that block's hash, which stored states hold.
  absl::FixedArray<char> block(
      std::clamp<int64_t>(file->size(), 0, kMostHashedBytes) + 1);
  uint64_t hash = 0;
  for (uint64_t offset = 0;; offset += block.size()) {
    HR_ASSIGN_OR_RETURN(const size_t count,
                        file->Read(offset, absl::MakeSpan(block)));
    hash = XXH3_64bits_withSeed(block.data(), count, hash);
    if (count < block.size()) return hash | 1;
  }
}

uint64_t StampOf(const SourceState& state, bool is_pattern) {
  if (is_pattern) return state.target;
  if (state.size == SourceState::kAbsent) return 0;
  uint64_t stamp = HashOf(
      absl::StrCat(state.size, " ", state.modified_nanos, " ", state.version));
  for (const uint64_t more : {state.target, state.contents}) {
    if (more != 0) stamp = MixKeys(stamp, more);
  }
  return stamp;
}

std::string_view FolderOf(std::string_view path, bool is_pattern) {
  if (is_pattern) path = path.substr(0, path.find_first_of("*?["));
  return path.substr(0, path.rfind('/') + 1);
}

}  // namespace headrace
