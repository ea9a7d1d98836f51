// The container of a WAV file. libsndfile decodes its samples, but cannot tell
// a file that was cut short from one whose header was never finished.

#ifndef HEADRACE_KERNELS_SIGNAL_WAV_FILE_H_
#define HEADRACE_KERNELS_SIGNAL_WAV_FILE_H_

#include <bit>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace headrace::audio {

struct Wav {
  static constexpr uint16_t kPcm = 1;
  static constexpr uint16_t kFloat = 3;
  static constexpr uint16_t kGsm = 0x31;
  static constexpr uint16_t kMp3 = 0x55;

  // The commonest files, which need neither libsndfile's copies nor its lock.
  bool is_native_pcm16() const {
    return encoding == kPcm && bits == 16 && order == std::endian::native;
  }

  std::endian order = std::endian::little;
  // The contents of these two chunks.
  std::string_view format;
  std::string_view data;

  // From the format chunk.
  uint16_t encoding = kPcm;
  int channels = 0;
  uint32_t sample_rate = 0;
  int bits = 0;  // Of a sample.

  // libsndfile decodes one more block of GSM than a file of an odd length has.
  int64_t most_frames = std::numeric_limits<int64_t>::max();
};

// Takes RIFF, RIFX and RF64 files, and gives views of `file`. If the length of
// the data was never filled in, it reaches to the end of the file. Fails if the
// file is cut short, or if its encoding is not one that headrace reads.
absl::StatusOr<Wav> ParseWav(std::string_view file, bool takes_mp3 = false);

// Fills `samples` from the data of a file that is_native_pcm16().
void ScalePcm16(const char* data, absl::Span<float> samples);

// A finished file that has these two chunks and nothing else.
absl::StatusOr<std::string> WriteWav(std::string_view format,
                                     std::string_view data, std::endian order);

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_WAV_FILE_H_
