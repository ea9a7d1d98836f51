// _DecodeAudio, with the resampler.

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {

bool FuzzAudio(std::string_view input) {
  constexpr int kRate = 11025;
  static const absl::NoDestructor<Parser> as_it_is(
      Parser("_DecodeAudio", {}, {}));
  static const absl::NoDestructor<Parser> converted(
      Parser("_DecodeAudio", {}, {{"sample_rate", kRate}, {"channels", 1}}));
  const Tensor file = ExactString(input);
  const auto sound = (*as_it_is)(file);
  if (!sound.ok()) return false;
  const int64_t rate = (*sound)[1].scalar<int32_t>();
  ABSL_CHECK_GT(rate, 0);
  ABSL_CHECK_GT((*sound)[0].dim(1), 0);
  const auto mono = (*converted)(file);
  if (!mono.ok()) return false;
  ABSL_CHECK_EQ((*mono)[0].dim(0),
                ((*sound)[0].dim(0) * kRate + rate - 1) / rate);
  return true;
}

}  // namespace headrace::fuzz
