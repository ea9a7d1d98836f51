// The vectorized loops against plain ones, on each instruction set.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/kernels/image/colour.h"
#include "headrace/kernels/image/mirror.h"
#include "headrace/kernels/image/resample.h"
#include "headrace/kernels/image/warp.h"
#include "headrace/kernels/simd_targets.h"
#include "hwy/targets.h"

namespace headrace::image {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

class Loops : public testing::TestWithParam<int64_t> {
 protected:
  Loops() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~Loops() override { hwy::SetSupportedTargetsForTest(0); }

  template <typename T>
  std::vector<T> Noise(size_t size, T scale = 1) {
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(random_() % 256) * scale;
    return values;
  }

  std::vector<Blend> Blends(int in, int out) {
    std::vector<Blend> blends;
    for (int i = 0; i < out; ++i) {
      const int low = i * in / out;
      blends.push_back({low, std::min(low + 1, in - 1), random_() % 9 / 9.0f});
    }
    return blends;
  }

  std::mt19937 random_;
};

INSTANTIATE_TEST_SUITE_P(
    EachTarget, Loops, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST_P(Loops, MirrorMatchesPlainLoop) {
  for (int size : {1, 2, 3, 5, 12, 16, 17}) {
    for (int width : {1, 2, 5, 16, 33}) {
      for (int rows : {1, 2, 7}) {
        const auto in = Noise<char>(rows * width * size);
        std::vector<char> plain(in.size()), fast(in.size());
        for (int i = 0; i < rows * width; ++i) {
          const int from = i - i % width + width - 1 - i % width;
          std::copy_n(&in[from * size], size, &plain[i * size]);
        }
        MirrorRows(in.data(), rows, width, size, fast.data());
        ASSERT_EQ(fast, plain) << rows << " x " << width << " x " << size;
      }
    }
  }
}

std::vector<float> PlainBilinear(const std::vector<uint8_t>& in, int width,
                                 int channels, const std::vector<Blend>& rows,
                                 const std::vector<Blend>& columns) {
  const auto lerp = [](float a, float b, float t) { return a + (b - a) * t; };
  std::vector<float> out;
  for (const Blend& y : rows) {
    for (const Blend& x : columns) {
      for (int c = 0; c < channels; ++c) {
        const auto along = [&](int row) {
          return lerp(in[(row * width + x.low) * channels + c],
                      in[(row * width + x.high) * channels + c], x.weight);
        };
        out.push_back(lerp(along(y.low), along(y.high), y.weight));
      }
    }
  }
  return out;
}

TEST_P(Loops, BilinearMatchesPlainLoopBitForBit) {
  BilinearResampler resampler;
  for (int channels = 1; channels <= 5; ++channels) {
    for (int width : {1, 4, 6, 17, 70}) {
      for (int new_width : {1, 3, 16, 41}) {
        const auto bytes = Noise<uint8_t>(5 * width * channels);
        const std::vector<float> floats(bytes.begin(), bytes.end());
        const auto rows = Blends(5, 1 + width % 9);
        auto columns = Blends(width, new_width);
        // A box whose corners are swapped is sampled from right to left.
        if (new_width == 16) std::ranges::reverse(columns);
        const auto plain = PlainBilinear(bytes, width, channels, rows, columns);
        std::vector<float> fast(plain.size());
        resampler.SetColumns(columns, width, channels, true);
        resampler.Run(bytes.data(), rows, fast.data());
        ASSERT_EQ(fast, plain) << channels << " " << width << " " << new_width;
        resampler.SetColumns(columns, width, channels, false);
        resampler.Run(floats.data(), rows, fast.data());
        ASSERT_EQ(fast, plain) << channels << " " << width << " " << new_width;
      }
    }
  }
}

TEST_P(Loops, FiltersMatchPlainLoopBitForBit) {
  const auto make_filter = [&](int in, int out) {
    Filter filter;
    for (int i = 0; i < out; ++i) {
      filter.AddOutput();
      const int first = random_() % in;
      const int end = std::min<int>(in, first + random_() % 6);
      for (int k = first; k < end; ++k) filter.AddTap(k, random_() % 9 / 9.0f);
    }
    return filter;
  };
  const auto sum = [](const Filter& filter, Filter::Span span, auto value) {
    float total = 0;
    for (int64_t k = 0; k < span.count; ++k) {
      total += value(span.first + k) * filter.weights[span.first_weight + k];
    }
    return total;
  };
  for (int channels : {1, 3, 5}) {
    for (int width : {2, 13, 64, 70}) {
      const auto bytes = Noise<uint8_t>(7 * width * channels);
      const std::vector<float> floats(bytes.begin(), bytes.end());
      const Filter rows = make_filter(7, width % 23);
      const Filter columns = make_filter(width, 11);
      std::vector<float> plain;
      for (const Filter::Span& row : rows.spans) {
        for (const Filter::Span& column : columns.spans) {
          for (int c = 0; c < channels; ++c) {
            plain.push_back(sum(columns, column, [&](int64_t x) {
              return sum(rows, row, [&](int64_t y) {
                return floats[(y * width + x) * channels + c];
              });
            }));
          }
        }
      }
      std::vector<float> fast(plain.size());
      ApplyFilters(bytes.data(), width, channels, rows, columns, fast.data());
      ASSERT_EQ(fast, plain);
      ApplyFilters(floats.data(), width, channels, rows, columns, fast.data());
      ASSERT_EQ(fast, plain);
    }
  }
}

TEST_P(Loops, ContrastMatchesPlainLoop) {
  for (size_t channels : {1, 3, 5}) {
    for (size_t pixels : {1, 31, 32, 77}) {
      std::vector<float> image = Noise<float>(pixels * channels), plain = image;
      std::vector<double> sums(channels);
      for (size_t i = 0; i < image.size(); ++i) sums[i % channels] += image[i];
      for (size_t i = 0; i < image.size(); ++i) {
        const float mean = sums[i % channels] / pixels;
        plain[i] = (image[i] - mean) * 0.7f + mean;
      }
      StretchContrast(image, channels, 0.7f, image.data());
      ASSERT_EQ(image, plain);
    }
  }
}

TEST_P(Loops, PixelsGetTheSameBitsInAnyLane) {
  const auto in = Noise<float>(3 * 37, 1.0f / 255);
  for (ColourMap map : {ColourMap::kRgbToHsv, ColourMap::kHsvToRgb,
                        ColourMap::kTurnHue, ColourMap::kScaleSaturation}) {
    std::vector<float> together(in.size()), alone(in.size());
    MapColours(map, 0.3f, in, together.data());
    for (size_t i = 0; i < in.size(); i += 3) {
      MapColours(map, 0.3f, {&in[i], 3}, &alone[i]);
    }
    EXPECT_EQ(together, alone);
  }
}

TEST_P(Loops, AdjustmentsMatchThoseInHsv) {
  const auto in = Noise<float>(3 * 37, 1.0f / 255);
  for (int channel : {0, 1}) {
    std::vector<float> plain(in.size()), fast(in.size());
    MapColours(ColourMap::kRgbToHsv, 0, in, plain.data());
    for (size_t i = channel; i < in.size(); i += 3) {
      plain[i] = channel == 0 ? std::fmod(plain[i] + 1.3f, 1.0f)
                              : std::min(plain[i] * 1.3f, 1.0f);
    }
    MapColours(ColourMap::kHsvToRgb, 0, plain, plain.data());
    MapColours(channel == 0 ? ColourMap::kTurnHue : ColourMap::kScaleSaturation,
               1.3f, in, fast.data());
    EXPECT_THAT(fast, Pointwise(FloatNear(2e-6), plain));
  }
}

TEST_P(Loops, MixMatchesPlainLoop) {
  const auto in = Noise<float>(3 * 37);
  for (size_t columns : {1, 3}) {
    const auto matrix = Noise<float>(3 * columns);
    std::vector<float> plain(37 * columns), fast(plain.size());
    for (size_t i = 0; i < plain.size(); ++i) {
      for (int k = 0; k < 3; ++k) {
        plain[i] += in[i / columns * 3 + k] * matrix[k * columns + i % columns];
      }
    }
    MixChannels(matrix, in, fast.data());
    EXPECT_EQ(fast, plain);
  }
}

float PlainFold(Fill fill, float x, int64_t size) {
  const float length = size, last = size - 1;
  if (fill == Fill::kConstant || (x >= 0 && x <= last)) return x;
  if (fill == Fill::kReflect && x < 0) {
    x += 2 * length * std::trunc(-x / (2 * length));
    x = x < -length ? x + 2 * length : -x - 1;
  } else if (fill == Fill::kReflect) {
    x -= 2 * length * std::trunc(x / (2 * length));
    if (x >= length) x = 2 * length - x - 1;
  } else if (fill == Fill::kWrap && size > 1) {
    // TensorFlow counts the periods in units of `last`.
    x += length * (x < 0 ? std::trunc(-x / last) + 1 : -std::trunc(x / last));
  }
  return std::clamp(x, 0.0f, last);
}

TEST_P(Loops, ProjectionMatchesPlainLoop) {
  constexpr int kCount = 37;
  for (int trial = 0; trial < 400; ++trial) {
    Projection p = {
        {}, static_cast<Fill>(trial % 4), 1 + trial % 7, 1 + trial % 23};
    auto& t = p.matrix;
    for (float& each : t) each = (random_() % 65 - 32.0f) / (trial % 3 + 7);
    if (trial % 5 < 3) t[6] = t[7] = 0;
    if (trial % 50 == 1) t[2] = INFINITY;
    const int y = trial % 11;
    std::vector<float> xs(kCount), ys(kCount), us(kCount), vs(kCount);
    for (int x = 0; x < kCount; ++x) {
      float k = t[6] * x + t[7] * y + 1;
      if (k == 0) k = NAN;
      us[x] = PlainFold(p.fill, (t[0] * x + t[1] * y + t[2]) / k, p.width);
      vs[x] = PlainFold(p.fill, (t[3] * x + t[4] * y + t[5]) / k, p.height);
    }
    ProjectRow(p, y, kCount, xs.data(), ys.data());
    ASSERT_THAT(xs, Pointwise(testing::NanSensitiveFloatNear(0), us)) << trial;
    ASSERT_THAT(ys, Pointwise(testing::NanSensitiveFloatNear(0), vs)) << trial;
  }
}

TEST_P(Loops, InteriorBlendMatchesPlainLoop) {
  constexpr int kHeight = 5, kWidth = 4, kCount = 300;
  for (int channels : {1, 2, 3, 4, 5, 9}) {
    const auto image = Noise<float>(kHeight * kWidth * channels, 0.37f);
    auto xs = Noise<float>(kCount, 1 / 64.0f);
    const auto ys = Noise<float>(kCount, 1 / 60.0f);
    xs[3] = NAN;
    xs[4] = -0.5;
    std::vector<float> out(kCount * channels);
    std::vector<int64_t> rest;
    BlendInterior(image.data(), kHeight, kWidth, channels, xs.data(), ys.data(),
                  kCount, out.data(), rest);
    EXPECT_LT(rest.size(), kCount * 2 / 3);
    for (int i = 0; i < kCount; ++i) {
      if (std::ranges::count(rest, i) > 0) continue;
      const float x = xs[i], y = ys[i];
      ASSERT_TRUE(x >= 0 && x < kWidth - 1 && y >= 0 && y < kHeight - 1);
      const int left = x, top = y;
      for (int c = 0; c < channels; ++c) {
        const auto along = [&](int row) {
          const float* at = &image[(row * kWidth + left) * channels + c];
          return (left + 1 - x) * at[0] + (x - left) * at[channels];
        };
        ASSERT_EQ(out[i * channels + c],
                  (top + 1 - y) * along(top) + (y - top) * along(top + 1));
      }
    }
  }
}

}  // namespace
}  // namespace headrace::image
