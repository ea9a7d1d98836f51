// The steps of a typical training input, on one 375 x 500 photograph's worth of
// pixels.

#include <cmath>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "headrace/framework/errors.h"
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

std::vector<std::string> RealJpegs() {
  std::vector<std::string> files;
  for (const char* name : {"astronaut", "chelsea", "coffee", "rocket"}) {
    std::ifstream file(absl::StrCat("examples/images/photos/", name, ".jpg"));
    files.emplace_back(std::istreambuf_iterator<char>(file),
                       std::istreambuf_iterator<char>());
  }
  return files;
}

// Decodes a window about the centre that has `percent` of each side.
absl::StatusOr<Layout> Decode(JpegDecoder& decoder, const std::string& file,
                              int64_t percent, bool library_only,
                              std::vector<uint8_t>& out) {
  HR_ASSIGN_OR_RETURN(const Layout layout,
                      decoder.Open(file, {.library_only = library_only}));
  const int64_t height = layout.height * percent / 100;
  const int64_t width = layout.width * percent / 100;
  out.resize(height * width * layout.channels);
  HR_RETURN_IF_ERROR(decoder.Read(
      {(layout.height - height) / 2, (layout.width - width) / 2, height, width},
      /*to_the_end=*/false, out.data()));
  return layout;
}

// The decoders' gains depend on the contents, so they get four real
// photographs.
void JpegDecoding(benchmark::State& state) {
  const std::vector<std::string> files = RealJpegs();
  std::vector<uint8_t> out;
  JpegDecoder decoder;
  for (auto _ : state) {
    for (const std::string& file : files) {
      if (!Decode(decoder, file, state.range(0), state.range(1) != 0, out)
               .ok()) {
        state.SkipWithError("decoding failed");
      }
    }
  }
}
BENCHMARK(JpegDecoding)
    ->ArgNames({"percent", "library"})
    ->ArgsProduct({{100, 60}, {0, 1}});

void PngDecoding(benchmark::State& state) {
  std::vector<std::string> files;
  std::vector<uint8_t> pixels;
  JpegDecoder decoder;
  for (const std::string& jpeg : RealJpegs()) {
    const absl::StatusOr<Layout> layout =
        Decode(decoder, jpeg, 100, false, pixels);
    if (!layout.ok()) return state.SkipWithError("decoding failed");
    files.push_back(*EncodePng(pixels.data(), *layout, false, 6));
  }
  const auto allocate = [&](const Layout& layout) -> absl::StatusOr<uint8_t*> {
    pixels.resize(layout.height * layout.width * layout.channels);
    return pixels.data();
  };
  for (auto _ : state) {
    for (const std::string& file : files) {
      if (!DecodePng(file, {.channels = 3}, allocate, state.range(0) != 0)
               .ok()) {
        state.SkipWithError("decoding failed");
      }
    }
  }
}
BENCHMARK(PngDecoding)->ArgName("library")->Arg(0)->Arg(1);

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
