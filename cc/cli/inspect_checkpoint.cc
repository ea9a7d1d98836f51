#include "headrace/cc/cli/inspect_checkpoint.h"

#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/cc/cli/printable.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/checkpoint/description.h"
#include "headrace/kernels/data/hash_utils.h"
#include "re2/re2.h"

namespace headrace {
namespace {

void PrintStages(const proto::Description& description, std::ostream& out) {
  const std::vector<std::string> names = StageNames(description);
  for (int i = 0; i < description.stages_size(); ++i) {
    out << "  " << i + 1 << ". " << Printable(names[i]) << "\n";
    for (const Fact& fact : description.stages(i).facts()) {
      out << "       " << Printable(fact.name()) << ": "
          << (fact.text().empty() && fact.hash() != 0
                  ? "#" + HashToText(fact.hash()).substr(0, 8)
                  : Printable(fact.text()))
          << "\n";
    }
  }
}

void PrintFiles(const Checkpoint& checkpoint, std::ostream& out) {
  std::map<std::string_view, const Source*> all;
  for (const auto* sources :
       {&checkpoint.named->some, checkpoint.sources.get()}) {
    for (const Source& source : *sources) all[source.path] = &source;
  }
  if (!all.empty()) out << "  It depends on:\n";
  for (const auto& [path, source] : all) {
    const int64_t size = source->state.value_or(SourceState()).size;
    out << "    " << Printable(path) << ": "
        << (size == SourceState::kAbsent
                ? "missing"
                : absl::StrCat(size,
                               source->is_pattern ? " matches" : " bytes"))
        << "\n";
  }
  if (checkpoint.named->sizes != 0) out << "    and more files, by a hash\n";
}

absl::Status Print(std::string_view title, std::string_view bytes,
                   std::ostream& out) {
  const absl::StatusOr<Checkpoint> decoded = DecodeCheckpoint(bytes);
  if (!decoded.ok())
    return Annotate(decoded.status(), absl::StrCat(title, ": "));
  const PipelinePosition& position = decoded->position;
  out << Printable(title) << ": a checkpoint of format "
      << (decoded->format_1 ? 1 : 2) << ", of " << bytes.size()
      << " bytes, after " << position.results << " results"
      << (position.had_errors ? ", among which were errors" : "") << "\n";
  PrintStages(*decoded->description, out);
  for (const auto& [number, lane] : decoded->lanes) {
    out << "  Lane " << number << (lane.ended ? " ended after " : " is after ")
        << lane.taken << " results\n";
  }
  PrintFiles(*decoded, out);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> InspectCheckpoints(const std::string& path,
                                        std::ostream& out) {
  // A pipe could not be read again.
  if (StatFile(path).value_or(FileInfo()).size <= 0) return false;
  const auto file = OpenForReading(path);
  std::array<char, 8> start = {};
  if (!file.ok() || !(*file)->Read(0, absl::MakeSpan(start)).ok()) return false;
  const std::string_view head(start.data(), start.size());
  // In a file of records these are a length, whose last bytes are zero.
  const bool is_json = head[0] == '{' && head.find('\0') == head.npos;
  if (!is_json && !StartsAsCheckpoint(head)) return false;
  HR_ASSIGN_OR_RETURN(const String contents, ReadWholeFile(path));
  if (!is_json) {
    HR_RETURN_IF_ERROR(Print(path, contents.view(), out));
    return true;
  }
  const RE2 state(
      R"re((?:"([^"]*)":\s*\{\s*)?"headrace_checkpoint":\s*"([^"]*)")re");
  bool found = false;
  std::string_view rest = contents.view();
  for (std::string name, text, bytes;
       RE2::FindAndConsume(&rest, state, &name, &text);) {
    if (!absl::Base64Unescape(text, &bytes))
      return DataLoss(path, " is damaged");
    HR_RETURN_IF_ERROR(
        Print(name.empty() ? path : absl::StrCat(path, ", `", name, "`"), bytes,
              out));
    found = true;
  }
  return found;
}

}  // namespace headrace
