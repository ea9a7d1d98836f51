// The ops that decode any sound file, and that change the rate of samples.

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/signal/resampler.h"
#include "headrace/kernels/signal/sound_decoders.h"

namespace headrace::audio {
namespace {

// A filter takes longer to make than to use, and a corpus has few rates.
class Resamplers final : public KernelScratch {
 public:
  Resampler& Get(int from, int to) {
    constexpr size_t kMost = 8;
    if (made_.size() == kMost && !made_.contains({from, to})) made_.clear();
    return made_.try_emplace({from, to}, from, to).first->second;
  }

 private:
  std::map<std::pair<int, int>, Resampler> made_;
};

absl::Status CheckRates(int64_t from, int64_t to) {
  const auto [low, high] = std::minmax(from, to);
  if (low > 0 && std::in_range<int>(high) &&
      high <= low * Resampler::kMaxRatio) {
    return absl::OkStatus();
  }
  return InvalidArgument("cannot resample from ", from, " Hz to ", to,
                         " Hz: the rates must be positive, and within a "
                         "factor of ",
                         Resampler::kMaxRatio);
}

int TimeAxis(const TensorShape& shape) { return shape.rank() == 3 ? 1 : 0; }

absl::StatusOr<Tensor> Resampled(KernelContext& ctx, const Tensor& audio,
                                 int64_t from, int64_t to) {
  HR_RETURN_IF_ERROR(CheckRates(from, to));
  if (from == to) return audio;
  TensorShape shape = audio.shape();
  const int axis = TimeAxis(shape);
  const int64_t clips = axis == 1 ? shape.dim(0) : 1;
  const int64_t size = shape.dim(axis);
  const int64_t channels = shape.rank() > 1 ? shape.dim(-1) : 1;
  HR_RETURN_IF_ERROR(CheckSampleCount(
      ctx.call(),
      static_cast<double>(std::max(audio.size(), size)) * to / from));
  const int64_t new_size = Resampler::OutputSize(size, from, to);
  shape.set_dim(axis, new_size);
  HR_ASSIGN_OR_RETURN(Tensor result,
                      Tensor::Allocate(DataType::kFloat32, std::move(shape)));
  if (result.size() == 0) return result;
  Resampler& resampler = ctx.scratch<Resamplers>().Get(from, to);
  for (int64_t clip = 0; clip < clips; ++clip) {
    for (int64_t c = 0; c < channels; ++c) {
      HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      resampler.Run(
          audio.flat<float>().data() + clip * size * channels + c, size,
          channels,
          result.mutable_flat<float>().data() + clip * new_size * channels + c);
    }
  }
  return result;
}

absl::Status ResampleShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtLeast(0, 1).status());
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtMost(0, 3));
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  HR_RETURN_IF_ERROR(c.WithRank(2, 0).status());
  const auto from = c.input_int(1);
  const auto to = c.input_int(2);
  if (from && to) HR_RETURN_IF_ERROR(CheckRates(*from, *to));
  const int64_t size = shape.dim(TimeAxis(shape));
  const bool is_known =
      from && to && MultiplyDims(size, Resampler::kMaxRatio + 1) >= 0;
  shape.set_dim(TimeAxis(shape), is_known
                                     ? Resampler::OutputSize(size, *from, *to)
                                     : kUnknownDim);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status Resample(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  HR_ASSIGN_OR_RETURN(const int64_t from, ctx.IntInput(1));
  HR_ASSIGN_OR_RETURN(const int64_t to, ctx.IntInput(2));
  HR_ASSIGN_OR_RETURN(ctx.output(0), Resampled(ctx, ctx.input(0), from, to));
  return absl::OkStatus();
}

// The audio is [samples], [samples, channels] or [clips, samples, channels].
HR_REGISTER_OP(
    "_ResampleAudio(audio: float32, rate_in: Tin, rate_out: Tout) -> "
    "(output: float32)")
    .Traits(kWorthCaching)
    .Attr("Tin: index")
    .Attr("Tout: index")
    .Shape(ResampleShape)
    .Compute(Resample);

// One channel is the mean of all, and several are copies of one.
absl::StatusOr<Tensor> WithChannels(const CallContext& call, Tensor audio,
                                    int64_t wanted) {
  const int64_t frames = audio.dim(0);
  const int64_t channels = audio.dim(1);
  if (wanted == channels) return audio;
  HR_RETURN_IF_ERROR(
      CheckSampleCount(call, static_cast<double>(frames) * wanted));
  HR_ASSIGN_OR_RETURN(Tensor result,
                      Tensor::Allocate(DataType::kFloat32, {frames, wanted}));
  const float* const in = audio.flat<float>().data();
  float* const out = result.mutable_flat<float>().data();
  if (channels == 1) {
    for (int64_t i = 0; i < frames; ++i) {
      std::fill_n(out + i * wanted, wanted, in[i]);
    }
  } else if (channels == 2) {  // This loop is vectorized.
    for (int64_t i = 0; i < frames; ++i) {
      out[i] = (in[2 * i] + in[2 * i + 1]) / 2;
    }
  } else {
    for (int64_t i = 0; i < frames; ++i) {
      float sum = 0;
      for (int64_t c = 0; c < channels; ++c) sum += in[i * channels + c];
      out[i] = sum / static_cast<float>(channels);
    }
  }
  return result;
}

int64_t AttrOr(const Node& node, std::string_view name, int64_t otherwise) {
  const AttrValue* value = node.attrs().Find(name);
  return value == nullptr ? otherwise : value->i();
}

absl::Status DecodeAudioShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(0, 0).status());
  for (const std::string_view name : {"sample_rate", "channels"}) {
    const int64_t value = AttrOr(c.node(), name, 1);
    if (value < 1 || !std::in_range<int>(value)) {
      return InvalidArgument(name, " must be a positive int32, not ", value);
    }
  }
  c.set_output(0, {kUnknownDim, AttrOr(c.node(), "channels", kUnknownDim)});
  c.set_output(1, {});
  return absl::OkStatus();
}

absl::Status DecodeAudio(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  Sound sound(ctx.call());
  HR_RETURN_IF_ERROR(DecodeSound(ctx.input(0).scalar<String>(), sound));
  const int64_t rate = AttrOr(ctx.node(), "sample_rate", sound.sample_rate());
  const int64_t channels = AttrOr(ctx.node(), "channels", sound.channels());
  if (channels != sound.channels() && channels > 1 && sound.channels() > 1) {
    return InvalidArgument("the audio has ", sound.channels(),
                           " channels, which can be mixed into 1 but not into ",
                           channels);
  }
  // The fewer channels are the ones to resample.
  HR_ASSIGN_OR_RETURN(
      Tensor audio,
      WithChannels(ctx.call(), sound.Samples(),
                   std::min<int64_t>(channels, sound.channels())));
  HR_ASSIGN_OR_RETURN(audio, Resampled(ctx, audio, sound.sample_rate(), rate));
  HR_ASSIGN_OR_RETURN(ctx.output(0),
                      WithChannels(ctx.call(), std::move(audio), channels));
  ctx.output(1).SetScalar(static_cast<int32_t>(rate));
  return absl::OkStatus();
}

// Without the attributes, the rate and the channels are the file's.
HR_REGISTER_OP(
    "_DecodeAudio(contents: string) -> (audio: float32, rate: int32)")
    .Traits(kWorthCaching)
    .Attr("sample_rate: int?")
    .Attr("channels: int?")
    .Shape(DecodeAudioShape)
    .Compute(DecodeAudio);

}  // namespace
}  // namespace headrace::audio
