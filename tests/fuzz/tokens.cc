// The headers of files of token ids, and Megatron's index.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "headrace/kernels/data/readers/token_format.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {

bool FuzzTokens(std::string_view input) {
  // An odd choice makes the input an index, of a file of so many bytes.
  const uint8_t choice = TakeChoice(input);
  const std::string ids(choice / 2, '\1');
  const std::string_view file = choice % 2 == 0 ? input : ids;
  SetFile(file);
  if (choice % 2 == 1) SetOtherFile(".idx", input);
  const absl::StatusOr<TokenLayout> layout = ReadTokenLayout(
      absl::StrCat(kFile, ".bin"), std::ssize(file), std::nullopt);
  if (!layout.ok()) return false;
  ABSL_CHECK(IsIn(layout->dtype, kIntegerTypes));
  ABSL_CHECK_GE(layout->first_byte, 0);
  ABSL_CHECK_LE(static_cast<uint64_t>(layout->count), file.size());
  ABSL_CHECK_EQ(
      layout->first_byte + layout->count * DataTypeSize(layout->dtype),
      file.size());
  return true;
}

}  // namespace headrace::fuzz
