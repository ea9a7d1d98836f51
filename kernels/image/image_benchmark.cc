// The steps of a typical training input, on one 375 x 500 photograph's worth of
// pixels.

#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "headrace/kernels/image/colour.h"
#include "headrace/kernels/image/encoders.h"
#include "headrace/kernels/image/jpeg_decoder.h"
#include "headrace/kernels/image/mirror.h"
#include "headrace/kernels/image/resample.h"

namespace headrace::image {
namespace {

constexpr Layout kPhoto = {.height = 375, .width = 500, .channels = 3};
constexpr int kSide = 224;
constexpr int kSamples = kSide * kSide * 3;

// Waves with some noise, which compress about as a photograph does.
std::vector<uint8_t> Photo() {
  std::mt19937 random;
  std::vector<uint8_t> pixels(kPhoto.height * kPhoto.width * 3);
  for (size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = 120 + 90 * std::sin(i % 1500 / 40.0 + i % 3) + random() % 24;
  }
  return pixels;
}

// The arguments are the height and width of a window about the centre, and
// whether the library does it alone.
void JpegDecoding(benchmark::State& state) {
  const std::string file = *EncodeJpeg(Photo().data(), kPhoto, {});
  const Window window = {(kPhoto.height - state.range(0)) / 2,
                         (kPhoto.width - state.range(1)) / 2, state.range(0),
                         state.range(1)};
  std::vector<uint8_t> out(window.height * window.width * 3);
  JpegDecoder decoder;
  for (auto _ : state) {
    if (!decoder.Open(file, {.library_only = state.range(2) != 0}).ok() ||
        !decoder.Read(window, /*to_the_end=*/false, out.data()).ok()) {
      state.SkipWithError("decoding failed");
    }
  }
}
BENCHMARK(JpegDecoding)
    ->ArgsProduct({{375}, {500}, {0, 1}})
    ->ArgsProduct({{250}, {280}, {0, 1}});

// The argument is whether the library does it alone.
void PngDecoding(benchmark::State& state) {
  std::vector<uint8_t> pixels = Photo();
  const std::string file = *EncodePng(pixels.data(), kPhoto, false, 6);
  const auto allocate = [&](const Layout&) -> absl::StatusOr<uint8_t*> {
    return pixels.data();
  };
  for (auto _ : state) {
    if (!DecodePng(file, {.channels = 3}, allocate, state.range(0) != 0).ok()) {
      state.SkipWithError("decoding failed");
    }
  }
}
BENCHMARK(PngDecoding)->Arg(0)->Arg(1);

std::vector<Blend> Blends(int in) {
  std::vector<Blend> blends;
  for (int i = 0; i < kSide; ++i) {
    const int low = i * (in - 1) / kSide;
    blends.push_back({low, low + 1, 0.5f});
  }
  return blends;
}

template <typename T>
void BilinearResizing(benchmark::State& state) {
  const std::vector<uint8_t> photo = Photo();
  const std::vector<T> in(photo.begin(), photo.end());
  const auto rows = Blends(kPhoto.height), columns = Blends(kPhoto.width);
  std::vector<float> out(kSamples);
  BilinearResampler resampler;
  for (auto _ : state) {
    resampler.SetColumns(columns, kPhoto.width, 3, sizeof(T) == 1);
    resampler.Run(in.data(), rows, out.data());
  }
}
BENCHMARK(BilinearResizing<uint8_t>);
BENCHMARK(BilinearResizing<float>);

// The argument is the taps along each axis: 4 for a bicubic or an antialiased
// bilinear resize at this scale, and 12 for an antialiased Lanczos.
void FilteredResizing(benchmark::State& state) {
  const auto filter = [taps = state.range(0)](int64_t in) {
    Filter filter;
    for (int i = 0; i < kSide; ++i) {
      filter.AddOutput();
      for (int k = 0; k < taps; ++k) {
        filter.AddTap(i * (in - taps) / kSide + k, 1.0f / taps);
      }
    }
    return filter;
  };
  const std::vector<uint8_t> photo = Photo();
  const Filter rows = filter(kPhoto.height), columns = filter(kPhoto.width);
  std::vector<float> out(kSamples);
  for (auto _ : state) {
    ApplyFilters(photo.data(), kPhoto.width, 3, rows, columns, out.data());
  }
}
BENCHMARK(FilteredResizing)->Arg(4)->Arg(12);

// The argument is the bytes in a pixel.
void Mirroring(benchmark::State& state) {
  std::vector<char> in(kSide * kSide * state.range(0)), out(in.size());
  for (auto _ : state) {
    MirrorRows(in.data(), kSide, kSide, state.range(0), out.data());
  }
}
BENCHMARK(Mirroring)->Arg(3)->Arg(12);

template <typename Adjust>
void Adjusting(benchmark::State& state, const Adjust& adjust) {
  const std::vector<uint8_t> photo = Photo();
  std::vector<float> in(photo.begin(), photo.begin() + kSamples), out(kSamples);
  for (auto _ : state) adjust(in, out.data());
}
BENCHMARK_CAPTURE(Adjusting, Hue, [](const auto& in, float* out) {
  MapColours(ColourMap::kTurnHue, 0.1f, in, out);
});
BENCHMARK_CAPTURE(Adjusting, Saturation, [](const auto& in, float* out) {
  MapColours(ColourMap::kScaleSaturation, 0.7f, in, out);
});
BENCHMARK_CAPTURE(Adjusting, Contrast, [](const auto& in, float* out) {
  StretchContrast(in, 3, 0.7f, out);
});
BENCHMARK_CAPTURE(Adjusting, Grayscale, [](const auto& in, float* out) {
  MixChannels({0.3f, 0.6f, 0.1f}, in, out);
});

}  // namespace
}  // namespace headrace::image
