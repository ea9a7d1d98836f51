#include "headrace/kernels/signal/sound_decoders.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/byte_view.h"
#include "headrace/kernels/signal/sound_file.h"
#include "headrace/kernels/signal/wav_file.h"

namespace headrace::audio {
namespace {

std::string_view WithoutPadding(std::string_view bytes) {
  return bytes.substr(std::min(bytes.find_first_not_of('\0'), bytes.size()));
}

// An ID3v2 tag states its length in four bytes of seven bits.
std::string_view WithoutLeadingTags(std::string_view bytes) {
  constexpr int kHeaderBytes = 10;
  constexpr uint8_t kHasFooter = 0x10;
  while ((bytes = WithoutPadding(bytes)).starts_with("ID3")) {
    const ByteView tag(bytes, std::endian::big);
    uint64_t length = 0;
    for (int i = 6; i < kHeaderBytes; ++i) length = length << 7 | tag.U8(i);
    bytes = tag.Bytes(length + kHeaderBytes * (tag.U8(5) & kHasFooter ? 2 : 1));
  }
  return bytes;
}

// Eleven set bits, and a layer other than AAC's 0.
bool StartsAsMp3(std::string_view bytes) {
  const uint16_t start = ByteView(bytes, std::endian::big).U16(0);
  return start >> 5 == 0x7ff && (start & 6) != 0;
}

absl::Status DecodeWav(std::string_view file, Sound& sound) {
  HR_ASSIGN_OR_RETURN(const Wav wav, ParseWav(file, /*takes_mp3=*/true));
  if (wav.encoding == Wav::kMp3) return DecodeMp3(wav.data, sound);
  if (!wav.is_native_pcm16()) {
    HR_ASSIGN_OR_RETURN(const std::string finished,
                        WriteWav(wav.format, wav.data, wav.order));
    return DecodeSoundFile(finished, sound, wav.most_frames);
  }
  HR_RETURN_IF_ERROR(sound.SetFormat(wav.channels, wav.sample_rate));
  HR_ASSIGN_OR_RETURN(const absl::Span<float> samples,
                      sound.Extend(std::ssize(wav.data) / 2 / wav.channels));
  ScalePcm16(wav.data.data(), samples);
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeSound(std::string_view file, Sound& sound) {
  const std::string_view body = WithoutLeadingTags(file);
  if (body.starts_with("fLaC")) return DecodeFlac(body, sound);
  if (body.starts_with("OggS")) return DecodeOgg(body, sound);
  if (StartsAsMp3(body)) return DecodeMp3(body, sound);
  if (body.starts_with("RIF") || body.starts_with("RF64")) {
    return DecodeWav(body, sound);
  }
  return InvalidArgument(
      "this is no WAV, FLAC, MP3 or Ogg file; it starts with \"",
      absl::CHexEscape(file.substr(0, 12)), "\"");
}

absl::Status DecodeSoundFile(std::string_view file, Sound& sound,
                             int64_t most_frames) {
  constexpr int64_t kSamplesAtOnce = 64 << 10;
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<SoundFile> source,
                      SoundFile::Open(file));
  HR_RETURN_IF_ERROR(
      sound.SetFormat(source->channels(), source->sample_rate()));
  HR_RETURN_IF_ERROR(sound.Expect(source->frames(), file.size()));
  for (int64_t left = std::min(source->frames(), most_frames); left > 0;) {
    const int64_t count = std::min(left, kSamplesAtOnce / sound.channels());
    HR_ASSIGN_OR_RETURN(const absl::Span<float> samples, sound.Extend(count));
    HR_RETURN_IF_ERROR(source->Read(samples));
    left -= count;
  }
  return absl::OkStatus();
}

bool IsTagOrPadding(std::string_view bytes) {
  bytes = WithoutPadding(bytes);
  return bytes.empty() || bytes.starts_with("TAG") ||
         bytes.starts_with("ID3") || bytes.starts_with("APETAGEX") ||
         bytes.starts_with("LYRICSBEGIN");
}

}  // namespace headrace::audio
