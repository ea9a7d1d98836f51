#ifndef HEADRACE_KERNELS_SIGNAL_SOUND_H_
#define HEADRACE_KERNELS_SIGNAL_SOUND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/tensor.h"

namespace headrace::audio {

// Fails if so many float samples are more than a call may make.
absl::Status CheckSampleCount(const CallContext& call, double samples);

// The samples that a decoder has made so far. A frame has one of each channel.
class Sound {
 public:
  // `call` must outlive this.
  explicit Sound(const CallContext& call) : call_(call) {}

  // Before the first frames. A later call fails unless it says the same.
  absl::Status SetFormat(int channels, int64_t sample_rate);
  // Makes room for the frames that a header promises, as far as it is credible
  // for a file of this size.
  absl::Status Expect(int64_t frames, size_t file_bytes);
  // Adds frames, for the caller to fill. It fails if the call is cancelled.
  absl::StatusOr<absl::Span<float>> Extend(int64_t frames);

  int64_t frames() const { return frames_; }
  int channels() const { return channels_; }
  int sample_rate() const { return sample_rate_; }
  // As [frames, channels].
  Tensor Samples() const { return storage_.Rows(0, frames_); }

 private:
  absl::Status Reserve(int64_t frames);

  const CallContext& call_;
  int channels_ = 0;
  int sample_rate_ = 0;
  int64_t frames_ = 0;
  Tensor storage_;
};

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_SOUND_H_
