// libFLAC itself says where a frame is damaged, and reads a file whose header
// has no length. Through libsndfile it would do neither.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "FLAC/stream_decoder.h"
#include "headrace/framework/errors.h"
#include "headrace/kernels/signal/sound_decoders.h"

namespace headrace::audio {
namespace {

class FlacReader {
 public:
  FlacReader(std::string_view file, Sound& sound)
      : file_(file), sound_(sound), first_(sound.frames()) {}

  absl::Status Run() {
    const std::unique_ptr<FLAC__StreamDecoder, void (*)(FLAC__StreamDecoder*)>
        decoder(FLAC__stream_decoder_new(), FLAC__stream_decoder_delete);
    const bool is_ogg = file_.starts_with("OggS");
    const auto start = is_ogg ? FLAC__stream_decoder_init_ogg_stream
                              : FLAC__stream_decoder_init_stream;
    if (decoder == nullptr ||
        start(decoder.get(), Read, nullptr, Tell, nullptr, nullptr, Write,
              Metadata, Error, this) != FLAC__STREAM_DECODER_INIT_STATUS_OK) {
      return ResourceExhausted("cannot start a FLAC decoder");
    }
    // What follows the last frame is no error of a frame.
    while (status_.ok() && (promised_ == 0 || frames() < promised_) &&
           FLAC__stream_decoder_get_state(decoder.get()) <
               FLAC__STREAM_DECODER_END_OF_STREAM &&
           FLAC__stream_decoder_process_single(decoder.get())) {
      if (FLAC__stream_decoder_get_state(decoder.get()) ==
          FLAC__STREAM_DECODER_SEARCH_FOR_FRAME_SYNC) {
        FLAC__stream_decoder_get_decode_position(decoder.get(), &end_);
      }
    }
    HR_RETURN_IF_ERROR(status_);
    if (!has_header_ || frames() < promised_) return CutShort();
    if (promised_ > 0 && frames() > promised_) return TooLong();
    if (is_ogg || (end_ > 0 && IsTagOrPadding(file_.substr(end_)))) {
      return absl::OkStatus();
    }
    return promised_ > 0 ? TooLong() : CutShort();
  }

 private:
  int64_t frames() const { return sound_.frames() - first_; }

  absl::Status CutShort() const {
    return InvalidArgument(
        "the FLAC file is cut short or damaged after ", frames(),
        promised_ > 0 ? absl::StrCat(" of ", promised_) : "", " samples");
  }
  absl::Status TooLong() const {
    return InvalidArgument("the FLAC file goes on after the ", promised_,
                           " samples that its header states");
  }

  absl::Status AddFrame(const FLAC__FrameHeader& header,
                        const FLAC__int32* const channels[]) {
    const int width = static_cast<int>(header.channels);
    HR_RETURN_IF_ERROR(sound_.SetFormat(width, header.sample_rate));
    HR_ASSIGN_OR_RETURN(const absl::Span<float> samples,
                        sound_.Extend(header.blocksize));
    const float scale =
        std::ldexp(1.0f, 1 - static_cast<int>(header.bits_per_sample));
    const auto scaled = [scale](int32_t x) {
      return static_cast<float>(x) * scale;
    };
    if (width == 1) {
      std::transform(channels[0], channels[0] + samples.size(), samples.data(),
                     scaled);
      return absl::OkStatus();
    }
    for (int c = 0; c < width; ++c) {
      for (size_t i = 0; i < header.blocksize; ++i) {
        samples[i * width + c] = scaled(channels[c][i]);
      }
    }
    return absl::OkStatus();
  }

  static FlacReader& Self(void* self) {
    return *static_cast<FlacReader*>(self);
  }

  static FLAC__StreamDecoderReadStatus Read(const FLAC__StreamDecoder*,
                                            FLAC__byte out[], size_t* size,
                                            void* self) {
    FlacReader& reader = Self(self);
    *size = reader.file_.copy(reinterpret_cast<char*>(out), *size, reader.at_);
    reader.at_ += *size;
    if (!reader.status_.ok()) return FLAC__STREAM_DECODER_READ_STATUS_ABORT;
    return *size == 0 ? FLAC__STREAM_DECODER_READ_STATUS_END_OF_STREAM
                      : FLAC__STREAM_DECODER_READ_STATUS_CONTINUE;
  }

  static FLAC__StreamDecoderTellStatus Tell(const FLAC__StreamDecoder*,
                                            FLAC__uint64* offset, void* self) {
    *offset = Self(self).at_;
    return FLAC__STREAM_DECODER_TELL_STATUS_OK;
  }

  static FLAC__StreamDecoderWriteStatus Write(
      const FLAC__StreamDecoder*, const FLAC__Frame* frame,
      const FLAC__int32* const channels[], void* self) {
    FlacReader& reader = Self(self);
    if (reader.status_.ok()) {
      reader.status_ = reader.AddFrame(frame->header, channels);
    }
    return reader.status_.ok() ? FLAC__STREAM_DECODER_WRITE_STATUS_CONTINUE
                               : FLAC__STREAM_DECODER_WRITE_STATUS_ABORT;
  }

  // It gets only the block that describes the stream.
  static void Metadata(const FLAC__StreamDecoder*,
                       const FLAC__StreamMetadata* block, void* self) {
    FlacReader& reader = Self(self);
    const FLAC__StreamMetadata_StreamInfo& info = block->data.stream_info;
    reader.has_header_ = true;
    reader.promised_ = static_cast<int64_t>(info.total_samples);
    reader.status_.Update(reader.sound_.SetFormat(
        static_cast<int>(info.channels), info.sample_rate));
    if (!reader.status_.ok()) return;
    reader.status_ =
        reader.sound_.Expect(reader.promised_, reader.file_.size());
  }

  static void Error(const FLAC__StreamDecoder*, FLAC__StreamDecoderErrorStatus,
                    void* self) {
    Self(self).status_.Update(Self(self).CutShort());
  }

  const std::string_view file_;
  size_t at_ = 0;
  FLAC__uint64 end_ = 0;  // Of the last whole frame, or else of the headers.
  Sound& sound_;
  const int64_t first_;
  bool has_header_ = false;
  int64_t promised_ = 0;  // 0 if the file was written to a pipe.
  absl::Status status_;
};

}  // namespace

absl::Status DecodeFlac(std::string_view file, Sound& sound) {
  return FlacReader(file, sound).Run();
}

}  // namespace headrace::audio
