// DecodeWav.

#include <cstring>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {

bool FuzzWav(std::string_view input) {
  static const absl::NoDestructor<Parser> whole(Parser("DecodeWav", {}, {}));
  static const absl::NoDestructor<Parser> fitted(Parser(
      "DecodeWav", {}, {{"desired_channels", 3}, {"desired_samples", 20}}));
  const Tensor file = ExactString(input);
  const auto audio = (*whole)(file);
  const auto start = (*fitted)(file);
  if (!audio.ok()) return false;
  ABSL_CHECK(start.ok());
  // No encoding has 8 samples in a byte, but a last block may be padded.
  const Tensor& samples = (*audio)[0];
  ABSL_CHECK_LE(samples.size(), 8 * std::ssize(input) + (1 << 18));
  if (samples.size() > 0) {
    // As bytes, since a file of floats may hold NaN.
    ABSL_CHECK_EQ(
        std::memcmp(samples.data(), (*start)[0].data(), sizeof(float)), 0);
  }
  return true;
}

}  // namespace headrace::fuzz
