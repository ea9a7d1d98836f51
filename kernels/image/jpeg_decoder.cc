#include "headrace/kernels/image/jpeg_decoder.h"

#include <algorithm>
#include <cstring>

#include "headrace/framework/errors.h"
#include "headrace/kernels/image/baseline_jpeg.h"

namespace headrace::image {
namespace {

constexpr char kTruncated[] = "the file ends too early";
// Each scan costs a pass over the image, however short it is. Encoders write
// about ten.
constexpr int kMaxScans = 500;
// The most rows that libjpeg delivers in a call.
constexpr int kStripRows = MAX_SAMP_FACTOR;

[[noreturn]] void Raise(j_decompress_ptr info, const char* cause) {
  static_cast<JpegErrors*>(info->err)->Raise(cause);
}

}  // namespace

JpegDecoder::JpegDecoder() {
  info_.err = &errors_;
  source_.init_source = source_.term_source = [](j_decompress_ptr) {};
  source_.resync_to_restart = jpeg_resync_to_restart;
  source_.skip_input_data = [](j_decompress_ptr info, long count) {  // NOLINT
    if (count <= 0) return;
    if (count > info->src->bytes_in_buffer) Raise(info, kTruncated);
    info->src->next_input_byte += count;
    info->src->bytes_in_buffer -= count;
  };
  source_.fill_input_buffer = [](j_decompress_ptr info) -> boolean {
    static constexpr JOCTET kEndMarker[] = {0xff, JPEG_EOI};
    auto& source = *static_cast<Source*>(info->src);
    if (source.at_end == Source::kFail) Raise(info, kTruncated);
    if (source.at_end == Source::kSuspend) return FALSE;
    source.next_input_byte = kEndMarker;
    source.bytes_in_buffer = sizeof(kEndMarker);
    source.at_end = Source::kFail;
    return TRUE;
  };
  progress_.progress_monitor = [](j_common_ptr common) {
    auto* info = reinterpret_cast<j_decompress_ptr>(common);
    if (info->input_scan_number > kMaxScans) Raise(info, "too many scans");
  };
}

JpegDecoder::~JpegDecoder() { jpeg_destroy_decompress(&info_); }

absl::Status JpegDecoder::Failure() const {
  return InvalidArgument("cannot decode the JPEG image: ", errors_.cause());
}

void JpegDecoder::Reset() {
  // libjpeg would lend one file's tables to a later file that lacks its own.
  // Those that are forgotten here are freed only with the decompressor, and
  // slow its allocator until then. But a new one queries the CPU's features,
  // which takes over 10 microseconds in a virtual machine.
  constexpr int kFilesPerDecompressor = 8;
  if (files_until_rebuild_ == 0) {
    jpeg_destroy_decompress(&info_);
    jpeg_create_decompress(&info_);
    info_.src = &source_;
    info_.progress = &progress_;
    files_until_rebuild_ = kFilesPerDecompressor;
  } else {
    jpeg_abort_decompress(&info_);
    std::ranges::fill(info_.quant_tbl_ptrs, nullptr);
    std::ranges::fill(info_.dc_huff_tbl_ptrs, nullptr);
    std::ranges::fill(info_.ac_huff_tbl_ptrs, nullptr);
  }
  --files_until_rebuild_;
}

absl::StatusOr<Layout> JpegDecoder::ReadHeader(std::string_view file) {
  source_.next_input_byte = reinterpret_cast<const JOCTET*>(file.data());
  source_.bytes_in_buffer = file.size();
  source_.at_end = Source::kFail;
  const bool ok = errors_.Try([&] {
    Reset();
    jpeg_read_header(&info_, TRUE);
  });
  if (!ok) return Failure();
  after_header_ = file.substr(file.size() - source_.bytes_in_buffer);
  return Layout{.height = info_.image_height,
                .width = info_.image_width,
                .channels = info_.num_components};
}

absl::StatusOr<Layout> JpegDecoder::Open(std::string_view file,
                                         const JpegOptions& options) {
  HR_ASSIGN_OR_RETURN(Layout layout, ReadHeader(file));
  HR_RETURN_IF_ERROR(CheckLayout(layout, file.size()));
  options_ = options;
  const bool is_cmyk = info_.out_color_space == JCS_CMYK;
  const int channels =
      options.channels == 0 ? layout.channels : options.channels;
  options_.channels = channels == 1 && !is_cmyk ? 1 : 3;
  if (!is_cmyk) info_.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  info_.scale_num = 1;
  info_.scale_denom = options.ratio;
  info_.do_fancy_upsampling = options.fancy_upscaling;
  info_.dct_method = options.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
  if (!errors_.Try([&] { jpeg_calc_output_dimensions(&info_); })) {
    return Failure();
  }
  return Layout{.height = info_.output_height,
                .width = info_.output_width,
                .channels = options_.channels};
}

bool JpegDecoder::HasEndMarker() const {
  return after_header_.rfind("\xff\xd9") != std::string_view::npos;
}

bool JpegDecoder::CanDecodeInPart() const {
  // Skipping rows cannot be suspended.
  if (source_.at_end == Source::kSuspend) return false;
  // Where a progressive file lacks low frequencies, libjpeg estimates them from
  // the blocks around, which a crop would hide.
  if (info_.coef_bits == nullptr) return true;
  return std::all_of(info_.coef_bits, info_.coef_bits + info_.num_components,
                     [](const auto& missing_bits) {
                       return std::ranges::count(missing_bits, 0) == DCTSIZE2;
                     });
}

void JpegDecoder::Narrow(const Window& window, JDIMENSION& first_column) {
  // Upsampling takes the edge of a crop for the edge of the image, so the
  // window is kept two chroma samples away from it.
  const int64_t margin = info_.max_h_samp_factor > 1 ? 4 : 0;
  first_column = std::max<int64_t>(window.left - margin, 0);
  JDIMENSION columns = std::min<int64_t>(window.left + window.width + margin,
                                         info_.output_width) -
                       first_column;
  // This moves the first column back to the start of its block.
  jpeg_crop_scanline(&info_, &first_column, &columns);
  if (window.top > 0) jpeg_skip_scanlines(&info_, window.top);
}

absl::Status JpegDecoder::Read(Window window, bool to_the_end, uint8_t* out) {
  if (!options_.library_only && (options_.ratio == 1 || options_.approximate)) {
    if (baseline_ == nullptr) baseline_ = std::make_unique<BaselineJpeg>();
    if (baseline_->Decode(info_, after_header_, window, out)) {
      return absl::OkStatus();
    }
  }
  if (options_.recover_truncated) {
    source_.at_end = Source::kInsertEndMarker;
  } else if (options_.acceptable_fraction < 1 && !HasEndMarker()) {
    source_.at_end = Source::kSuspend;
  }
  JDIMENSION first_column = 0;
  const bool ok = errors_.Try([&] {
    if (!jpeg_start_decompress(&info_)) errors_.Raise(kTruncated);
    if (!to_the_end && CanDecodeInPart()) Narrow(window, first_column);
  });
  if (!ok) return Failure();
  return ReadRows(window, first_column,
                  to_the_end ? info_.output_height : window.top + window.height,
                  out);
}

absl::Status JpegDecoder::ReadRows(const Window& window,
                                   JDIMENSION first_column, JDIMENSION end_row,
                                   uint8_t* out) {
  const int64_t out_stride = window.width * options_.channels;
  const int64_t window_end = window.top + window.height;
  const int64_t skipped_bytes =
      (window.left - first_column) * info_.output_components;
  const bool direct = window.width == info_.output_width &&
                      options_.channels == info_.output_components;

  // libjpeg-turbo writes an aligned row past the cache. These rows are read
  // back at once, so they start at odd multiples of 8.
  const size_t strip_stride =
      (size_t{info_.output_width} * info_.output_components + 63) / 64 * 64;
  strip_.resize(std::max(strip_.size(), kStripRows * strip_stride + 16));
  uint8_t* const strip =
      strip_.data() + (8 - reinterpret_cast<uintptr_t>(strip_.data())) % 16;

  const bool ok = errors_.Try([&] {
    while (info_.output_scanline < end_row) {
      const int64_t first = info_.output_scanline;
      const auto target = [&](int64_t y) -> uint8_t* {
        if (y < window.top || y >= window_end) return nullptr;
        return out + (y - window.top) * out_stride;
      };
      JSAMPROW rows[kStripRows];
      for (int i = 0; i < kStripRows; ++i) {
        rows[i] = direct ? target(first + i) : nullptr;
        if (rows[i] == nullptr) rows[i] = strip + i * strip_stride;
      }
      const int count = jpeg_read_scanlines(
          &info_, rows, std::min<int64_t>(kStripRows, end_row - first));
      if (count == 0) return;
      for (int i = 0; i < count && !direct; ++i) {
        if (uint8_t* row = target(first + i)) {
          CopyRow(rows[i] + skipped_bytes, window.width, row);
        }
      }
    }
  });
  if (!ok) return Failure();
  if (info_.output_scanline == end_row) return absl::OkStatus();

  if (info_.output_scanline < options_.acceptable_fraction * end_row) {
    return InvalidArgument("cannot decode the JPEG image: ", kTruncated,
                           ", at row ", info_.output_scanline, " of ",
                           info_.output_height);
  }
  const int64_t done =
      std::clamp<int64_t>(info_.output_scanline - window.top, 0, window.height);
  std::memset(out + done * out_stride, 0, (window.height - done) * out_stride);
  return absl::OkStatus();
}

void JpegDecoder::CopyRow(const uint8_t* decoded, int64_t width,
                          uint8_t* out) const {
  if (info_.out_color_space != JCS_CMYK) {
    std::memcpy(out, decoded, width * options_.channels);
    return;
  }
  // Adobe's files hold the light that each ink lets through; others, the ink.
  const int flip = info_.saw_Adobe_marker ? 0 : 255;
  for (int64_t x = 0; x < width; ++x, decoded += 4, out += 3) {
    for (int c = 0; c < 3; ++c) {
      out[c] = (decoded[c] ^ flip) * (decoded[3] ^ flip) / 255;
    }
  }
}

}  // namespace headrace::image
