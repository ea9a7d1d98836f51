#include "headrace/framework/io/data_files.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/patterns.h"
#include "headrace/framework/warnings.h"
#include "re2/re2.h"

namespace headrace {
namespace {

using Names = std::vector<std::string>;

// Each of these matches a whole name, in either case.
struct Conventions {
  // What Spark, Hadoop, desktops, `datasets` and people leave beside data. A
  // leading underscore alone says nothing: ids of videos have them too.
  const RE2 clutter{
      R"((?is)\..*|_(success|(common_)?metadata|(started|committed)_.*)|)"
      R"(_(temporary|spark_metadata|logs|_macosx|_pycache__)/?|)"
      R"(.*_\$folder\$|thumbs\.db|desktop\.ini|@eadir/?|)"
      R"((readme|(?-i:LICEN[CS]E|NOTICE)|(md5|sha\d+)sums)(\.(md|txt|rst))?|)"
      R"(.*\.(crc|md5|sha\d+)|cache-[0-9a-f]{16}.*\.arrow)",
      RE2::Latin1};
  // Likely a copy of some data, or a part of it. Spark and pyarrow pass over
  // folders with a leading underscore, unless they are partitions.
  const RE2 leftover{
      R"((?is).*(~|\.(bak|orig|part|partial|tmp|crdownload|incomplete))|)"
      R"(_te?mp[._-].*|_[^=]*/)",
      RE2::Latin1};
  // Descriptions and indexes, unless the reader is one of text.
  const RE2 description{R"((?is).*\.(json|ya?ml|md|idx|index)|.*\.labels\.txt)",
                        RE2::Latin1};
  // The log of Delta Lake, Hudi or Iceberg.
  const RE2 table_log{R"((?s)_delta_log/?|\.hoodie/|.*\.metadata\.json)",
                      RE2::Latin1};
  const RE2 training{R"((?is)(.*[^a-z])?train(ing)?[^a-z].*)", RE2::Latin1};
  const RE2 held_out{R"((?is)(.*[^a-z])?(test|val|valid|validation)[^a-z].*)",
                     RE2::Latin1};
};

const Conventions& TheConventions() {
  return *OnFirstUse([] { return std::make_unique<Conventions>(); });
}

// Keeps the files that have one of `suffixes`, if there are any.
void ChooseBySuffix(std::string_view folder,
                    absl::Span<const std::string> suffixes, Names& files) {
  const std::string choices =
      absl::StrJoin(suffixes, "|", [](std::string* out, const auto& suffix) {
        out->append(RE2::QuoteMeta(suffix));
      });
  const RE2 wanted(
      absl::StrCat("(?i)(", choices,
                   R"()(-\d+(-of-\d+)?)?(\.(gz|gzip|zlib|bz2|xz|zstd?))?$)"),
      RE2::Latin1);
  const auto is_wanted = [&](const std::string& file) {
    return RE2::PartialMatch(file, wanted);
  };
  std::erase_if(files, [&](const std::string& file) {
    return !is_wanted(file) &&
           RE2::FullMatch(file, TheConventions().description);
  });
  const auto others = std::ranges::stable_partition(files, is_wanted);
  if (others.empty() || others.size() == files.size()) return;
  WarnOnce(absl::StrCat("Of the files in ", folder, ", ", others.size(),
                        " are left out, such as ", others[0],
                        ", since they do not end in ",
                        absl::StrJoin(suffixes, " or "),
                        ". To choose the files, give a pattern"));
  files.erase(others.begin(), others.end());
}

void WarnOfMixedSplits(std::string_view folder, const Names& files) {
  const auto first_only = [&](const RE2& split, const RE2& other) {
    return std::ranges::find_if(files, [&](const std::string& file) {
      return RE2::FullMatch(file, split) && !RE2::FullMatch(file, other);
    });
  };
  const Conventions& names = TheConventions();
  const auto training = first_only(names.training, names.held_out);
  const auto held_out = first_only(names.held_out, names.training);
  if (training == files.end() || held_out == files.end()) return;
  WarnOnce(absl::StrCat(
      folder, " seems to hold several splits, and both ", *training, " and ",
      *held_out, " are read. For one split, give its folder or a pattern"));
}

absl::Status VersionedTable(std::string_view name, std::string_view log) {
  return FailedPrecondition(
      name, " has ", log,
      ", so it is a versioned table, whose files hold deleted rows too. Give "
      "the files that the table's own library lists");
}

// A pattern may have been chosen with care, and so is not refused.
void WarnOfDeltaLog(std::string_view file) {
  if (!file.ends_with(".parquet")) return;
  std::string_view table = file.substr(0, file.rfind('/') + 1);
  table = table.substr(0, table.rfind('/', table.find('=')) + 1);
  if (!StatFile(absl::StrCat(table, "_delta_log")).ok()) return;
  WarnOnce(std::string(
      VersionedTable(table.empty() ? "." : table, "_delta_log").message()));
}

absl::Status AddFolder(std::string_view folder,
                       absl::Span<const std::string> suffixes, Names& paths) {
  const Conventions& conventions = TheConventions();
  std::string log;
  Names leftovers;
  const auto counts = [&](std::string_view name) {
    if (RE2::FullMatch(name, conventions.table_log)) log = name;
    if (RE2::FullMatch(name, conventions.clutter)) return false;
    if (!RE2::FullMatch(name, conventions.leftover)) return true;
    leftovers.emplace_back(name);
    return false;
  };
  HR_ASSIGN_OR_RETURN(Names files, FilesBelow(folder, counts));
  if (!log.empty()) return VersionedTable(folder, log);
  if (!leftovers.empty()) {
    WarnOnce(absl::StrCat("In ", folder, ", ", leftovers.size(),
                          " names such as ", leftovers[0],
                          " look like backups or unfinished files, and are "
                          "left out. To read them, give a pattern"));
  }
  if (!suffixes.empty()) ChooseBySuffix(folder, suffixes, files);
  WarnOfMixedSplits(folder, files);
  for (const std::string& file : files)
    paths.push_back(PathBelow(folder, file));
  return absl::OkStatus();
}

class Finder {
 public:
  explicit Finder(absl::Span<const std::string> suffixes)
      : suffixes_(suffixes) {}

