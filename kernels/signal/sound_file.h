#ifndef HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_
#define HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sndfile.h"

namespace headrace::audio {

// Decodes a file in memory through libsndfile, which goes by its contents.
// Threads may use different files at once.
//
// libsndfile takes most truncated files for shorter ones, and its MP3 decoder
// prints to stderr. So check a file's container first, as ParseWav does.
class SoundFile {
 public:
  // `bytes` must outlive the result. A damaged file gives InvalidArgument.
  static absl::StatusOr<std::unique_ptr<SoundFile>> Open(
      std::string_view bytes);

  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;
  ~SoundFile();

  // A frame has a sample of each channel.
  int64_t frames() const { return info_.frames; }
  int channels() const { return info_.channels; }
  int sample_rate() const { return info_.samplerate; }

  // Fills `samples` with the next frames, a whole number of them. Integers are
  // scaled to [-1, 1], and floats stay as they are. Fails if there are too few.
  absl::Status Read(absl::Span<float> samples);

 private:
  explicit SoundFile(std::string_view bytes) : bytes_(bytes) {}

  static sf_count_t Size(void* self);
  static sf_count_t Seek(sf_count_t offset, int whence, void* self);
  static sf_count_t ReadBytes(void* out, sf_count_t count, void* self);
  static sf_count_t Tell(void* self);

  const std::string_view bytes_;
  sf_count_t position_ = 0;
  SF_INFO info_ = {};
  SNDFILE* file_ = nullptr;
};

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_SOUND_FILE_H_
