#include "headrace/kernels/image/resample.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/resample.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Plan = BilinearResampler::Plan;
using Pixel = hn::Full128<float>;

template <typename D>
HWY_INLINE auto LoadAsFloat(D d, const float* in) {
  return hn::LoadU(d, in);
}
template <typename D>
HWY_INLINE auto LoadAsFloat(D d, const uint8_t* in) {
  return hn::ConvertTo(d,
                       hn::PromoteTo(hn::RebindToSigned<D>(),
                                     hn::LoadU(hn::Rebind<uint8_t, D>(), in)));
}

// Not fused, so that every CPU gives the bits that plain code does.
template <typename V>
HWY_INLINE V Lerp(V low, V high, V weight) {
  return hn::Add(low, hn::Mul(hn::Sub(high, low), weight));
}

// Fills each 16-byte block of a vector from its own place in `row`.
template <typename D>
HWY_INLINE auto LoadGroups(D d, const uint8_t* row, const int32_t* starts) {
  if constexpr (hn::MaxLanes(D()) == 16) {
    return hn::LoadU(d, row + starts[0]);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, hn::LoadU(half, row + starts[1]),
                       hn::LoadU(half, row + starts[0]));
  }
}

// Writes a multiple of eight samples.
void BlendByShuffles(const Plan& plan, const uint8_t* row,
                     float* HWY_RESTRICT out) {
  const hn::CappedTag<float, 8> d;
  const hn::RebindToSigned<decltype(d)> words;
  const hn::Repartition<uint8_t, decltype(d)> bytes;
  const int32_t* starts = plan.group_starts.data();
  const auto* shuffles = reinterpret_cast<const uint8_t*>(plan.shuffles.data());
  const float* weights = plan.weights.data();
  const size_t count = plan.weights.size();
  const auto low_half = hn::Set(words, 0xffff);
  HWY_UNROLL(2)
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto pairs = hn::BitCast(
        words, hn::TableLookupBytesOr0(LoadGroups(bytes, row, starts + i / 4),
                                       hn::LoadU(bytes, shuffles + i * 4)));
    hn::StoreU(Lerp(hn::ConvertTo(d, hn::And(pairs, low_half)),
                    hn::ConvertTo(d, hn::ShiftRight<16>(pairs)),
                    hn::LoadU(d, weights + i)),
               d, out + i);
  }
}

// May write three samples too many.
template <typename T>
void BlendByPixels(const Plan& plan, const T* row, float* HWY_RESTRICT out) {
  const int64_t channels = plan.channels;
  const int64_t last_vector_start = plan.in_samples - 4;
  const bool pixel_fits_vector = channels > 1 && channels <= 4;
  for (const Blend& pixel : plan.pixels) {
    if (pixel_fits_vector && pixel.high <= last_vector_start) {
      hn::StoreU(Lerp(LoadAsFloat(Pixel(), row + pixel.low),
                      LoadAsFloat(Pixel(), row + pixel.high),
                      hn::Set(Pixel(), pixel.weight)),
                 Pixel(), out);
    } else {
      for (int64_t c = 0; c < channels; ++c) {
        const float low = row[pixel.low + c], high = row[pixel.high + c];
        out[c] = low + (high - low) * pixel.weight;
      }
    }
    out += channels;
  }
}

void BlendRows(const float* low, const float* high, float weight, size_t count,
               float* HWY_RESTRICT out) {
  const hn::ScalableTag<float> d;
  const auto weights = hn::Set(d, weight);
  size_t i = 0;
  HWY_UNROLL(2)
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::StoreU(Lerp(hn::LoadU(d, low + i), hn::LoadU(d, high + i), weights), d,
               out + i);
  }
  for (; i < count; ++i) out[i] = low[i] + (high[i] - low[i]) * weight;
}

