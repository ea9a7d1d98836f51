// The file of a cache, a snapshot or a saved dataset.

#include "absl/log/absl_check.h"
#include "headrace/kernels/data/stored/stored_file.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {

// Checksums may only turn a file that reads into one that does not.
bool FuzzCache(std::string_view input) {
  const bool parses =
      stored::CheckStoredBytes(input, /*verify_checksums=*/false).ok();
  const bool is_intact =
      stored::CheckStoredBytes(input, /*verify_checksums=*/true).ok();
  ABSL_CHECK(parses || !is_intact);
  return is_intact;
}

}  // namespace headrace::fuzz
