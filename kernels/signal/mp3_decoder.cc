// mpg123 itself decodes every frame and prints nothing. libsndfile would stop
// at the length that it guesses for a file which states none.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>

#include "headrace/framework/errors.h"
#include "headrace/kernels/signal/sound_decoders.h"
#include "mpg123.h"

namespace headrace::audio {
namespace {

absl::Status Damaged(size_t offset) {
  return InvalidArgument("the MP3 file is cut short or damaged, ", offset,
                         " bytes after its first frame");
}

absl::Status TakeFormat(mpg123_handle* decoder, Sound& sound) {
  long rate;  // NOLINT(google-runtime-int)
  int channels;
  int encoding;
  if (mpg123_getformat(decoder, &rate, &channels, &encoding) != MPG123_OK ||
      encoding != MPG123_ENC_FLOAT_32) {
    return InvalidArgument("cannot decode the MP3 file to floats");
  }
  return sound.SetFormat(channels, rate);
}

}  // namespace

absl::Status DecodeMp3(std::string_view file, Sound& sound) {
  const std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> owner(
      mpg123_new(nullptr, nullptr), mpg123_delete);
  mpg123_handle* const decoder = owner.get();
  if (decoder == nullptr ||
      mpg123_param(decoder, MPG123_FLAGS,
                   MPG123_QUIET | MPG123_GAPLESS | MPG123_FORCE_FLOAT |
                       MPG123_SKIP_ID3V2,
                   0) != MPG123_OK ||
      mpg123_param(decoder, MPG123_RESYNC_LIMIT, -1, 0) != MPG123_OK ||
      mpg123_open_feed(decoder) != MPG123_OK ||
      mpg123_feed(decoder, reinterpret_cast<const unsigned char*>(file.data()),
                  file.size()) != MPG123_OK) {
    return ResourceExhausted("cannot start an MP3 decoder");
  }
  int64_t promised = 0;
  size_t end = 0;  // Of the last frame.
  while (true) {
    unsigned char* bytes;
    size_t size;
    const int code = mpg123_decode_frame(decoder, nullptr, &bytes, &size);
    if (code == MPG123_NEED_MORE || code == MPG123_DONE) break;
    if (code == MPG123_NEW_FORMAT) {
      HR_RETURN_IF_ERROR(TakeFormat(decoder, sound));
      // The decoder does not know the file's size, so this is no guess.
      if (end == 0) promised = mpg123_length(decoder);
      HR_RETURN_IF_ERROR(sound.Expect(promised, file.size()));
      continue;
    }
    mpg123_frameinfo frame;
    if (code != MPG123_OK || sound.channels() == 0 ||
        mpg123_info(decoder, &frame) != MPG123_OK) {
      return Damaged(end);
    }
    // The decoder passes over damage in silence, and all that follows would
    // come too early.
    const auto start = static_cast<size_t>(mpg123_framepos(decoder));
    if (end > 0 &&
        (start < end || !IsTagOrPadding(file.substr(end, start - end)))) {
      return Damaged(end);
    }
    end = std::min(start + frame.framesize, file.size());
    HR_ASSIGN_OR_RETURN(
        const absl::Span<float> samples,
        sound.Extend(static_cast<int64_t>(size / sizeof(float)) /
                     sound.channels()));
    if (size > 0)
      std::memcpy(samples.data(), bytes, samples.size() * sizeof(float));
  }
  if (end == 0 || !IsTagOrPadding(file.substr(end))) return Damaged(end);
  if (sound.frames() >= promised) return absl::OkStatus();
  return InvalidArgument("the MP3 file is cut short: it has ", sound.frames(),
                         " of ", promised, " samples");
}

}  // namespace headrace::audio
