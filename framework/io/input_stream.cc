#include "headrace/framework/io/input_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/deflate.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/library_streams.h"
#include "headrace/framework/io/remote_read_ahead.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
// In the order of the enum.
constexpr std::string_view kNames[] = {"",   "ZLIB",  "GZIP",
                                       "XZ", "BZIP2", "ZSTD"};

absl::Status WrongCompression(Compression expected, Compression found) {
  return DataLoss("the data is not compressed with ", CompressionName(expected),
                  ". Try compression_type='", CompressionName(found), "'");
}

// The name of a format that no reader inflates, or empty.
std::string_view UnsupportedFormat(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"\x04\x22\x4d\x18", "LZ4"},
      {"\xff\x06\0\0sNaPpY"sv, "Snappy"},
      {"PK\x03\x04", "zip"}};
  for (const auto& [signature, name] : kSignatures) {
    if (head.starts_with(signature)) return name;
  }
  return "";
}

class FileStream final : public InputStream {
 public:
  FileStream(std::unique_ptr<ReadableFile> file,
             const Cancellation* cancellation)
      : file_(std::move(file)), cancellation_(cancellation) {}

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    const WaitingFor waiting(cancellation_);
    HR_RETURN_IF_ERROR(CheckStillWanted());
    HR_ASSIGN_OR_RETURN(const size_t count,
                        file_->Read(offset_, out.subspan(0, kMaxReadBytes)));
    if (count == 0 && !out.empty() && offset_ < file_->size()) {
      return DataLoss("the file ends at byte ", offset_, ", but had ",
                      file_->size(), " bytes when it was opened");
    }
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
  // So that a slow device still leaves time to notice cancellation.
  static constexpr size_t kMaxReadBytes = size_t{16} << 20;

  const std::unique_ptr<ReadableFile> file_;
  const Cancellation* const cancellation_;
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

// A stream whose first bytes have been looked at, which may be a pipe.
class PeekedStream final : public InputStream {
 public:
  static absl::StatusOr<std::unique_ptr<PeekedStream>> Of(
      std::unique_ptr<InputStream> source) {
    auto stream = std::make_unique<PeekedStream>();
    for (absl::Span<char> room(stream->bytes_); !room.empty();) {
      HR_ASSIGN_OR_RETURN(const size_t count, source->Read(room));
      if (count == 0) break;
      room.remove_prefix(count);
      stream->head_ = {stream->bytes_, stream->head_.size() + count};
    }
    stream->rest_ = std::move(source);
    return stream;
  }

  std::string_view head() const { return head_; }

  absl::StatusOr<size_t> Read(absl::Span<char> out) override {
    if (head_.empty()) return rest_->Read(out);
    const size_t count = head_.copy(out.data(), out.size());
    head_.remove_prefix(count);
    return count;
  }

  absl::Status Skip(uint64_t count) override {
    const size_t own = std::min<uint64_t>(count, head_.size());
    head_.remove_prefix(own);
    return rest_->Skip(count - own);
  }

  int64_t remaining() const override {
    const int64_t rest = rest_->remaining();
    return rest < 0 ? -1 : rest + std::ssize(head_);
  }

 private:
  char bytes_[kSignatureBytes];
  std::string_view head_;
  std::unique_ptr<InputStream> rest_;
};

Inflater::Wrapper WrapperOf(Compression compression) {
  return compression == Compression::kGzip ? Inflater::kGzip : Inflater::kZlib;
}

class InflatingStream final : public InputStream {
 public:
  InflatingStream(std::unique_ptr<InputStream> source, Compression compression)
      : source_(std::move(source)),
        compression_(compression),
        inflater_(WrapperOf(compression), /*salvages=*/true) {}

  absl::StatusOr<size_t> Read(absl::Span<char> whole) override {
    absl::Span<char> out = whole;
    while (failure_.ok() && !ended_ && !out.empty()) {
      failure_ = within_member_ ? Inflate(out) : StartMember();
    }
    if (out.size() == whole.size()) HR_RETURN_IF_ERROR(failure_);
    return whole.size() - out.size();
  }

