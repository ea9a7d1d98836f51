#include "headrace/kernels/signal/sound.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/limits.h"

namespace headrace::audio {

absl::Status CheckSampleCount(const CallContext& call, double samples) {
  const double bytes = samples * sizeof(float);
  if (bytes > static_cast<double>(GetLimit(Limit::kInflatedBytes))) {
    return LimitError(
        Limit::kInflatedBytes,
        absl::StrCat("the audio takes ", bytes, " bytes or more"));
  }
  if (bytes <= static_cast<double>(call.max_output_bytes)) {
    return absl::OkStatus();
  }
  return ResourceExhausted("the audio has more than ", call.max_output_bytes,
                           " bytes");
}

absl::Status Sound::SetFormat(int channels, int64_t sample_rate) {
  if (channels_ != 0) {
    if (channels == channels_ && sample_rate == sample_rate_) {
      return absl::OkStatus();
    }
    return InvalidArgument("the audio changes from ", channels_,
                           " channels at ", sample_rate_, " Hz to ", channels,
                           " at ", sample_rate, " Hz");
  }
  if (channels < 1 || sample_rate < 1 || !std::in_range<int>(sample_rate)) {
    return InvalidArgument("the audio claims ", channels, " channels at ",
                           sample_rate, " Hz");
  }
  channels_ = channels;
  sample_rate_ = static_cast<int>(sample_rate);
  return storage_.Reallocate(DataType::kFloat32, {0, channels});
}

absl::Status Sound::Expect(int64_t frames, size_t file_bytes) {
  constexpr int64_t kCredibleSamplesPerByte = 64;
  const int64_t most =
      std::min<int64_t>(kCredibleSamplesPerByte * file_bytes,
                        GetLimit(Limit::kInflatedBytes) / sizeof(float));
  return Reserve(frames_ + std::clamp<int64_t>(frames, 0, most / channels_));
}

absl::StatusOr<absl::Span<float>> Sound::Extend(int64_t frames) {
  HR_RETURN_IF_ERROR(call_.CheckCancelled());
  HR_RETURN_IF_ERROR(CheckSampleCount(
      call_, static_cast<double>(frames_ + frames) * channels_));
  if (frames_ + frames > storage_.dim(0)) {
    HR_RETURN_IF_ERROR(Reserve(std::max(frames_ + frames, 2 * frames_)));
  }
  frames_ += frames;
  return storage_.mutable_flat<float>().subspan((frames_ - frames) * channels_,
                                                frames * channels_);
}

absl::Status Sound::Reserve(int64_t frames) {
  if (frames <= storage_.dim(0)) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(
      Tensor larger, Tensor::Allocate(DataType::kFloat32, {frames, channels_}));
  std::copy_n(storage_.flat<float>().data(), frames_ * channels_,
              larger.mutable_flat<float>().data());
  storage_ = std::move(larger);
  return absl::OkStatus();
}

}  // namespace headrace::audio
