// WebDataset shards: tar archives, plain and compressed.

#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

// Makes each header pass its checksum, so that changes to it are seen.
void VouchForHeaders(std::string& archive) {
  constexpr size_t kBlock = 512;
  constexpr size_t kChecksumAt = 148;
  constexpr size_t kChecksumBytes = 8;
  constexpr size_t kMagicAt = 257;
  for (size_t at = 0; at + kBlock <= archive.size(); at += kBlock) {
    if (archive.compare(at + kMagicAt, 5, "ustar") != 0) continue;
    archive.replace(at + kChecksumAt, kChecksumBytes, kChecksumBytes, ' ');
    int sum = 0;
    for (const unsigned char byte : archive.substr(at, kBlock)) sum += byte;
    archive.replace(at + kChecksumAt, 6, absl::StrFormat("%06o", sum));
  }
}

}  // namespace

bool FuzzTar(std::string_view input) {
  const uint8_t choice = TakeChoice(input);
  std::string archive(input);
  if (choice % 2 == 0) VouchForHeaders(archive);
  SetFile(archive);
  const std::string shard = absl::StrCat(
      "_WebDataset(\"", kFile, R"(", fields=["__key__", "a;b", "c"], )",
      R"(optional_fields=["c"], defaults=["?"]))");
  // Each sample has a header, which deflate cannot make smaller than this.
  const int64_t most = 2 * std::ssize(archive) + 2;
  Results results = ReadAll(Dataset(shard), most);

  // Skipping a sample, which reads no contents, ends where reading it does.
  if (!results.has_error && !results.items.empty()) {
    results.items.erase(results.items.begin());
    ABSL_CHECK(results == ReadAll(Dataset(shard), most, /*discard=*/1));
  }
  return !results.has_error;
}

}  // namespace headrace::fuzz
