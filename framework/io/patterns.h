// Names that stand for several paths.
//
// Within each part of a path, `*`, `?`, `[...]` and `\` mean what they do in a
// shell: they match no leading dot. `**` is any number of folders, and as the
// last part it is every file below. `{a,b}` and `{000..127}` are each of their
// choices. Wherever a part is the very name of something that exists, it stands
// for that alone. The query of a URL, and a URL chained after "::", are left as
// they are.
//
// An error is never taken for an absence: these give all matches, or fail.

#ifndef HEADRACE_FRAMEWORK_IO_PATTERNS_H_
#define HEADRACE_FRAMEWORK_IO_PATTERNS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace headrace {

// The files and folders that exist and match, sorted.
absl::StatusOr<std::vector<std::string>> MatchFiles(std::string_view pattern);

// The rest are its steps, for callers that tell names from patterns.

// A name for each choice of the braces, in their order.
absl::StatusOr<std::vector<std::string>> ExpandBraces(std::string_view pattern);

bool HasWildcards(std::string_view name);

struct Match {
  std::string path;
  bool is_folder = false;
};
// Sorted by path. Braces are ordinary characters.
absl::StatusOr<std::vector<Match>> MatchWildcards(std::string_view pattern);

// The files at any depth, sorted, by their paths from `folder`. `enter` gets
// each name, with a final "/" if it is a folder's, and says whether it counts.
// Links are followed, but no folder is entered twice.
absl::StatusOr<std::vector<std::string>> FilesBelow(
    std::string_view folder, absl::FunctionRef<bool(std::string_view)> enter);
// The whole path of one of those.
std::string PathBelow(std::string_view folder, std::string_view relative);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_IO_PATTERNS_H_
