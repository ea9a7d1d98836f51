#include "headrace/cc/cli/inspect.h"

#include <cstdint>
#include <memory>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/cc/cli/feature_census.h"
#include "headrace/cc/cli/inspect_checkpoint.h"
#include "headrace/cc/cli/printable.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/data_files.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/kernels/data/readers/record_format.h"

namespace headrace {
namespace {

constexpr int64_t kFaultsShown = 5;

struct Findings {
  void AddFault(std::string_view message) {
    if (++faults <= kFaultsShown)
      absl::StrAppend(&details, "  ", Printable(message), "\n");
  }

  Compression compression = Compression::kNone;
  int64_t records = 0;
  int64_t bytes = 0;
  int64_t faults = 0;
  std::string details;
};

// With `may_guess`, it starts again if the file turns out to be compressed.
Findings ReadFile(const std::string& path, Compression compression,
                  bool may_guess, FeatureCensus& census) {
  Findings found = {.compression = compression};
  auto stream = InputStream::Open(path, compression);
  if (!stream.ok()) {
    found.AddFault(stream.status().message());
    return found;
  }
  BlockReader reader(*std::move(stream), /*block_size=*/0);
  for (String record;;) {
    const uint64_t offset = reader.offset();
    const absl::StatusOr<bool> result = ReadRecord(reader, record);
    if (result.ok() && !*result) return found;
    if (result.ok()) {
      ++found.records;
      found.bytes += static_cast<int64_t>(record.size());
      census.Add(record);
      continue;
    }
    // A record's length can look like a signature, so plain reading came first.
    if (may_guess && reader.offset() == 0 && reader.remaining() >= 0) {
      const Compression guess = GuessCompression(reader.available());
      if (guess != Compression::kNone)
        return ReadFile(path, guess, /*may_guess=*/false, census);
    }
    const bool is_stuck = reader.offset() == offset;
    found.AddFault(absl::StrCat("record ", found.records + found.faults,
                                is_stuck ? " and all after it: " : ": ",
                                result.status().message()));
    if (is_stuck) return found;
  }
}

std::string Count(int64_t count, std::string_view thing) {
  return absl::StrCat(count, " ", thing, count == 1 ? "" : "s");
}

}  // namespace

absl::Status InspectRecords(absl::Span<const std::string> patterns,
                            std::optional<Compression> compression,
                            std::ostream& out) {
  FeatureCensus census;
  int64_t files = 0;
  int64_t faulty = 0;
  int64_t records = 0;
  HR_ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                      FindDataFiles(patterns));
  for (const std::string& path : paths) {
    HR_ASSIGN_OR_RETURN(const bool is_checkpoint,
                        InspectCheckpoints(path, out));
    if (is_checkpoint) continue;
    const Findings found = ReadFile(
        path, compression.value_or(Compression::kNone), !compression, census);
    out << Printable(path) << ": " << Count(found.records, "record") << " of "
        << Count(found.bytes, "byte");
    if (found.compression != Compression::kNone)
      out << ", " << CompressionName(found.compression);
    if (found.faults > 0) out << ", " << Count(found.faults, "fault");
    out << "\n" << found.details << std::flush;
    ++files;
    faulty += found.faults > 0;
    records += found.records;
  }
  if (files > 1)
    out << Count(records, "record") << " in " << files << " files\n";
  if (records > 0) out << "\n" << census.Spec();
  if (faulty == 0) return absl::OkStatus();
  return DataLoss(faulty, " of ", Count(files, "file"),
                  " could not be read in full");
}

}  // namespace headrace
