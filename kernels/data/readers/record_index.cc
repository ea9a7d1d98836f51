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
#include "headrace/kernels/data/readers/record_format.h"
#include "xxhash.h"

namespace headrace {
namespace {

using IndexPtr = std::shared_ptr<const RecordIndex>;

// With the version in its last byte.
constexpr std::string_view kMagic = "HRINDEX\1";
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
    const size_t bytes = index->offsets.size() * kWord + path.size();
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

absl::StatusOr<RecordIndex> Scan(std::string_view path, const FileInfo& info,
                                 const Cancellation& cancellation) {
  HR_ASSIGN_OR_RETURN(const auto file, OpenForReading(path));
  if (file->size() < 0) {
    return FailedPrecondition(path, " is a stream, which has no random access");
  }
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

bool IsCurrent(const RecordIndex& index, const FileInfo& info) {
  return index.file_size == info.size &&
         index.modified_nanos == info.modified_nanos;
}

std::string IndexPath(std::string_view directory, std::string_view path) {
  constexpr size_t kMaxNameBytes = 200;
  return absl::StrFormat(
      "%s/%s.%016x.index", directory,
      path.substr(path.rfind('/') + 1).substr(0, kMaxNameBytes),
      XXH3_64bits(path.data(), path.size()));
}

IndexPtr LoadIndex(std::string_view index_path, const FileInfo& info) {
  const absl::StatusOr<String> bytes = ReadWholeFile(index_path);
  if (!bytes.ok()) return nullptr;
  std::optional<RecordIndex> index = DecodeRecordIndex(*bytes);
  if (!index || !IsCurrent(*index, info)) return nullptr;
  return std::make_shared<RecordIndex>(*std::move(index));
}

void AppendWords(absl::Span<const uint64_t> words, std::string& out) {
  out.append(reinterpret_cast<const char*>(words.data()), words.size() * kWord);
}

}  // namespace

absl::StatusOr<IndexPtr> IndexOfRecords(std::string_view path,
                                        std::string_view directory,
                                        const Cancellation& cancellation) {
  HR_ASSIGN_OR_RETURN(const FileInfo info, StatFile(path));
  const std::string stored = IndexPath(directory, path);
  // A new directory gets its copy even if another's is in memory.
  const std::string key = absl::StrCat(directory, "\n", path);
  IndexPtr index = IndexCache::Shared().Find(key);
  if (index != nullptr && IsCurrent(*index, info)) return index;

  index = directory.empty() ? nullptr : LoadIndex(stored, info);
  if (index == nullptr) {
    HR_ASSIGN_OR_RETURN(RecordIndex scanned, Scan(path, info, cancellation));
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
  std::string bytes(kMagic);
  AppendWords({static_cast<uint64_t>(index.file_size),
               static_cast<uint64_t>(index.modified_nanos)},
              bytes);
  AppendWords(index.offsets, bytes);
  AppendWords({XXH3_64bits(bytes.data(), bytes.size())}, bytes);
  return bytes;
}

std::optional<RecordIndex> DecodeRecordIndex(std::string_view bytes) {
  // The magic, the size, the time, at least one offset, and the checksum.
  if (bytes.size() < 5 * kWord || bytes.size() % kWord != 0 ||
      !bytes.starts_with(kMagic)) {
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
  const auto too_close = [](uint64_t start, uint64_t end) {
    return end < start || end - start < kRecordFramingBytes;
  };
  if (index.file_size < 0 || index.offsets.back() > words[1] ||
      std::ranges::adjacent_find(index.offsets, too_close) !=
          index.offsets.end()) {
    return std::nullopt;
  }
  return index;
}

}  // namespace headrace
