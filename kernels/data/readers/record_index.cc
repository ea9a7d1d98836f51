#include "headrace/kernels/data/readers/record_index.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/io/atomic_file.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/origin.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/kernels/data/readers/text_format.h"
#include "xxhash.h"

namespace headrace {
namespace {

using IndexPtr = std::shared_ptr<const RecordIndex>;

// With the version in its last byte.
constexpr std::string_view kMagic = "HRINDEX\1";
constexpr std::string_view kLinesMagic = "HRLINES\1";
constexpr size_t kWord = sizeof(uint64_t);

// After a shorter record, reading on is cheaper than a read for each header.
constexpr uint64_t kShortRecordBytes = 16 << 10;
constexpr size_t kScanBytes = 256 << 10;

// Every epoch opens its files again, so their indexes outlive their users.
class IndexCache {
 public:
  static IndexCache& Shared() {
    return OnFirstUse([] { return IndexCache(); });
  }

  IndexPtr Find(std::string_view path) {
    const MutexLock lock(mu_);
    const auto found = indexes_.find(path);
    return found == indexes_.end() ? nullptr : found->second;
  }

  void Add(std::string_view path, IndexPtr index) {
    constexpr size_t kMaxBytes = size_t{512} << 20;
    const size_t bytes =
        (index->offsets.size() + index->blank_lines.size()) * kWord +
        path.size();
    const MutexLock lock(mu_);
    if (bytes_ + bytes > kMaxBytes) {
      indexes_.clear();
      bytes_ = 0;
    }
    bytes_ += bytes;
    indexes_[path] = std::move(index);
  }

