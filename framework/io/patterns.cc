#include "headrace/framework/io/patterns.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/platform/system.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/warnings.h"
#include "re2/re2.h"

namespace headrace {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kWildcards = "*?[\\";
constexpr int64_t kMaxNames = 10'000'000;
constexpr int kMaxBraces = 64;

using Names = std::vector<std::string>;
using NameFilter = absl::FunctionRef<bool(std::string_view)>;

// A path, and what follows it in a URL.
struct Name {
  explicit Name(std::string_view whole) : path(whole) {
    if (IsLocal(whole) || whole.starts_with("file://")) return;
    struct Syntax {
      const RE2 ipv6_host{R"(://\[[\w:.%]*:[\w:.%]*\])", RE2::Latin1};
      const RE2 tail{R"((::|\?[\w.-]+=))", RE2::Latin1};
    };
    const Syntax& syntax =
        *OnFirstUse([] { return std::make_unique<Syntax>(); });
    std::string_view rest = whole.substr(whole.find("://"));
    RE2::Consume(&rest, syntax.ipv6_host);
    host_end = whole.size() - rest.size();
    if (std::string_view found; RE2::PartialMatch(rest, syntax.tail, &found)) {
      path = whole.substr(0, found.data() - whole.data());
      tail = whole.substr(path.size());
    }
  }

  size_t FirstWildcard() const {
    return path.find_first_of(kWildcards, host_end);
  }

  std::string_view path;
  std::string_view tail;
  size_t host_end = 0;  // Brackets before this are no wildcard.
};

absl::StatusOr<std::optional<FileInfo>> StatIfPresent(std::string_view path) {
  absl::StatusOr<FileInfo> info = StatFile(path);
  if (absl::IsNotFound(info.status())) return std::nullopt;
  return info;
}

bool IsVisible(std::string_view name) { return !name.starts_with('.'); }

// Spark keeps the output of attempts there, of which some are repeated.
bool MayHoldData(std::string_view folder) {
  return IsVisible(folder) && folder != "_temporary/";
}

// For what is not entered since it is no folder. It may stand for one on a disk
// that is not mounted.
void WarnIfLinkIsBroken(const std::string& path) {
  if (IsLocal(path) && absl::IsNotFound(StatFile(path).status())) {
    WarnOnce(absl::StrCat(path,
                          " is a link that leads nowhere. If it should be a "
                          "folder, its files are missing"));
  }
}

// Goes through the folders of one name. A `folder` is empty or ends in "/", and
// paths lack the name's tail.
class Walker {
 public:
  explicit Walker(std::string_view tail) : tail_(tail) {}

  // Sorted, and empty if there is no such folder.
  absl::StatusOr<Names> List(std::string_view folder) const {
    HR_RETURN_IF_ERROR(CheckStillWanted());
    const std::string path = absl::StrCat(folder.empty() ? "." : folder, tail_);
    HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
    absl::StatusOr<Names> names = file_system->List(path);
    if (absl::IsNotFound(names.status())) return Names();
    if (names.ok()) std::ranges::sort(*names);
    return names;
  }

  // Calls `visit` with `top` and each folder below it, and with their names.
  absl::Status Descend(
      const std::string& top, NameFilter enter,
      absl::FunctionRef<absl::Status(const std::string&, const Names&)> visit)
      const {
    absl::flat_hash_set<std::string> seen;
    for (Names pending = {top}; !pending.empty();) {
      const std::string folder = std::move(pending.back());
      pending.pop_back();
      if (!seen.insert(WithoutLinks(folder)).second) continue;
      HR_ASSIGN_OR_RETURN(const Names names, List(folder));
      HR_RETURN_IF_ERROR(visit(folder, names));
      for (auto name = names.rbegin(); name != names.rend(); ++name) {
        if (name->ends_with('/') && enter(*name)) {
          pending.push_back(folder + *name);
        }
      }
    }
    return absl::OkStatus();
  }