// `low` and `high` are buffers for a row each. Successive output rows share
// input rows, and no input row is resampled twice.
template <typename T>
void Bilinear(const Plan& plan, const T* in, absl::Span<const Blend> rows,
              float* low, float* high, float* out) {
  const auto resample = [&](int64_t y, float* buffer) HWY_ATTR {
    const T* row = in + y * plan.in_samples;
    if constexpr (std::is_same_v<T, uint8_t>) {
      if (!plan.shuffles.empty()) return BlendByShuffles(plan, row, buffer);
    }
    BlendByPixels(plan, row, buffer);
  };
  int32_t in_low = -1, in_high = -1;
  for (const Blend& row : rows) {
    if (row.low == in_high) {
      std::swap(low, high);
      std::swap(in_low, in_high);
    }
    if (row.low != in_low) resample(in_low = row.low, low);
    const bool single = row.high == row.low;
    if (!single && row.high != in_high) resample(in_high = row.high, high);
    BlendRows(low, single ? low : high, row.weight, plan.out_samples, out);
    out += plan.out_samples;
  }
}

// Sums kVectors vectors, at the same place in each of `count` rows.
template <int kVectors, typename T>
HWY_INLINE void SumBlock(const T* in, const float* weights, int64_t count,
                         int64_t samples, float* HWY_RESTRICT out) {
  const hn::ScalableTag<float> d;
  hn::Vec<decltype(d)> sums[kVectors];
  for (auto& sum : sums) sum = hn::Zero(d);
  HWY_UNROLL(1)
  for (int64_t k = 0; k < count; ++k, in += samples) {
    const auto weight = hn::Set(d, weights[k]);
    for (int i = 0; i < kVectors; ++i) {
      sums[i] += LoadAsFloat(d, in + i * hn::Lanes(d)) * weight;
    }
  }
  for (int i = 0; i < kVectors; ++i) {
    hn::StoreU(sums[i], d, out + i * hn::Lanes(d));
  }
}

// Sums `count` rows that are `samples` long.
template <typename T>
void SumRows(const T* in, const float* weights, int64_t count, int64_t samples,
             float* HWY_RESTRICT out) {
  constexpr int kVectors = 4;
  const int64_t block = kVectors * hn::Lanes(hn::ScalableTag<float>());
  if (samples < block) {
    for (int64_t i = 0; i < samples; ++i) {
      float sum = 0;
      for (int64_t k = 0; k < count; ++k)
        sum += in[k * samples + i] * weights[k];
      out[i] = sum;
    }
    return;
  }
  for (int64_t i = 0; i < samples; i += block) {
    // The last block overlaps the one before.
    const int64_t first = std::min(i, samples - block);
    SumBlock<kVectors>(in + first, weights, count, samples, out + first);
  }
}

// Each sum along a row waits for its last term, and has a length that is hard
// to predict. Rows that are filtered together share both costs.
constexpr int kRowsTogether = 8;

// The strides leave room to read and write three samples too many.
void SumColumns(const float* rows, int64_t in_stride, const Filter& columns,
                int64_t channels, float* HWY_RESTRICT out, int64_t out_stride) {
  const Pixel d;
  for (const Filter::Span& span : columns.spans) {
    const float* weights = columns.weights.data() + span.first_weight;
    for (int64_t c = 0; c < channels; c += 4) {
      const float* in = rows + span.first * channels + c;
      hn::Vec<Pixel> sums[kRowsTogether];
      for (auto& sum : sums) sum = hn::Zero(d);
      HWY_UNROLL(1)
      for (int64_t k = 0; k < span.count; ++k, in += channels) {
        const auto weight = hn::Set(d, weights[k]);
        for (int y = 0; y < kRowsTogether; ++y) {
          sums[y] += hn::LoadU(d, in + y * in_stride) * weight;
        }
      }
      for (int y = 0; y < kRowsTogether; ++y) {
        hn::StoreU(sums[y], d, out + y * out_stride + c);
      }
    }
    out += channels;
  }
}