 private:
  absl::Status Fetch() {
    const size_t kept = in_.size();
    if (kept > 0) std::memmove(chunk_, in_.data(), kept);
    HR_ASSIGN_OR_RETURN(const size_t count,
                        source_->Read(absl::MakeSpan(chunk_).subspan(kept)));
    in_ = {chunk_, kept + count};
    fetched_ += count;
    return absl::OkStatus();
  }

  // Gzip files that were concatenated, or written in parallel, have several.
  absl::Status StartMember() {
    if (in_.size() < Inflater::kMaxHeaderBytes) HR_RETURN_IF_ERROR(Fetch());
    const size_t overread = started_ ? inflater_.overread_bytes() : 0;
    ended_ = in_.empty() && overread == 0;
    if (ended_) return absl::OkStatus();
    if (!std::exchange(started_, true)) {
      found_ = GuessCompression(in_);
      // A zlib header may be a rare one, so a poor guess is no error yet.
      if (!UnsupportedFormat(in_).empty()) {
        return CheckCompression(in_, compression_);
      }
    } else if (compression_ != Compression::kGzip) {
      return DataLoss(
          "there are more bytes after the compressed data, at byte ",
          fetched_ - in_.size() - overread);
    } else if (in_.starts_with('\0')) {
      // A tar that writes to a pipe or a tape fills its last block with zeros.
      in_.remove_prefix(std::min(in_.find_first_not_of('\0'), in_.size()));
      return absl::OkStatus();
    } else {
      inflater_.Reset();
    }
    within_member_ = true;
    return absl::OkStatus();
  }

  absl::Status Inflate(absl::Span<char>& out) {
    const size_t room = out.size();
    const Inflater::Step step = inflater_.Advance(in_, out);
    has_made_any_ |= out.size() < room;
    within_member_ = step != Inflater::kEnd;
    if (step == Inflater::kEnd) return absl::OkStatus();
    if (step == Inflater::kNoMemory) return ResourceExhausted("out of memory");
    if (step == Inflater::kMore) {
      if (out.size() < room || !in_.empty()) return absl::OkStatus();
      HR_RETURN_IF_ERROR(Fetch());
      if (!in_.empty()) return absl::OkStatus();
    }
    if (found_ != compression_ && !has_made_any_) {
      return WrongCompression(compression_, found_);
    }
    return DataLoss("the compressed data ",
                    step == Inflater::kMore            ? "is truncated"
                    : step == Inflater::kWrongChecksum ? "has a wrong checksum"
                                                       : "is damaged",
                    " at byte ", fetched_ - in_.size());
  }

  const std::unique_ptr<InputStream> source_;
  const Compression compression_;
  Compression found_ = Compression::kNone;
  Inflater inflater_;
  char chunk_[kChunkBytes];
  std::string_view in_;
  uint64_t fetched_ = 0;
  bool started_ = false;
  bool within_member_ = false;
  bool has_made_any_ = false;
  bool ended_ = false;
  absl::Status failure_;
};

std::unique_ptr<InputStream> Inflated(std::unique_ptr<InputStream> stream,
                                      Compression compression) {
  if (compression == Compression::kNone) return stream;
  if (compression == Compression::kXz) return DecodeXz(std::move(stream));
  if (compression == Compression::kBzip2) return DecodeBzip2(std::move(stream));
  if (compression == Compression::kZstd) return DecodeZstd(std::move(stream));
  return std::make_unique<InflatingStream>(std::move(stream), compression);
}

absl::StatusOr<std::unique_ptr<InputStream>> StreamOf(
    std::unique_ptr<ReadableFile> file, Compression compression,
    const Cancellation* cancellation) {
  auto stream = std::make_unique<FileStream>(std::move(file), cancellation);
  if (compression != Compression::kByContent) {
    return Inflated(std::move(stream), compression);
  }
  HR_ASSIGN_OR_RETURN(auto peeked, PeekedStream::Of(std::move(stream)));
  compression = GuessCompression(peeked->head());
  if (compression == Compression::kZlib && !IsCompressed(peeked->head())) {
    compression = Compression::kNone;
  }
  return Inflated(std::move(peeked), compression);
}

}  // namespace

