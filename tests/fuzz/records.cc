// TFRecord and fixed-length files, plain and compressed.

#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

// Makes the first length pass its checksum, which a fuzzer would rarely manage.
void VouchForLength(std::string& file) {
  constexpr size_t kLengthBytes = 8;
  constexpr size_t kChecksumBytes = 4;
  if (file.size() < kLengthBytes + kChecksumBytes) return;
  std::string framed;
  AppendRecord(file.substr(0, kLengthBytes), framed);
  file.replace(kLengthBytes, kChecksumBytes,
               framed.substr(framed.size() - kChecksumBytes));
}

}  // namespace

bool FuzzRecords(std::string_view input) {
  constexpr std::string_view kCompressions[] = {"", "ZLIB", "GZIP", ""};
  // Deflate shrinks by at most about this much.
  constexpr int64_t kBestRatio = 1040;
  const uint8_t choice = TakeChoice(input);
  const std::string_view compression = kCompressions[choice % 4];
  std::string file(input);
  if (choice % 4 == 3) VouchForLength(file);
  SetFile(file, /*has_size=*/(choice & 8) == 0);

  const auto read = [&](int block_size) {
    const std::string text =
        (choice & 4) == 0 ? absl::StrCat("TFRecordDataset(\"", kFile, "\",\"",
                                         compression, "\",", block_size, ")")
                          : absl::StrCat("FixedLengthRecordDatasetV2(\"", kFile,
                                         "\",3,200,2,", block_size, ",\"",
                                         compression, "\")");
    return ReadAll(Dataset(text), kBestRatio * std::ssize(file) + 1);
  };
  const Results results = read(4096);
  const Results in_small_blocks = read(1 + (choice >> 4));
  ABSL_CHECK_EQ(results.has_error, in_small_blocks.has_error);
  ABSL_CHECK(results == in_small_blocks);
  return !results.has_error;
}

}  // namespace headrace::fuzz