 private:
  Mutex mu_;
  absl::flat_hash_map<std::string, IndexPtr> indexes_ ABSL_GUARDED_BY(mu_);
  size_t bytes_ ABSL_GUARDED_BY(mu_) = 0;
};

absl::Status NotAFile(std::string_view path) {
  return FailedPrecondition(path, " is a stream, which has no random access");
}

absl::StatusOr<RecordIndex> ScanLines(std::string_view path,
                                      const FileInfo& info,
                                      const Cancellation& cancellation) {
  HR_ASSIGN_OR_RETURN(
      auto stream, InputStream::Open(path, Compression::kNone, &cancellation));
  if (stream->remaining() < 0) return NotAFile(path);
  // A store is asked for each block in turn.
  BlockReader reader(std::move(stream), IsLocal(path) ? 0 : size_t{8} << 20);
  if (IsCompressed(reader.Peek(kSignatureBytes))) {
    return FailedPrecondition(path,
                              " is compressed, and so has no random access. "
                              "Store it uncompressed, or use shuffle()");
  }
  RecordIndex index = {.modified_nanos = info.modified_nanos,
                       .framing = Framing::kLines};
  const Origin file = {String(path)};
  HR_RETURN_IF_ERROR(file.Blame(BeginText(reader)));
  for (std::string_view line;;) {
    const uint64_t start = reader.offset();
    const absl::StatusOr<bool> found = ReadLine(reader, line);
    if (!found.ok()) return file.Blame(found.status());
    if (!*found) {
      index.offsets.push_back(start);
      break;
    }
    if (IsBlank(line)) {
      index.blank_lines.push_back(index.offsets.size());
    } else {
      index.offsets.push_back(start);
    }
  }
  index.file_size =
      static_cast<int64_t>(reader.offset() + reader.available().size());
  index.offsets.shrink_to_fit();
  return index;
}

absl::StatusOr<RecordIndex> ScanRecords(std::string_view path,
                                        const FileInfo& info,
                                        const Cancellation& cancellation) {
  HR_ASSIGN_OR_RETURN(const auto file, OpenForReading(path));
  if (file->size() < 0) return NotAFile(path);
  RecordIndex index = {file->size(), info.modified_nanos, {0}};
  const auto size = static_cast<uint64_t>(index.file_size);
  std::string window;
  uint64_t window_start = 0;
  uint64_t previous_bytes = 0;
  for (uint64_t at = 0; size - at >= kRecordFramingBytes;) {
    if (at + kRecordHeaderBytes > window_start + window.size()) {
      HR_RETURN_IF_ERROR(cancellation.Check());
      window.resize(previous_bytes < kShortRecordBytes ? kScanBytes
                                                       : kRecordHeaderBytes);
      HR_ASSIGN_OR_RETURN(const size_t read,
                          file->Read(at, absl::MakeSpan(window)));
      if (read < kRecordHeaderBytes) break;
      window.resize(read);
      window_start = at;
    }
    const std::optional<uint64_t> length =
        RecordLength(std::string_view(window).substr(at - window_start));
    if (!length || *length > size - at - kRecordFramingBytes) break;
    previous_bytes = *length;
    at += *length + kRecordFramingBytes;
    index.offsets.push_back(at);
  }
  index.offsets.shrink_to_fit();
  return index;
}

bool IsCurrent(const RecordIndex& index, const FileInfo& info,
               Framing framing) {
  return index.framing == framing && index.file_size == info.size &&
         index.modified_nanos == info.modified_nanos;
}

std::string IndexPath(std::string_view directory, std::string_view path) {
  constexpr size_t kMaxNameBytes = 200;
  return absl::StrFormat(
      "%s/%s.%016x.index", directory,
      path.substr(path.rfind('/') + 1).substr(0, kMaxNameBytes),
      XXH3_64bits(path.data(), path.size()));
}

IndexPtr LoadIndex(std::string_view index_path, const FileInfo& info,
                   Framing framing) {
  const absl::StatusOr<String> bytes = ReadWholeFile(index_path);
  if (!bytes.ok()) return nullptr;
  std::optional<RecordIndex> index = DecodeRecordIndex(*bytes);
  if (!index || !IsCurrent(*index, info, framing)) return nullptr;
  return std::make_shared<RecordIndex>(*std::move(index));
}

void AppendWords(absl::Span<const uint64_t> words, std::string& out) {
  out.append(reinterpret_cast<const char*>(words.data()), words.size() * kWord);
}

// In the stored form they follow the offsets, and then comes their number.
bool SplitOffBlankLines(RecordIndex& index) {
  std::vector<uint64_t>& words = index.offsets;
  const uint64_t count = words.back();
  words.pop_back();
  if (count >= words.size()) return false;
  index.framing = Framing::kLines;
  index.blank_lines.assign(words.end() - count, words.end());
  words.resize(words.size() - count);
  return std::ranges::is_sorted(index.blank_lines);
}

}  // namespace

absl::StatusOr<IndexPtr> IndexOfRecords(std::string_view path,
                                        std::string_view directory,
                                        const Cancellation& cancellation,
                                        Framing framing) {
  HR_ASSIGN_OR_RETURN(const FileInfo info, StatFile(path));
  const std::string stored = IndexPath(directory, path);
  // A new directory gets its copy even if another's is in memory.
  const std::string key = absl::StrCat(directory, "\n", path);
  IndexPtr index = IndexCache::Shared().Find(key);
  if (index != nullptr && IsCurrent(*index, info, framing)) return index;

  index = directory.empty() ? nullptr : LoadIndex(stored, info, framing);
  if (index == nullptr) {
    const auto scan = framing == Framing::kLines ? ScanLines : ScanRecords;
    HR_ASSIGN_OR_RETURN(RecordIndex scanned, scan(path, info, cancellation));
    index = std::make_shared<RecordIndex>(std::move(scanned));
    if (!directory.empty()) {
      HR_RETURN_IF_ERROR(MakeDirectories(directory));
      HR_RETURN_IF_ERROR(
          WriteFileAtomically(stored, EncodeRecordIndex(*index)));
    }
  }
  IndexCache::Shared().Add(key, index);
  return index;
}

std::string EncodeRecordIndex(const RecordIndex& index) {
  const bool of_lines = index.framing == Framing::kLines;
  std::string bytes(of_lines ? kLinesMagic : kMagic);
  AppendWords({static_cast<uint64_t>(index.file_size),
               static_cast<uint64_t>(index.modified_nanos)},
              bytes);
  AppendWords(index.offsets, bytes);
  if (of_lines) {
    AppendWords(index.blank_lines, bytes);
    AppendWords({index.blank_lines.size()}, bytes);
  }
  AppendWords({XXH3_64bits(bytes.data(), bytes.size())}, bytes);
  return bytes;
}

std::optional<RecordIndex> DecodeRecordIndex(std::string_view bytes) {
  const bool of_lines = bytes.starts_with(kLinesMagic);
  // The magic, the size, the time, at least one offset, and the checksum.
  if (bytes.size() < 5 * kWord || bytes.size() % kWord != 0 ||
      !(of_lines || bytes.starts_with(kMagic))) {
    return std::nullopt;
  }
  std::vector<uint64_t> words(bytes.size() / kWord);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  if (words.back() != XXH3_64bits(bytes.data(), bytes.size() - kWord)) {
    return std::nullopt;
  }
  RecordIndex index = {static_cast<int64_t>(words[1]),
                       static_cast<int64_t>(words[2]),
                       {words.begin() + 3, words.end() - 1}};
  if (of_lines && !SplitOffBlankLines(index)) return std::nullopt;
  const auto too_close = [&](uint64_t start, uint64_t end) {
    return end < start || end - start < (of_lines ? 1 : kRecordFramingBytes);
  };
  if (index.file_size < 0 || index.offsets.back() > words[1] ||
      std::ranges::adjacent_find(index.offsets, too_close) !=
          index.offsets.end()) {
    return std::nullopt;
  }
  return index;
}

}  // namespace headrace