  // Adds what `parts`, of which there is at least one, match in `folder`.
  // `listing` spares a request.
  absl::Status Find(const std::string& folder,
                    absl::Span<const std::string> parts,
                    const Names* listing = nullptr) {
    const std::string& part = parts[0];
    const auto rest = parts.subspan(1);
    if (part.starts_with("**")) return FindDeep(folder, parts);
    const bool is_plain = part.find_first_of(kWildcards) == kNone;
    if (is_plain && !rest.empty()) return Find(folder + part + "/", rest);
    // Asking is quicker than a listing, which may be long or not be allowed.
    if (is_plain || (listing == nullptr && part.find('*') == kNone)) {
      HR_ASSIGN_OR_RETURN(const std::optional<FileInfo> info,
                          StatIfPresent(absl::StrCat(folder, part, tail_)));
      if (info) return Enter(folder + part, info->is_directory, rest);
      if (is_plain) return absl::OkStatus();
    }
    Names own;
    if (listing == nullptr) {
      HR_ASSIGN_OR_RETURN(own, List(folder));
      listing = &own;
    }
    const bool exists = std::ranges::binary_search(*listing, part) ||
                        std::ranges::binary_search(*listing, part + "/");
    for (const std::string& entry : *listing) {
      const std::string name(absl::StripSuffix(entry, "/"));
      if (exists ? name == part : MatchesWildcards(part, name)) {
        HR_RETURN_IF_ERROR(Enter(folder + name, entry.ends_with('/'), rest));
      }
    }
    return absl::OkStatus();
  }

  std::vector<Match> TakeMatches() {
    std::ranges::stable_sort(matches_, {}, &Match::path);
    const auto repeats = std::ranges::unique(matches_, {}, &Match::path);
    matches_.erase(repeats.begin(), repeats.end());
    return std::move(matches_);
  }

 private:
  static std::string WithoutLinks(const std::string& folder) {
    const std::string_view path = absl::StripPrefix(folder, "file://");
    if (!IsLocal(path)) return folder;
    std::error_code error;
    const std::filesystem::path real =
        std::filesystem::canonical(path.empty() ? "." : path, error);
    return error ? folder : real.native();
  }

  absl::Status Enter(const std::string& path, bool is_folder,
                     absl::Span<const std::string> rest) {
    if (!rest.empty()) {
      if (is_folder) return Find(path + "/", rest);
      WarnIfLinkIsBroken(path);
      return absl::OkStatus();
    }
    matches_.push_back({absl::StrCat(path, tail_), is_folder});
    return absl::OkStatus();
  }

  // "**.txt" is short for "**/*.txt".
  absl::Status FindDeep(const std::string& top,
                        absl::Span<const std::string> parts) {
    const size_t stars = parts[0].find_first_not_of('*');
    Names rest(parts.begin() + 1, parts.end());
    if (stars != kNone) rest.insert(rest.begin(), parts[0].substr(stars - 1));
    return Descend(top, MayHoldData,
                   [&](const auto& folder, const Names& names) {
                     for (const std::string& name : names) {
                       // Names with a suffix are files', and too many to look
                       // at.
                       if (name.find_first_of("./") == kNone)
                         WarnIfLinkIsBroken(folder + name);
                     }
                     if (!rest.empty()) return Find(folder, rest, &names);
                     for (const std::string& name : names) {
                       if (name.ends_with('/') || !IsVisible(name)) continue;
                       matches_.push_back({absl::StrCat(folder, name, tail_)});
                     }
                     return absl::OkStatus();
                   });
  }

  const std::string_view tail_;
  std::vector<Match> matches_;
};

// One pair of braces: a list, or a range of numbers.
struct Braces {
  static std::optional<Braces> FirstIn(std::string_view text) {
    const RE2& syntax = *OnFirstUse([] {
      return std::make_unique<RE2>(
          R"((\{(?:(\d{1,18})\.\.(\d{1,18})|[^{},]*(?:,[^{},]*)+)\}))",
          RE2::Latin1);
    });
    std::string_view whole, first, last;
    if (!RE2::PartialMatch(text, syntax, &whole, &first, &last)) {
      return std::nullopt;
    }
    Braces braces = {text.substr(0, whole.data() - text.data()),
                     text.substr(whole.data() + whole.size() - text.data())};
    if (!absl::SimpleAtoi(first, &braces.first) ||
        !absl::SimpleAtoi(last, &braces.last)) {
      braces.list = absl::StrSplit(whole.substr(1, whole.size() - 2), ',');
    }
    const auto is_padded = [](std::string_view number) {
      return number.size() > 1 && number[0] == '0';
    };
    if (is_padded(first) || is_padded(last)) {
      braces.width = std::max(first.size(), last.size());
    }
    return braces;
  }

  int64_t size() const {
    return list.empty() ? std::abs(last - first) + 1 : std::ssize(list);
  }
  std::string Choice(int64_t i) const {
    if (!list.empty()) return std::string(list[i]);
    return absl::StrFormat("%0*d", width,
                           first <= last ? first + i : first - i);
  }