template <typename T>
void Filtered(const T* in, int64_t width, int64_t channels, const Filter& rows,
              const Filter& columns, float* out) {
  const int64_t in_samples = width * channels;
  const int64_t out_samples = columns.spans.size() * channels;
  // An odd number of cache lines keeps the rows in different sets of the cache.
  const auto stride = [](int64_t samples) {
    return (samples + 18) / 16 * 16 | 16;
  };
  const int64_t in_stride = stride(in_samples);
  const int64_t out_stride = stride(out_samples);
  hwy::AlignedVector<float> buffers(kRowsTogether * (in_stride + out_stride));
  float* const wide = buffers.data();
  float* const narrow = wide + kRowsTogether * in_stride;
  for (size_t first = 0; first < rows.spans.size(); first += kRowsTogether) {
    const auto spans = absl::MakeSpan(rows.spans).subspan(first, kRowsTogether);
    for (size_t y = 0; y < spans.size(); ++y) {
      SumRows(in + spans[y].first * in_samples,
              rows.weights.data() + spans[y].first_weight, spans[y].count,
              in_samples, wide + y * in_stride);
    }
    SumColumns(wide, in_stride, columns, channels, narrow, out_stride);
    for (size_t y = 0; y < spans.size(); ++y) {
      out = std::copy_n(narrow + y * out_stride, out_samples, out);
    }
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {
namespace {

constexpr int kGroupSamples = 4;
constexpr int kGroupBytes = 16;

// A row's length in whole cache lines, with room for the stores that overshoot.
int64_t PaddedRow(int64_t samples) { return (samples + 8 + 15) / 16 * 16; }

}  // namespace

void BilinearResampler::SetColumns(absl::Span<const Blend> columns,
                                   int64_t width, int64_t channels,
                                   bool input_is_bytes) {
  plan_.channels = channels;
  plan_.in_samples = width * channels;
  plan_.out_samples = columns.size() * channels;
  plan_.pixels.assign(columns.begin(), columns.end());
  for (Blend& pixel : plan_.pixels) {
    pixel.low *= channels;
    pixel.high *= channels;
  }
  if (!input_is_bytes || !PlanShuffles()) plan_.shuffles.clear();
  row_buffers_.resize(2 * PaddedRow(plan_.out_samples));
}

bool BilinearResampler::PlanShuffles() {
  if (plan_.in_samples < kGroupBytes) return false;
  const int64_t padded = (plan_.out_samples + 7) / 8 * 8;
  plan_.group_starts.assign(padded / kGroupSamples, 0);
  plan_.shuffles.assign(padded, 0);
  plan_.weights.assign(padded, 0);

  constexpr uint32_t kZeroOddBytes = 0x80008000;
  const int32_t last_start = plan_.in_samples - kGroupBytes;
  const int32_t channels = plan_.channels;
  const Blend* const last = &plan_.pixels.back();
  size_t i = 0;
  int32_t start = 0;
  for (const Blend& pixel : plan_.pixels) {
    for (int32_t c = 0; c < channels; ++c, ++i) {
      if (i % kGroupSamples == 0) {
        // The group's next pixel may come from the same input pixel.
        const int32_t next = &pixel == last ? last_start : (&pixel)[1].low;
        start = std::min({pixel.low + c, next, last_start});
        plan_.group_starts[i / kGroupSamples] = start;
      }
      const uint32_t low = pixel.low + c - start, high = pixel.high + c - start;
      if (std::max(low, high) >= kGroupBytes) return false;
      plan_.shuffles[i] = kZeroOddBytes | high << 16 | low;
      plan_.weights[i] = pixel.weight;
    }
  }
  return true;
}

void BilinearResampler::Run(const uint8_t* in, absl::Span<const Blend> rows,
                            float* out) {
  float* low = row_buffers_.data();
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Bilinear<uint8_t>)
  (plan_, in, rows, low, low + PaddedRow(plan_.out_samples), out);
}

void BilinearResampler::Run(const float* in, absl::Span<const Blend> rows,
                            float* out) {
  float* low = row_buffers_.data();
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Bilinear<float>)
  (plan_, in, rows, low, low + PaddedRow(plan_.out_samples), out);
}

void ApplyFilters(const uint8_t* in, int64_t width, int64_t channels,
                  const Filter& rows, const Filter& columns, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Filtered<uint8_t>)
  (in, width, channels, rows, columns, out);
}

void ApplyFilters(const float* in, int64_t width, int64_t channels,
                  const Filter& rows, const Filter& columns, float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Filtered<float>)
  (in, width, channels, rows, columns, out);
}

}  // namespace headrace::image
#endif  // HWY_ONCE
