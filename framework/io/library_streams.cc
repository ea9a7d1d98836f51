#include "headrace/framework/io/library_streams.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "bzlib.h"
#include "headrace/framework/errors.h"
#include "lzma.h"

namespace headrace {
namespace {

// A decoder serves one stream. Its Advance moves the starts of `in` and `out`
// past what it has used.
enum class Step { kMore, kEnd, kDamaged, kNoMemory };

class XzDecoder {
 public:
  static constexpr Compression kFormat = Compression::kXz;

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
    if (!decoder_) {
      ended_ = starved;
      if (is_first && !starved) {
        HR_RETURN_IF_ERROR(CheckCompression(in_, Decoder::kFormat));
      }
      in_.remove_prefix(std::min(in_.find_first_not_of('\0'), in_.size()));
      if (in_.empty()) return absl::OkStatus();
      decoder_.emplace();
    }
    const size_t room = out.size();
    const Step step = decoder_->Advance(in_, out);
    if (step == Step::kEnd) decoder_.reset();
    if (step == Step::kNoMemory) {
      return ResourceExhausted("the compressed data needs too much memory");
    }
    if (step == Step::kDamaged ||
        (step == Step::kMore && starved && out.size() == room)) {
      return DataLoss("the compressed data is ",
                      step == Step::kMore ? "truncated" : "damaged",
                      " at byte ", fetched_ - in_.size());
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<InputStream> source_;
  std::optional<Decoder> decoder_;  // Empty between streams.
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

}  // namespace headrace
