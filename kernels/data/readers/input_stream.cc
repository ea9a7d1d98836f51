#include "headrace/kernels/data/readers/input_stream.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/file_system.h"
#include "zlib.h"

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

class InflatingStream final : public InputStream {
 public:
  InflatingStream(std::unique_ptr<InputStream> source, Compression compression)
      : source_(std::move(source)),
        compression_(compression),
        in_(kChunkBytes) {
    const int gzip = compression == Compression::kGzip ? 16 : 0;
    if (inflateInit2(&zlib_, MAX_WBITS + gzip) != Z_OK) {
      failure_ = ResourceExhausted("out of memory for decompressing");
    }
  }
  ~InflatingStream() override { inflateEnd(&zlib_); }

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    const auto room = static_cast<uInt>(
        std::min<size_t>(out.size(), std::numeric_limits<uInt>::max()));
    zlib_.next_out = reinterpret_cast<Bytef*>(out.data());
    zlib_.avail_out = room;
    while (failure_.ok() && !ended_ && zlib_.avail_out > 0) failure_ = Step();
    if (zlib_.avail_out == room) HR_RETURN_IF_ERROR(failure_);
    return room - zlib_.avail_out;
  }

 private:
  absl::Status Step() {
    bool starved = false;
    if (zlib_.avail_in == 0) {
      HR_ASSIGN_OR_RETURN(const size_t count,
                          source_->Read(absl::MakeSpan(in_)));
      if (!started_) found_ = Recognize({in_.data(), count});
      started_ = true;
      starved = count == 0;
      ended_ = starved && between_members_;
      if (ended_) return absl::OkStatus();
      zlib_.next_in = reinterpret_cast<Bytef*>(in_.data());
      zlib_.avail_in = static_cast<uInt>(count);
    }
    // Files that were concatenated, or written in parallel, have several
    // members.
    const int code = inflate(&zlib_, Z_NO_FLUSH);
    between_members_ = code == Z_STREAM_END;
    if (between_members_) inflateReset(&zlib_);
    if (code == Z_OK || code == Z_STREAM_END) return absl::OkStatus();
    if (found_ != compression_ && zlib_.total_out == 0) {
      return WrongCompression();
    }
    return starved ? DataLoss("the compressed data is truncated")
                   : DataLoss("the compressed data is damaged: ",
                              zlib_.msg != nullptr ? zlib_.msg : zError(code));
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
  std::vector<char> in_;
  z_stream zlib_ = {};
  bool started_ = false;
  bool between_members_ = true;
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