absl::StatusOr<Compression> ParseCompression(std::string_view name) {
  if (const auto found = std::ranges::find(kNames, name);
      found != std::end(kNames)) {
    return static_cast<Compression>(found - kNames);
  }
  return InvalidArgument(
      "compression_type must be '', 'ZLIB', 'GZIP', 'XZ', 'BZIP2' or 'ZSTD', "
      "not '",
      absl::Utf8SafeCEscape(name), "'");
}

std::string_view CompressionName(Compression compression) {
  if (compression == Compression::kByContent) return "";
  return kNames[static_cast<int>(compression)];
}

Compression GuessCompression(std::string_view head) {
  if (head.starts_with("\x1f\x8b\x08")) return Compression::kGzip;
  if (head.starts_with({"\xfd\x37zXZ\0", 6})) return Compression::kXz;
  // A frame, or one of the 16 kinds that are skipped, with which pzstd begins.
  if (head.starts_with("\x28\xb5\x2f\xfd") ||
      (head.size() >= 4 && head[0] >> 4 == 5 &&
       head.substr(1, 3) == "\x2a\x4d\x18")) {
    return Compression::kZstd;
  }
  // After the size of its blocks comes the mark of one, or that of the end.
  if (head.starts_with("BZh") && head.size() > 4 &&
      (head.substr(4, 6) == "1AY&SY" || head.substr(4, 6) == "\x17rE8P\x90")) {
    return Compression::kBzip2;
  }
  // Deflate with a 32 KiB window, and one of the four headers that zlib writes.
  if (head.size() >= 2 && head[0] == 0x78 &&
      std::string_view("\x01\x5e\x9c\xda").find(head[1]) !=
          std::string_view::npos) {
    return Compression::kZlib;
  }
  return Compression::kNone;
}

std::string CompressionHint(std::string_view head) {
  if (const std::string_view other = UnsupportedFormat(head); !other.empty()) {
    return absl::StrCat(
        ". The file looks compressed with ", other,
        ", which no compression_type reads: unpack it, or use zstd");
  }
  const Compression guess = GuessCompression(head);
  if (guess == Compression::kNone) return "";
  return absl::StrCat(". The file looks compressed: pass compression_type='",
                      CompressionName(guess), "'");
}

absl::Status CheckCompression(std::string_view head, Compression expected) {
  if (!UnsupportedFormat(head).empty()) {
    return DataLoss("the data cannot be inflated", CompressionHint(head));
  }
  const Compression found = GuessCompression(head);
  return found == expected ? absl::OkStatus()
                           : WrongCompression(expected, found);
}

bool IsCompressed(std::string_view head) {
  head = head.substr(0, kSignatureBytes);
  const Compression compression = GuessCompression(head);
  if (compression == Compression::kNone)
    return !UnsupportedFormat(head).empty();
  if (compression != Compression::kGzip && compression != Compression::kZlib) {
    return true;
  }
  // The other signatures are short enough to occur by chance: zlib's may be
  // "x^".
  std::vector<char> trial(kChunkBytes);
  std::string_view in = head;
  absl::Span<char> out(trial);
  const Inflater::Step step = Inflater(WrapperOf(compression)).Advance(in, out);
  const auto is_binary = [](unsigned char c) { return c < '\t'; };
  return step == Inflater::kEnd ||
         (step == Inflater::kMore && std::ranges::any_of(head, is_binary));
}

absl::StatusOr<std::unique_ptr<InputStream>> InputStream::Open(
    std::string_view path, Compression compression,
    const Cancellation* cancellation) {
  const WaitingFor waiting(cancellation);
  HR_ASSIGN_OR_RETURN(auto file, OpenForReading(path));
  return StreamOf(std::move(file), compression, cancellation);
}

absl::StatusOr<std::unique_ptr<InputStream>> InputStream::Open(
    std::string_view path, Compression compression,
    const IteratorContext& context) {
  const WaitingFor waiting(context.cancellation);
  HR_ASSIGN_OR_RETURN(auto file, OpenForReading(path));
  return StreamOf(WithReadAhead(std::move(file), context), compression,
                  context.cancellation);
}

std::unique_ptr<InputStream> InputStream::Over(std::string_view bytes,
                                               Compression compression) {
  return Inflated(std::make_unique<MemoryStream>(bytes), compression);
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
