// WAV files of 16-bit PCM samples.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace::spectral {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr float kFullScale = 32768;
constexpr uint16_t kPcm = 1;
// The real encoding is then at kSubformatOffset in the format chunk.
constexpr uint16_t kExtensible = 0xfffe;
constexpr size_t kSubformatOffset = 24;

// How a format chunk begins.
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
T Load(std::string_view bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <typename T>
void Append(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

// The contents of the first chunk that has this name.
absl::StatusOr<std::string_view> FindChunk(std::string_view file,
                                           std::string_view name) {
  if (file.size() < 12 || !file.starts_with("RIFF") ||
      file.substr(8, 4) != "WAVE") {
    return InvalidArgument("this is not a WAV file; it starts with \"",
                           absl::CHexEscape(file.substr(0, 12)), "\"");
  }
  for (size_t at = 12; at + 8 <= file.size();) {
    const size_t size = Load<uint32_t>(file, at + 4);
    if (file.substr(at, 4) == name) {
      const std::string_view contents = file.substr(at + 8, size);
      if (contents.size() == size) return contents;
      return InvalidArgument("the WAV file is cut short: its '", name,
                             "' chunk has ", contents.size(), " of ", size,
                             " bytes");
    }
    at += 8 + size + size % 2;
  }
  return InvalidArgument("the WAV file has no '", name, "' chunk");
}

absl::StatusOr<Format> ReadFormat(std::string_view file) {
  HR_ASSIGN_OR_RETURN(const std::string_view chunk, FindChunk(file, "fmt "));
  if (chunk.size() < sizeof(Format)) {
    return InvalidArgument("the WAV format chunk has ", chunk.size(),
                           " bytes, but needs ", sizeof(Format));
  }
  Format format = Load<Format>(chunk, 0);
  if (format.encoding == kExtensible && chunk.size() >= kSubformatOffset + 2) {
    format.encoding = Load<uint16_t>(chunk, kSubformatOffset);
  }
  if (format.encoding != kPcm || format.bits_per_sample != 16) {
    return InvalidArgument(
        "can read only 16-bit PCM (encoding 1), but the WAV file has ",
        format.bits_per_sample, "-bit samples in encoding ", format.encoding);
  }
  if (format.channels == 0 || format.bytes_per_frame != 2 * format.channels) {
    return InvalidArgument("the WAV file claims ", format.bytes_per_frame,
                           " bytes for a sample of each of its ",
                           format.channels, " channels");
  }
  return format;
}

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

// Missing samples are zeros, and missing channels copy the last one.
absl::Status DecodeWav(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  const std::string_view file = ctx.input(0).scalar<String>();
  HR_ASSIGN_OR_RETURN(const Format format, ReadFormat(file));
  HR_ASSIGN_OR_RETURN(const std::string_view data, FindChunk(file, "data"));
  const int64_t stored = data.size() / format.bytes_per_frame;
  TensorShape& shape = shapes[0];
  if (shape.dim(0) == kUnknownDim) shape.set_dim(0, stored);
  if (shape.dim(1) == kUnknownDim) shape.set_dim(1, format.channels);
  HR_ASSIGN_OR_RETURN(const absl::Span<float> audio,
                      ctx.Allocate<float>(0, shape));
  const int64_t channels = shape.dim(1);
  const int64_t filled = std::min(stored, shape.dim(0)) * channels;
  const auto sample = [data](int64_t index) {
    return Load<int16_t>(data, 2 * index) / kFullScale;
  };
  if (channels == format.channels) {
    for (int64_t i = 0; i < filled; ++i) audio[i] = sample(i);
  } else {
    for (int64_t i = 0, first = 0; i < filled; first += format.channels) {
      for (int64_t c = 0; c < channels; ++c) {
        audio[i++] = sample(first + std::min<int64_t>(c, format.channels - 1));
      }
    }
  }
  std::fill(audio.begin() + filled, audio.end(), 0.0f);
  ctx.output(1).SetScalar(static_cast<int32_t>(format.sample_rate));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "DecodeWav(contents: string) -> (audio: float32, sample_rate: int32)")
    .Attr("desired_channels: int = -1")
    .Attr("desired_samples: int = -1")
    .Shape(DecodeWavShape)
    .Compute(DecodeWav);

absl::Status EncodeWavShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 2).status());
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  return ScalarShape(c);
}

int16_t Quantize(float value) {
  if (std::isnan(value)) return 0;
  return std::clamp(std::round(value * kFullScale), -kFullScale,
                    kFullScale - 1);
}

absl::Status EncodeWav(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Tensor& audio = ctx.input(0);
  const int32_t sample_rate = ctx.input(1).scalar<int32_t>();
  if (sample_rate <= 0) {
    return InvalidArgument("sample_rate must be positive, got ", sample_rate);
  }
  // What the RIFF chunk holds besides the samples.
  constexpr uint32_t kOverhead = 4 + 8 + sizeof(Format) + 8;
  if (audio.dim(1) < 1 || audio.dim(1) > std::numeric_limits<int16_t>::max() ||
      2 * audio.size() > std::numeric_limits<uint32_t>::max() - kOverhead) {
    return InvalidArgument("a WAV file cannot hold audio of shape ",
                           audio.shape());
  }
  const uint16_t channels = audio.dim(1);
  const uint16_t frame_bytes = 2 * channels;
  const uint32_t rate = sample_rate;
  const uint32_t data_bytes = 2 * audio.size();

  std::string file = "RIFF";
  file.reserve(size_t{8} + kOverhead + data_bytes);
  Append(kOverhead + data_bytes, file);
  file += "WAVEfmt ";
  Append(uint32_t{sizeof(Format)}, file);
  Append(Format{kPcm, channels, rate, rate * frame_bytes, frame_bytes, 16},
         file);
  file += "data";
  Append(data_bytes, file);
  for (const float value : audio.flat<float>()) Append(Quantize(value), file);
  ctx.set_output(0, Tensor::Scalar(file));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "EncodeWav(audio: float32, sample_rate: int32) -> (contents: string)")
    .Shape(EncodeWavShape)
    .Compute(EncodeWav);

}  // namespace
}  // namespace headrace::spectral
