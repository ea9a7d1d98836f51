// For builds that have no sound libraries: WAV files of integers and floats are
// read, and other sound is refused.

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/kernels/signal/sound_decoders.h"
#include "headrace/kernels/signal/sound_file.h"
#include "headrace/kernels/signal/wav_file.h"

namespace headrace::audio {
namespace {

absl::Status NeedsCodecs(std::string_view format) {
  return absl::UnimplementedError(absl::StrCat(
      format,
      " needs libsndfile, libFLAC, mpg123 and libogg, which this build lacks. "
      "Name a target that has them with "
      "--@headrace//third_party:sound_codecs"));
}

class PlainWav final : public SoundFile {
 public:
  explicit PlainWav(const Wav& wav)
      : wav_(wav), width_((wav.bits + 7) / 8), rest_(wav.data) {}

  int64_t frames() const override {
    return std::ssize(wav_.data) / width_ / wav_.channels;
  }
  int channels() const override { return wav_.channels; }
  int64_t sample_rate() const override { return wav_.sample_rate; }

  absl::Status Read(absl::Span<float> samples) override {
    if (rest_.size() / width_ < samples.size()) {
      return InvalidArgument(
          "cannot decode the audio: the file ends too early");
    }
    for (float& sample : samples) sample = Next();
    return absl::OkStatus();
  }

 private:
  float Next() {
    uint64_t bits = 0;  // At the top, so that every width has the same scale.
    for (int i = 0; i < width_; ++i) {
      const int at = wav_.order == std::endian::little ? i : width_ - 1 - i;
      bits = bits >> 8 | uint64_t{static_cast<uint8_t>(rest_[at])} << 56;
    }
    rest_.remove_prefix(width_);
    if (wav_.encoding == Wav::kFloat) {
      return width_ == 8
                 ? static_cast<float>(std::bit_cast<double>(bits))
                 : std::bit_cast<float>(static_cast<uint32_t>(bits >> 32));
    }
    if (width_ == 1) bits ^= uint64_t{1} << 63;  // Only these are unsigned.
    return static_cast<float>(static_cast<int64_t>(bits)) * 0x1p-63f;
  }

  const Wav wav_;
  const int width_;
  std::string_view rest_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SoundFile>> SoundFile::Open(
    std::string_view bytes) {
  HR_ASSIGN_OR_RETURN(const Wav wav, ParseWav(bytes));
  if (wav.encoding != Wav::kPcm && wav.encoding != Wav::kFloat) {
    return NeedsCodecs(absl::StrCat("WAV in encoding ", wav.encoding));
  }
  if (wav.sample_rate == 0 || !std::in_range<int32_t>(wav.sample_rate)) {
    return InvalidArgument("the WAV file states a sample rate of ",
                           wav.sample_rate);
  }
  return std::make_unique<PlainWav>(wav);
}

absl::Status DecodeFlac(std::string_view, Sound&) {
  return NeedsCodecs("FLAC");
}
absl::Status DecodeMp3(std::string_view, Sound&) { return NeedsCodecs("MP3"); }
absl::Status DecodeOgg(std::string_view, Sound&) { return NeedsCodecs("Ogg"); }

}  // namespace headrace::audio