  absl::Status Add(const std::string& name) {
    HR_ASSIGN_OR_RETURN(const Names choices, ExpandBraces(name));
    const size_t before = paths_.size();
    std::string_view unmatched;
    for (const std::string& choice : choices) {
      const size_t count = paths_.size();
      HR_RETURN_IF_ERROR(HasWildcards(choice) ? AddMatches(choice)
                                              : AddPlain(choice));
      if (paths_.size() == count) unmatched = choice;
    }
    if (paths_.size() == before) {
      return NotFound(
          "No files match ", name,
          ". Hidden files and markers such as _SUCCESS do not count");
    }
    if (!unmatched.empty()) {
      WarnOnce(absl::StrCat("No files match ", unmatched));
    }
    return absl::OkStatus();
  }

  Names TakePaths() { return std::move(paths_); }

 private:
  absl::Status AddMatches(const std::string& pattern) {
    HR_ASSIGN_OR_RETURN(std::vector<Match> matches, MatchWildcards(pattern));
    if (!matches.empty()) WarnOfDeltaLog(matches[0].path);
    // "table/*" is as good as "table", but "_*" asks for what it matches.
    const bool takes_all =
        pattern.find_first_not_of('*', pattern.rfind('/') + 1) == pattern.npos;
    for (Match& match : matches) {
      const std::string_view name =
          std::string_view(match.path).substr(match.path.rfind('/') + 1);
      if (RE2::FullMatch(name, TheConventions().table_log)) {
        return VersionedTable(pattern, name);
      }
      if (takes_all && RE2::FullMatch(name, TheConventions().clutter)) continue;
      if (match.is_folder) {
        HR_RETURN_IF_ERROR(AddFolder(match.path, suffixes_, paths_));
      } else {
        paths_.push_back(std::move(match.path));
      }
    }
    return absl::OkStatus();
  }

  // Each question to a store is a request, so after a file the names are taken
  // for files. If one is not, or cannot be looked at, opening it says so.
  absl::Status AddPlain(const std::string& name) {
    // On a store, an empty file may have the name of a folder.
    if (!IsLocal(name) && PathBelow(name, "") == name) {
      return AddFolder(name, suffixes_, paths_);
    }
    if (IsLocal(name) || expects_folders_) {
      const absl::StatusOr<FileInfo> info = StatFile(name);
      if (absl::IsCancelled(info.status())) return info.status();
      if (info.ok() && info->is_directory) {
        return AddFolder(name, suffixes_, paths_);
      }
    }
    expects_folders_ = false;
    paths_.push_back(name);
    return absl::OkStatus();
  }

  const absl::Span<const std::string> suffixes_;
  bool expects_folders_ = true;
  Names paths_;
};

}  // namespace

absl::StatusOr<Names> FindDataFiles(absl::Span<const std::string> names,
                                    absl::Span<const std::string> suffixes) {
  Finder finder(suffixes);
  for (const std::string& name : names) HR_RETURN_IF_ERROR(finder.Add(name));
  return finder.TakePaths();
}

}  // namespace headrace
