#include "headrace/framework/io/library_streams.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "bzlib.h"
#include "headrace/framework/errors.h"
#include "lzma.h"
#include "zstd.h"
#include "zstd_errors.h"

namespace headrace {
namespace {

// A decoder serves one stream, or with kGoesOn one after another. Its Advance
// moves the starts of `in` and `out` past what it has used.
enum class Step { kMore, kEnd, kDamaged, kNoMemory };

class XzDecoder {
 public:
  static constexpr Compression kFormat = Compression::kXz;
  static constexpr bool kGoesOn = false;

  XzDecoder() : code_(lzma_stream_decoder(&stream_, kMaxMemory, 0)) {}
  XzDecoder(const XzDecoder&) = delete;
  ~XzDecoder() { lzma_end(&stream_); }

  Step Advance(std::string_view& in, absl::Span<char>& out) {
    if (code_ != LZMA_OK) return Step::kNoMemory;
    stream_.next_in = reinterpret_cast<const uint8_t*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(out.data());
    stream_.avail_out = out.size();
    const lzma_ret code = lzma_code(&stream_, LZMA_RUN);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (code == LZMA_OK || code == LZMA_BUF_ERROR) return Step::kMore;
    if (code == LZMA_STREAM_END) return Step::kEnd;
    return code == LZMA_MEM_ERROR || code == LZMA_MEMLIMIT_ERROR
               ? Step::kNoMemory
               : Step::kDamaged;
  }

 private:
  // The largest dictionary that xz makes has 1.5 GiB.
  static constexpr uint64_t kMaxMemory = uint64_t{2} << 30;

  lzma_stream stream_ = {};
  const lzma_ret code_;
};

class Bzip2Decoder {
 public:
  static constexpr Compression kFormat = Compression::kBzip2;
  static constexpr bool kGoesOn = false;

  Bzip2Decoder() : code_(BZ2_bzDecompressInit(&stream_, 0, 0)) {}
  Bzip2Decoder(const Bzip2Decoder&) = delete;
  ~Bzip2Decoder() { BZ2_bzDecompressEnd(&stream_); }

  Step Advance(std::string_view& in, absl::Span<char>& out) {
    if (code_ != BZ_OK) return Step::kNoMemory;
    stream_.next_in = const_cast<char*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = out.data();
    stream_.avail_out = out.size();
    const int code = BZ2_bzDecompress(&stream_);
    in.remove_prefix(in.size() - stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (code == BZ_OK) return Step::kMore;
    if (code == BZ_STREAM_END) return Step::kEnd;
    return code == BZ_MEM_ERROR ? Step::kNoMemory : Step::kDamaged;
  }

 private:
  bz_stream stream_ = {};
  const int code_;
};

class ZstdDecoder {
 public:
  static constexpr Compression kFormat = Compression::kZstd;
  // A file may have a frame for each record.
  static constexpr bool kGoesOn = true;

  ZstdDecoder() : context_(ZSTD_createDCtx()) {
    if (context_ == nullptr) return;
    // The default refuses what `zstd --long=31` writes. A window takes memory
    // only as it fills.
    ZSTD_DCtx_setParameter(
        context_, ZSTD_d_windowLogMax,
        ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }
  ZstdDecoder(const ZstdDecoder&) = delete;
  ~ZstdDecoder() { ZSTD_freeDCtx(context_); }

  // A call that fails does not say what it has written before. So each call
  // either hands out what is decoded, or decodes a block and keeps it.
  Step Advance(std::string_view& in, absl::Span<char>& out) {
    if (context_ == nullptr) return Step::kNoMemory;
    ZSTD_inBuffer input = {in.data(), 0, 0};
    ZSTD_outBuffer output = {out.data(), out.size(), 0};
    code_ = ZSTD_decompressStream(context_, &output, &input);
    out.remove_prefix(output.pos);
    if (output.pos == 0 && code_ != 0 && !ZSTD_isError(code_)) {
      input.size = in.size();
      output.size = 0;
      code_ = ZSTD_decompressStream(context_, &output, &input);
      in.remove_prefix(input.pos);
    }
    if (!ZSTD_isError(code_)) return code_ == 0 ? Step::kEnd : Step::kMore;
    return ZSTD_getErrorCode(code_) == ZSTD_error_memory_allocation
               ? Step::kNoMemory
               : Step::kDamaged;
  }

  const char* cause() const { return ZSTD_getErrorName(code_); }

 private:
  ZSTD_DCtx* const context_;
  size_t code_ = 0;
};

template <typename Decoder>
class DecodingStream final : public InputStream {
 public:
  explicit DecodingStream(std::unique_ptr<InputStream> source)
      : source_(std::move(source)) {}

  absl::StatusOr<size_t> Read(absl::Span<char> whole) override {
    absl::Span<char> out = whole.subspan(0, kMaxStepBytes);
    while (failure_.ok() && !ended_ && !out.empty()) failure_ = Advance(out);
    if (out.data() == whole.data()) HR_RETURN_IF_ERROR(failure_);
    return out.data() - whole.data();
  }

 private:
  static constexpr size_t kMaxStepBytes = size_t{1} << 30;

  absl::Status Advance(absl::Span<char>& out) {
    const bool is_first = fetched_ == 0;
    if (in_.empty()) {
      HR_ASSIGN_OR_RETURN(const size_t count,
                          source_->Read(absl::MakeSpan(chunk_)));
      in_ = {chunk_, count};
      fetched_ += count;
    }
    const bool starved = in_.empty();
    if (!within_stream_) {
      ended_ = starved;
      if (is_first && !starved) {
        HR_RETURN_IF_ERROR(CheckCompression(in_, Decoder::kFormat));
      }
      in_.remove_prefix(std::min(in_.find_first_not_of('\0'), in_.size()));
      if (in_.empty()) return absl::OkStatus();
      if (!decoder_ || !Decoder::kGoesOn) decoder_.emplace();
    }
    const size_t room = out.size();
    const Step step = decoder_->Advance(in_, out);
    within_stream_ = step != Step::kEnd;
    if (step == Step::kNoMemory) {
      return ResourceExhausted("the compressed data needs too much memory");
    }
    if (step == Step::kDamaged ||
        (step == Step::kMore && starved && out.size() == room)) {
      std::string cause;
      if constexpr (requires { decoder_->cause(); }) {
        if (step == Step::kDamaged)
          cause = absl::StrCat(": ", decoder_->cause());
      }
      return DataLoss("the compressed data is ",
                      step == Step::kMore ? "truncated" : "damaged",
                      " at byte ", fetched_ - in_.size(), cause);
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<InputStream> source_;
  std::optional<Decoder> decoder_;
  bool within_stream_ = false;
  char chunk_[64 << 10];
  std::string_view in_;
  uint64_t fetched_ = 0;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace

std::unique_ptr<InputStream> DecodeXz(std::unique_ptr<InputStream> source) {
  return std::make_unique<DecodingStream<XzDecoder>>(std::move(source));
}

std::unique_ptr<InputStream> DecodeBzip2(std::unique_ptr<InputStream> source) {
  return std::make_unique<DecodingStream<Bzip2Decoder>>(std::move(source));
}

std::unique_ptr<InputStream> DecodeZstd(std::unique_ptr<InputStream> source) {
  return std::make_unique<DecodingStream<ZstdDecoder>>(std::move(source));
}

}  // namespace headrace
