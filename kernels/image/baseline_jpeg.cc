#include "headrace/kernels/image/baseline_jpeg.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <span>

#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/baseline_jpeg.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

// Reads the units [first, end). It has no vectors, and is dispatched for the
// shift instructions that come with them.
template <bool kKeep>
bool ReadBlocks(absl::Span<const BaselineJpeg::Block> blocks, int64_t first,
                int64_t end, BaselineJpeg::Cursor& cursor) {
  BitReader bits = cursor.bits;
  for (int64_t unit = first; unit < end; ++unit) {
    for (const BaselineJpeg::Block& block : blocks) {
      int difference;
      if (block.dc->Read(bits, difference) < 0) return false;
      const uint16_t dc = cursor.last_dc[block.component] += difference;
      int16_t* const place = kKeep ? block.places[unit] : nullptr;
      if constexpr (kKeep) *place = static_cast<int16_t>(dc);
      if (!block.ac->Read<kKeep>(bits, place)) return false;
    }
    if (bits.HasReadPast(cursor.end)) return false;
  }
  cursor.bits = bits;
  return true;
}

bool ReadOrSkip(absl::Span<const BaselineJpeg::Block> blocks, int64_t first,
                int64_t end, bool keep, BaselineJpeg::Cursor& cursor) {
  return keep ? ReadBlocks<true>(blocks, first, end, cursor)
              : ReadBlocks<false>(blocks, first, end, cursor);
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {
namespace {

HWY_EXPORT(ReadOrSkip);

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

bool IsCommon(const jpeg_decompress_struct& header) {
  const bool sequential = !header.progressive_mode && !header.arith_code &&
                          header.Ss == 0 && header.Se == 63 && header.Ah == 0 &&
                          header.Al == 0;
  // A lossless file differs in having units of one sample.
  const bool has_blocks =
      header.total_iMCU_rows ==
      CeilDiv(header.image_height, DCTSIZE * header.max_v_samp_factor);
  if (!sequential || !has_blocks || header.data_precision != 8 ||
      header.comps_in_scan != header.num_components ||
      header.dct_method != JDCT_IFAST || !header.do_fancy_upsampling) {
    return false;
  }
  if (header.num_components == 1) return true;
  // libjpeg does not interpolate the chroma of narrower images.
  if (header.jpeg_color_space != JCS_YCbCr || header.image_width <= 4) {
    return false;
  }
  for (int i = 0; i < 3; ++i) {
    const jpeg_component_info& info = header.comp_info[i];
    if (header.cur_comp_info[i] != &info ||
        std::max(info.h_samp_factor, info.v_samp_factor) > (i == 0 ? 2 : 1)) {
      return false;
    }
  }
  return true;
}

// The table that a header's field refers to, or null.
template <typename Table, size_t kCount>
const Table* Find(Table* const (&tables)[kCount], size_t index) {
  return index < kCount ? tables[index] : nullptr;
}

std::span<const uint8_t, 16> Counts(const JHUFF_TBL& table) {
  return std::span(table.bits).subspan<1>();
}

bool HasOnlySizes(const JHUFF_TBL& table) {
  size_t count = 0;
  for (const uint8_t codes : Counts(table)) count += codes;
  return std::all_of(table.huffval, table.huffval + count,
                     [](uint8_t symbol) { return symbol < 16; });
}

}  // namespace

bool BaselineJpeg::SetUpCodes(const jpeg_decompress_struct& header) {
  bool has_dc[NUM_HUFF_TBLS] = {}, has_ac[NUM_HUFF_TBLS] = {};
  for (int i = 0; i < num_components_; ++i) {
    const int dc = header.comp_info[i].dc_tbl_no;
    const int ac = header.comp_info[i].ac_tbl_no;
    const JHUFF_TBL* dc_table = Find(header.dc_huff_tbl_ptrs, dc);
    const JHUFF_TBL* ac_table = Find(header.ac_huff_tbl_ptrs, ac);
    if (dc_table == nullptr || ac_table == nullptr) return false;
    has_dc[dc] = has_dc[dc] ||
                 (dc_codes_[dc].Assign(Counts(*dc_table), dc_table->huffval) &&
                  HasOnlySizes(*dc_table));
    has_ac[ac] = has_ac[ac] ||
                 ac_codes_[ac].Assign(Counts(*ac_table), ac_table->huffval);
    if (!has_dc[dc] || !has_ac[ac]) return false;
  }
  return true;
}

bool BaselineJpeg::SetUp(const jpeg_decompress_struct& header) {
  num_components_ = header.num_components;
  channels_ = header.out_color_components;
  ratio_ = header.scale_denom;
  if (!SetUpCodes(header)) return false;
  blocks_.clear();
  for (int i = 0; i < num_components_; ++i) {
    const jpeg_component_info& info = header.comp_info[i];
    const JQUANT_TBL* table = Find(header.quant_tbl_ptrs, info.quant_tbl_no);
    if (table == nullptr) return false;
    Component& component = components_[i];
    component.multipliers.Assign(table->quantval);
    // A scan of one component has units of one block.
    component.across = num_components_ == 1 ? 1 : info.h_samp_factor;
    component.down = num_components_ == 1 ? 1 : info.v_samp_factor;
    // A file that was given up on may have left coefficients.
    std::ranges::fill(component.groups, BlockGroup());
    for (int b = 0; b < component.across * component.down; ++b) {
      Block& block = blocks_.emplace_back(
          Block{&dc_codes_[info.dc_tbl_no], &ac_codes_[info.ac_tbl_no], i, {}});
      const int x = b % component.across;
      for (int unit = 0; unit < BlockGroup::kBlocks; ++unit) {
        const int column = unit * component.across + x;
        block.places[unit] =
            component.groups[b - x + column / BlockGroup::kBlocks].block(
                column % BlockGroup::kBlocks);
      }
    }
  }
  next_interval_ = 0;
  units_until_restart_ = 0;
  interval_units_ = header.restart_interval > 0
                        ? header.restart_interval
                        : std::numeric_limits<int64_t>::max();
  return true;
}

bool BaselineJpeg::ReadUnits(int64_t count, bool keep) {
  for (int64_t done = 0; done < count;) {
    if (units_until_restart_ == 0) {
      if (next_interval_ == scan_.num_intervals()) return false;
      cursor_ = {BitReader(scan_.begin(next_interval_)),
                 scan_.end(next_interval_)};
      ++next_interval_;
      units_until_restart_ = interval_units_;
    }
    const int64_t run = std::min(count - done, units_until_restart_);
    if (!HWY_DYNAMIC_DISPATCH(ReadOrSkip)(blocks_, done, done + run, keep,
                                          cursor_)) {
      return false;
    }
    done += run;
    units_until_restart_ -= run;
  }
  return true;
}

bool BaselineJpeg::DecodeUnitRow(int64_t row, int64_t count) {
  for (int64_t unit = 0; unit < count; unit += BlockGroup::kBlocks) {
    if (!ReadUnits(std::min<int64_t>(BlockGroup::kBlocks, count - unit),
                   /*keep=*/true)) {
      return false;
    }
    for (Component& c :
         std::span(components_).first(std::min(num_components_, channels_))) {
      for (int y = 0; y < c.down; ++y) {
        InverseTransform(
            absl::MakeSpan(c.groups).subspan(y * c.across, c.across),
            c.multipliers, c.Row(8 * (row * c.down + y)) + 8 * unit * c.across,
            c.stride);
      }
    }
  }
  return true;
}

const uint8_t* BaselineJpeg::PixelRow(int64_t y, int64_t x, int64_t width) {
  Component& luma = components_[0];
  if (channels_ == 1) return luma.Row(y) + x;
  if (num_components_ == 1) {
    GrayToRgb(luma.Row(y) + x, width, pixels_.data());
    return pixels_.data();
  }
  // The conversion starts with a chroma sample's first pixel.
  const int64_t extra = x % luma.across;
  YccRow row = {.luma = luma.Row(y) + x - extra,
                .half_width = luma.across == 2,
                .half_height = luma.down == 2,
                .odd_row = y % 2 == 1};
  const int64_t near = y / luma.down;
  const int64_t far = !row.half_height
                          ? near
                          : std::clamp<int64_t>(near + (row.odd_row ? 1 : -1),
                                                0, chroma_height_ - 1);
  const auto chroma = [&](int component, int64_t index) {
    uint8_t* samples = components_[component].Row(index);
    samples[-1] = samples[0];
    samples[kept_chroma_width_] = samples[kept_chroma_width_ - 1];
    return samples + x / luma.across;
  };
  for (int i : {0, 1}) {
    row.near[i] = chroma(i + 1, near);
    row.far[i] = chroma(i + 1, far);
  }
  YccToRgb(row, width + extra, pixels_.data());
  return pixels_.data() + 3 * extra;
}

const uint8_t* BaselineJpeg::ReducedPixelRow(int64_t y, int64_t x,
                                             int64_t width) {
  const auto means = [&](int index) {
    Component& c = components_[index];
    const int height = ratio_ * c.down / components_[0].down;
    const int across = ratio_ * c.across / components_[0].across;
    uint8_t* out = &pixels_[(3 + index) * (width + kRowSlack)];
    AverageBoxes(c.Row(y * height) + x * across, c.stride, height, across,
                 width, out);
    return out;
  };
  if (channels_ == 1) return means(0);
  if (num_components_ == 1) {
    GrayToRgb(means(0), width, pixels_.data());
  } else {
    YccToRgb({means(0), {means(1), means(2)}}, width, pixels_.data());
  }
  return pixels_.data();
}

bool BaselineJpeg::Decode(const jpeg_decompress_struct& header,
                          std::string_view scan, const Window& window,
                          uint8_t* out) {
  if (!IsCommon(header) || !SetUp(header) || !scan_.Assign(scan)) return false;

  // Halved chroma is interpolated from one pixel beyond the window.
  const Component& luma = components_[0];
  const int margin_x = ratio_ == 1 ? luma.across - 1 : 0;
  const int margin_y = ratio_ == 1 ? luma.down - 1 : 0;
  // These count pixels of the result.
  const int64_t unit_width = 8 * luma.across / ratio_;
  const int64_t unit_height = 8 * luma.down / ratio_;
  const int64_t columns = CeilDiv(header.output_width, unit_width);
  const int64_t rows = CeilDiv(header.output_height, unit_height);
  const int64_t left =
      std::max<int64_t>(window.left - margin_x, 0) / unit_width;
  const int64_t top = std::max<int64_t>(window.top - margin_y, 0) / unit_height;
  const int64_t right = std::min(
      CeilDiv(window.left + window.width + margin_x, unit_width), columns);

  for (Component& c : std::span(components_).first(num_components_)) {
    c.stride = CeilDiv(right - left, BlockGroup::kBlocks) * BlockGroup::kWidth *
                   c.across +
               kRowSlack;
    c.rows.resize(std::max(c.rows.size(), kRowSlack + 16 * c.down * c.stride));
  }
  pixels_.resize(std::max(pixels_.size(), 6 * (window.width + kRowSlack)));
  chroma_height_ = CeilDiv(header.image_height, luma.down);
  kept_chroma_width_ =
      std::min(CeilDiv(header.image_width, luma.across), 8 * right) - 8 * left;

  const int64_t x = window.left - left * unit_width;
  const int64_t row_bytes = window.width * channels_;
  const int64_t end = window.top + window.height;
  int64_t skipped = top * columns + left;
  for (int64_t row = top, y = window.top; y < end; ++row) {
    if (!ReadUnits(skipped, /*keep=*/false) ||
        !DecodeUnitRow(row, right - left)) {
      return false;
    }
    skipped = columns - (right - left);
    const int64_t ready =
        row + 1 == rows ? end
                        : std::min(end, (row + 1) * unit_height - margin_y);
    for (; y < ready; ++y, out += row_bytes) {
      std::memcpy(out,
                  ratio_ == 1 ? PixelRow(y, x, window.width)
                              : ReducedPixelRow(y, x, window.width),
                  row_bytes);
    }
  }
  return true;
}

}  // namespace headrace::image
#endif  // HWY_ONCE
