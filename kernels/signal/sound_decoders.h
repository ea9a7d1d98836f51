// From the bytes of a sound file to its samples, with full scale at 1.
//
// Each of these adds to `sound`, and gives InvalidArgument for a file that is
// damaged or cut short, where its format lets that be seen.

#ifndef HEADRACE_KERNELS_SIGNAL_SOUND_DECODERS_H_
#define HEADRACE_KERNELS_SIGNAL_SOUND_DECODERS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "headrace/kernels/signal/sound.h"

namespace headrace::audio {

// WAV, FLAC, MP3 or Ogg, whichever the first bytes show.
absl::Status DecodeSound(std::string_view file, Sound& sound);

// The rest are its parts.

absl::Status DecodeFlac(std::string_view file, Sound& sound);
absl::Status DecodeMp3(std::string_view file, Sound& sound);
// Vorbis, Opus or FLAC; also several such files that were joined.
absl::Status DecodeOgg(std::string_view file, Sound& sound);
// For a container that has been checked.
absl::Status DecodeSoundFile(std::string_view file, Sound& sound,
                             int64_t most_frames = INT64_MAX);

// Whether `bytes`, which lie beside a file's frames, are padding or start a
// tag.
bool IsTagOrPadding(std::string_view bytes);

}  // namespace headrace::audio

#endif  // HEADRACE_KERNELS_SIGNAL_SOUND_DECODERS_H_