  std::string_view before;
  std::string_view after;
  std::vector<std::string_view> list = {};
  int64_t first = 0;
  int64_t last = 0;
  int width = 0;
};

// Adds the names that begin with `done`, and whose remainder `rest` stands for.
absl::Status AddChoices(const std::string& done, std::string_view rest,
                        std::string_view tail, Names& names) {
  const std::optional<Braces> braces = Braces::FirstIn(rest);
  if (!braces) {
    names.push_back(absl::StrCat(done, rest, tail));
    return absl::OkStatus();
  }
  const size_t end =
      std::min(rest.find('/', rest.size() - braces->after.size()), rest.size());
  const std::string literal = absl::StrCat(done, rest.substr(0, end));
  // A list of choices may be longer than any name can be.
  if (StatFile(absl::StrCat(literal, tail)).ok()) {
    return AddChoices(literal, rest.substr(end), tail, names);
  }
  for (int64_t i = 0; i < braces->size(); ++i) {
    HR_RETURN_IF_ERROR(
        AddChoices(absl::StrCat(done, braces->before, braces->Choice(i)),
                   braces->after, tail, names));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Names> ExpandBraces(std::string_view pattern) {
  if (pattern.find('{') == kNone) return Names{std::string(pattern)};
  const Name name(pattern);
  int64_t count = 1;
  int pairs = 0;
  for (std::optional<Braces> braces = Braces::FirstIn(name.path); braces;
       braces = Braces::FirstIn(braces->after)) {
    if (braces->size() > kMaxNames / count || ++pairs > kMaxBraces) {
      return InvalidArgument(
          pattern, " stands for too many files: the limit is ", kMaxNames,
          ", and ", kMaxBraces, " pairs of braces");
    }
    count *= braces->size();
  }
  Names names;
  HR_RETURN_IF_ERROR(AddChoices("", name.path, name.tail, names));
  return names;
}

bool HasWildcards(std::string_view name) {
  return Name(name).FirstWildcard() != kNone;
}

absl::StatusOr<std::vector<Match>> MatchWildcards(std::string_view pattern) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(pattern));
  const Name name(pattern);
  // The folders before the first wildcard are taken as they are.
  const size_t fixed = name.path.rfind('/', name.FirstWildcard()) + 1;
  const Names parts =
      absl::StrSplit(name.path.substr(fixed), '/', absl::SkipEmpty());
  constexpr size_t kMaxParts = 256;
  if (parts.size() > kMaxParts) {
    return InvalidArgument(pattern, " has more than ", kMaxParts, " parts");
  }
  std::vector<Match> matches;
  if (parts.empty()) {
    HR_ASSIGN_OR_RETURN(const auto info, StatIfPresent(pattern));
    if (info) matches.push_back({std::string(pattern), info->is_directory});
  } else {
    Walker walker(name.tail);
    HR_RETURN_IF_ERROR(
        walker.Find(std::string(name.path.substr(0, fixed)), parts));
    matches = walker.TakeMatches();
  }
  if (matches.empty()) HR_RETURN_IF_ERROR(file_system->CheckReachable(pattern));
  return matches;
}

absl::StatusOr<Names> MatchFiles(std::string_view pattern) {
  HR_ASSIGN_OR_RETURN(const Names choices, ExpandBraces(pattern));
  Names paths;
  std::vector<std::string_view> missing;
  for (const std::string& choice : choices) {
    HR_ASSIGN_OR_RETURN(std::vector<Match> matches, MatchWildcards(choice));
    if (matches.empty()) missing.push_back(choice);
    // As in TensorFlow, a wildcard in the first part searches "./".
    const bool is_here = Name(choice).FirstWildcard() < choice.find('/');
    for (Match& match : matches) {
      if (is_here && match.path != choice) match.path.insert(0, "./");
      paths.push_back(std::move(match.path));
    }
  }
  if (!paths.empty() && !missing.empty()) {
    WarnOnce(absl::StrCat("No files match ", missing.size(),
                          " of the names in ", pattern, ", such as ",
                          missing[0]));
  }
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
  return paths;
}

absl::StatusOr<Names> FilesBelow(std::string_view folder, NameFilter enter) {
  const std::string top(Name(PathBelow(folder, "")).path);
  Names files;
  HR_RETURN_IF_ERROR(
      Walker(Name(folder).tail)
          .Descend(top, enter,
                   [&](const std::string& inner, const Names& names) {
                     for (const std::string& name : names) {
                       if (name.ends_with('/') || !enter(name)) continue;
                       files.push_back(inner.substr(top.size()) + name);
                     }
                     return absl::OkStatus();
                   }));
  std::ranges::sort(files);
  return files;
}

std::string PathBelow(std::string_view folder, std::string_view relative) {
  const Name name(folder);
  return absl::StrCat(name.path, name.path.ends_with('/') ? "" : "/", relative,
                      name.tail);
}

}  // namespace headrace
