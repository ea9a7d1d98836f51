// DecodeWav.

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
  ABSL_CHECK_EQ(audio.ok(), (*fitted)(file).ok());
  if (!audio.ok()) return false;
  ABSL_CHECK_LE(2 * (*audio)[0].size(), std::ssize(input));
  for (const float sample : (*audio)[0].flat<float>()) {
    ABSL_CHECK(-1 <= sample && sample < 1);
  }
  return true;
}

}  // namespace headrace::fuzz
