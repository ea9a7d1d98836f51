#ifndef HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_
#define HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace::audio {

// Decodes a file in memory through libsndfile, which goes by its contents. A
// build without that reads only WAV files of integers and floats. Threads may
// use different files at once.
//
// libsndfile takes most truncated files for shorter ones, and its MP3 decoder
// prints to stderr. So check a file's container first, as ParseWav does.
class SoundFile {
 public:
  // `bytes` must outlive the result. A damaged file gives InvalidArgument.
  static absl::StatusOr<std::unique_ptr<SoundFile>> Open(
      std::string_view bytes);

  virtual ~SoundFile() = default;

  // A frame has a sample of each channel.
  virtual int64_t frames() const = 0;
  virtual int channels() const = 0;
  virtual int64_t sample_rate() const = 0;

  // Fills `samples` with the next frames, a whole number of them. Integers are
  // scaled to [-1, 1], and floats stay as they are. Fails if there are too few.
  virtual absl::Status Read(absl::Span<float> samples) = 0;
};

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_
