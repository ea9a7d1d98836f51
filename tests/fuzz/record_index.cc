// The offset index of a TFRecord file: its stored form, and making one.

#include "headrace/kernels/data/readers/record_index.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/log/absl_check.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"
#include "xxhash.h"

namespace headrace::fuzz {
namespace {

bool Decode(std::string bytes, bool add_checksum) {
  if (add_checksum) {
    const uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size());
    bytes.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  }
  const std::optional<RecordIndex> index = DecodeRecordIndex(bytes);
  if (!index) return false;
  ABSL_CHECK(EncodeRecordIndex(*index) == bytes);
  ABSL_CHECK_LE(index->offsets.back(), index->file_size);
  for (size_t i = 1; i < index->offsets.size(); ++i) {
    ABSL_CHECK_LE(
        index->offsets[i - 1],
        index->offsets[i] -
            (index->framing == Framing::kLines ? 1 : kRecordFramingBytes));
  }
  return true;
}

// The index has just the places at which a reader in order finds records.
bool Scan(std::string_view file) {
  SetFile(file);
  const auto index = IndexOfRecords(kFile, "", Cancellation()).value();
  BlockReader reader(InputStream::Over(file, Compression::kNone), 64);
  bool has_error = false;
  String record;
  for (const uint64_t offset : index->offsets) {
    ABSL_CHECK_EQ(offset, reader.offset());
    has_error |= !ReadRecord(reader, record).ok();
  }
  ABSL_CHECK_EQ(reader.offset(), index->offsets.back());
  return !has_error;
}

}  // namespace

bool FuzzRecordIndex(std::string_view input) {
  const int choice = TakeChoice(input) % 3;
  return choice == 2 ? Scan(input) : Decode(std::string(input), choice == 1);
}

}  // namespace headrace::fuzz
