// The ops that read and write WAV files.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/signal/sound_file.h"
#include "headrace/kernels/signal/wav_file.h"

namespace headrace::audio {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr float kFullScale = 32768;

absl::Status DecodeWavShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 0).status());
  TensorShape shape;
  for (const std::string_view name : {"desired_samples", "desired_channels"}) {
    const int64_t size = c.attr(name).i();
    if (size < kUnknownDim) {
      return InvalidArgument(name, " must be -1 or more, not ", size);
    }
    shape.AddDim(size);
  }
  c.set_output(0, std::move(shape));
  c.set_output(1, {});
  return absl::OkStatus();
}

// Gives the op its audio. Missing samples are zeros, and missing channels copy
// the last one. `read` fills its argument with the first of the file's frames.
absl::Status SetAudio(KernelContext& ctx, TensorShape shape, int64_t frames,
                      int64_t channels,
                      absl::FunctionRef<absl::Status(absl::Span<float>)> read) {
  if (shape.dim(0) == kUnknownDim) shape.set_dim(0, frames);
  if (shape.dim(1) == kUnknownDim) shape.set_dim(1, channels);
  HR_ASSIGN_OR_RETURN(const absl::Span<float> audio,
                      ctx.Allocate<float>(0, shape));
  frames = std::min(frames, shape.dim(0));
  const int64_t wanted = shape.dim(1);
  std::ranges::fill(audio.subspan(frames * wanted), 0.0f);
  if (wanted == channels) return read(audio.first(frames * channels));

  Tensor stored;
  HR_RETURN_IF_ERROR(stored.Reallocate(DataType::kFloat32, {frames, channels}));
  const absl::Span<float> samples = stored.mutable_flat<float>();
  HR_RETURN_IF_ERROR(read(samples));
  for (int64_t c = 0; c < wanted; ++c) {
    const int64_t source = std::min(c, channels - 1);
    for (int64_t i = 0; i < frames; ++i) {
      audio[i * wanted + c] = samples[i * channels + source];
    }
  }
  return absl::OkStatus();
}

template <bool kOnlyPcm16>
absl::Status DecodeWav(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const KernelContext::Shapes shapes, ctx.InferShapes());
  HR_ASSIGN_OR_RETURN(const Wav wav, ParseWav(ctx.input(0).scalar<String>()));
  const bool is_pcm16 = wav.encoding == Wav::kPcm && wav.bits == 16;
  if (kOnlyPcm16 && !is_pcm16) {
    return InvalidArgument(
        "can read only 16-bit PCM (encoding 1) here, but the WAV file has ",
        wav.bits, "-bit samples in encoding ", wav.encoding);
  }
  ctx.output(1).SetScalar(static_cast<int32_t>(wav.sample_rate));
  if (wav.is_native_pcm16()) {
    return SetAudio(ctx, shapes[0], wav.data.size() / 2 / wav.channels,
                    wav.channels, [&](absl::Span<float> samples) {
                      ScalePcm16(wav.data.data(), samples);
                      return absl::OkStatus();
                    });
  }
  HR_ASSIGN_OR_RETURN(const std::string finished,
                      WriteWav(wav.format, wav.data, wav.order));
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<SoundFile> sound,
                      SoundFile::Open(finished));
  return SetAudio(ctx, shapes[0], std::min(sound->frames(), wav.most_frames),
                  sound->channels(), [&](absl::Span<float> samples) {
                    return sound->Read(samples);
                  });
}

void DecodeWavAttrs(OpBuilder& op) {
  op.Attr("desired_channels: int = -1").Attr("desired_samples: int = -1");
}

HR_REGISTER_OP(
    "DecodeWav(contents: string) -> (audio: float32, sample_rate: int32)")
    .With(DecodeWavAttrs)
    .Shape(DecodeWavShape)
    .Compute(DecodeWav<false>);

// For a caller who scales the samples back to the file's integers.
HR_REGISTER_OP(
    "_DecodePcm16Wav(contents: string) -> (audio: float32, sample_rate: int32)")
    .With(DecodeWavAttrs)
    .Shape(DecodeWavShape)
    .Compute(DecodeWav<true>);

// The contents of a format chunk.
struct Format {
  uint16_t encoding;
  uint16_t channels;
  uint32_t sample_rate;
  uint32_t bytes_per_second;
  uint16_t bytes_per_frame;
  uint16_t bits_per_sample;
};
static_assert(sizeof(Format) == 16);

template <typename T>
std::string_view BytesOf(const T* values, size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

absl::Status EncodeWavShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 2).status());
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  return ScalarShape(c);
}

int16_t Quantize(float value) {
  const float scaled =
      std::isnan(value)
          ? 0
          : std::clamp(value * kFullScale, -kFullScale, kFullScale - 1);
  // Rounds as std::round does, which is a call that keeps the loop scalar.
  const auto whole = static_cast<int32_t>(scaled);
  return static_cast<int16_t>(
      whole + static_cast<int32_t>(2 * (scaled - static_cast<float>(whole))));
}

absl::Status EncodeWav(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Tensor& audio = ctx.input(0);
  const int32_t sample_rate = ctx.input(1).scalar<int32_t>();
  if (sample_rate <= 0) {
    return InvalidArgument("sample_rate must be positive, got ", sample_rate);
  }
  if (audio.dim(1) < 1 || audio.dim(1) > std::numeric_limits<int16_t>::max()) {
    return InvalidArgument("a WAV file cannot hold audio of shape ",
                           audio.shape());
  }
  const uint16_t channels = audio.dim(1);
  const uint16_t frame_bytes = 2 * channels;
  const uint32_t rate = sample_rate;
  const Format format = {Wav::kPcm,          channels,    rate,
                         rate * frame_bytes, frame_bytes, 16};
  std::vector<int16_t> samples(audio.size());
  std::ranges::transform(audio.flat<float>(), samples.begin(), Quantize);
  HR_ASSIGN_OR_RETURN(
      const std::string file,
      WriteWav(BytesOf(&format, 1), BytesOf(samples.data(), samples.size()),
               std::endian::native));
  ctx.set_output(0, Tensor::Scalar(file));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "EncodeWav(audio: float32, sample_rate: int32) -> (contents: string)")
    .Shape(EncodeWavShape)
    .Compute(EncodeWav);

}  // namespace
}  // namespace headrace::audio
