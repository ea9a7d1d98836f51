#include "headrace/kernels/data/readers/input_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/file_system.h"
#include "isa-l/igzip_lib.h"

namespace headrace {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;

Compression Recognize(std::string_view head) {
  if (head.starts_with("\x1f\x8b\x08")) return Compression::kGzip;
  // Deflate with a 32 KiB window, and one of the four headers that zlib writes.
  if (head.size() >= 2 && head[0] == 0x78 &&
      std::string_view("\x01\x5e\x9c\xda").find(head[1]) !=
          std::string_view::npos) {
    return Compression::kZlib;
  }
  return Compression::kNone;
}

class FileStream final : public InputStream {
 public:
  explicit FileStream(std::unique_ptr<ReadableFile> file)
      : file_(std::move(file)) {}

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    HR_ASSIGN_OR_RETURN(const size_t count, file_->Read(offset_, out));
    offset_ += count;
    return count;
  }

  absl::Status Skip(uint64_t count) override {
    if (file_->size() < 0) return InputStream::Skip(count);
    offset_ += std::min<uint64_t>(count, remaining());
    return absl::OkStatus();
  }

  int64_t remaining() const override {
    return file_->size() < 0 ? -1
                             : std::max<int64_t>(0, file_->size() - offset_);
  }

 private:
  const std::unique_ptr<ReadableFile> file_;
  int64_t offset_ = 0;
};

class MemoryStream final : public InputStream {
 public:
  explicit MemoryStream(std::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    const size_t count = rest_.copy(out.data(), out.size());
    rest_.remove_prefix(count);
    return count;
  }

  int64_t remaining() const override { return std::ssize(rest_); }

 private:
  std::string_view rest_;
};

// ISA-L inflates two to three times as fast as zlib.
class InflatingStream final : public InputStream {
 public:
  InflatingStream(std::unique_ptr<InputStream> source, Compression compression)
      : source_(std::move(source)), compression_(compression) {
    isal_inflate_init(&state_);
    state_.crc_flag = compression == Compression::kGzip ? ISAL_GZIP : ISAL_ZLIB;
  }

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    const auto room =
        static_cast<uint32_t>(std::min(out.size(), kMaxStepBytes));
    state_.next_out = reinterpret_cast<uint8_t*>(out.data());
    state_.avail_out = room;
    while (failure_.ok() && !ended_ && state_.avail_out > 0) failure_ = Step();
    if (state_.avail_out == room) HR_RETURN_IF_ERROR(failure_);
    return room - state_.avail_out;
  }

 private:
  static constexpr size_t kMaxStepBytes = size_t{1} << 30;
  // ISA-L misreads a gzip header with several optional parts if it comes in
  // pieces, so this much is at hand when one begins.
  static constexpr uint32_t kMaxHeaderBytes = 8 << 10;

  absl::Status Fetch() {
    const size_t kept = state_.avail_in;
    if (kept > 0) std::memmove(in_, state_.next_in, kept);
    state_.next_in = reinterpret_cast<uint8_t*>(in_);
    HR_ASSIGN_OR_RETURN(const size_t count,
                        source_->Read(absl::MakeSpan(in_).subspan(kept)));
    state_.avail_in += count;
    return absl::OkStatus();
  }

  absl::Status Step() {
    const bool at_header = !started_ || state_.block_state == ISAL_BLOCK_FINISH;
    if (state_.avail_in < (at_header ? kMaxHeaderBytes : 1)) {
      HR_RETURN_IF_ERROR(Fetch());
    }
    const bool starved = state_.avail_in == 0;
    if (at_header) {
      // ISA-L may have taken bytes beyond the end of a zlib stream.
      ended_ = starved && state_.read_in_length < 8;
      if (ended_) return absl::OkStatus();
      HR_RETURN_IF_ERROR(StartMember());
    }
    const uint32_t room = state_.avail_out;
    const int code = isal_inflate(&state_);
    if (code == ISAL_DECOMP_OK && (!starved || state_.avail_out < room ||
                                   state_.block_state == ISAL_BLOCK_FINISH)) {
      return absl::OkStatus();
    }
    if (found_ != compression_ && state_.total_out == 0) {
      return WrongCompression();
    }
    return DataLoss("the compressed data ",
                    code == ISAL_DECOMP_OK            ? "is truncated"
                    : code == ISAL_INCORRECT_CHECKSUM ? "has a wrong checksum"
                                                      : "is damaged");
  }

  // Gzip files that were concatenated, or written in parallel, have several.
  absl::Status StartMember() {
    if (!std::exchange(started_, true)) {
      found_ = Recognize({in_, state_.avail_in});
    } else if (compression_ == Compression::kGzip) {
      isal_inflate_reset(&state_);
    } else {
      return DataLoss("there are more bytes after the compressed data");
    }
    return absl::OkStatus();
  }

  absl::Status WrongCompression() const {
    constexpr std::string_view kNames[] = {"", "ZLIB", "GZIP"};
    return DataLoss("the data is not compressed with ",
                    kNames[static_cast<int>(compression_)],
                    ". Try compression_type='",
                    kNames[static_cast<int>(found_)], "'");
  }

  const std::unique_ptr<InputStream> source_;
  const Compression compression_;
  Compression found_ = Compression::kNone;
  char in_[kChunkBytes];
  inflate_state state_;
  bool started_ = false;
  bool ended_ = false;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<Compression> ParseCompression(std::string_view name) {
  if (name.empty()) return Compression::kNone;
  if (name == "ZLIB") return Compression::kZlib;
  if (name == "GZIP") return Compression::kGzip;
  return InvalidArgument("compression_type must be '', 'ZLIB' or 'GZIP', not '",
                         absl::Utf8SafeCEscape(name), "'");
}

std::string_view CompressionHint(std::string_view head) {
  switch (Recognize(head)) {
    case Compression::kGzip:
      return ". The file looks compressed: pass compression_type='GZIP'";
    case Compression::kZlib:
      return ". The file looks compressed: pass compression_type='ZLIB'";
    default:
      return "";
  }
}

absl::StatusOr<std::unique_ptr<InputStream>> InputStream::Open(
    std::string_view path, Compression compression) {
  HR_ASSIGN_OR_RETURN(auto file, OpenForReading(path));
  auto stream = std::make_unique<FileStream>(std::move(file));
  if (compression == Compression::kNone) return stream;
  return std::make_unique<InflatingStream>(std::move(stream), compression);
}

std::unique_ptr<InputStream> InputStream::Over(std::string_view bytes,
                                               Compression compression) {
  auto stream = std::make_unique<MemoryStream>(bytes);
  if (compression == Compression::kNone) return stream;
  return std::make_unique<InflatingStream>(std::move(stream), compression);
}

absl::Status InputStream::Skip(uint64_t count) {
  std::vector<char> chunk(std::min<uint64_t>(count, kChunkBytes));
  while (count > 0) {
    HR_ASSIGN_OR_RETURN(const size_t read,
                        Read(absl::MakeSpan(chunk).subspan(0, count)));
    if (read == 0) break;
    count -= read;
  }
  return absl::OkStatus();
}

}  // namespace headrace
