#include "headrace/kernels/data/stored/stored_file.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/io/deflate.h"
#include "headrace/framework/io/remote_read_ahead.h"
#include "headrace/kernels/data/stored/element_coding.h"
#include "headrace/kernels/data/stored/layout.h"

namespace headrace::stored {
namespace {

// Deflate cannot do better than this.
constexpr uint64_t kMaxRatio = 1032;
// Protocol buffers and ISA-L count in 32 bits.
constexpr uint64_t kMaxInt = std::numeric_limits<int32_t>::max();

absl::StatusOr<String> ReadExactly(ReadableFile& file, uint64_t offset,
                                   uint64_t size) {
  String bytes;
  char* data = bytes.Allocate(size);
  if (data == nullptr) return ResourceExhausted("out of memory");
  HR_ASSIGN_OR_RETURN(const size_t count, file.Read(offset, {data, size}));
  if (count < size) return DataLoss("it is cut off at byte ", offset + count);
  return bytes;
}

template <typename T>
absl::StatusOr<T> ReadStruct(ReadableFile& file, uint64_t offset) {
  HR_ASSIGN_OR_RETURN(const String bytes, ReadExactly(file, offset, sizeof(T)));
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

absl::StatusOr<String> Inflate(std::string_view bytes, uint64_t size) {
  String inflated;
  char* data = inflated.Allocate(size);
  if (data == nullptr) return ResourceExhausted("out of memory");
  char spare = 0;
  absl::Span<char> out(data, size), beyond(&spare, 1);
  Inflater inflater(Inflater::kBare);
  inflater.Advance(bytes, out);
  if (!out.empty() || inflater.Advance(bytes, beyond) != Inflater::kEnd ||
      beyond.empty()) {
    return DataLoss("the compressed data is damaged");
  }
  return inflated;
}

class MemoryFile final : public ReadableFile {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    if (offset >= bytes_.size()) return 0;
    return bytes_.copy(out.data(), out.size(), offset);
  }
  int64_t size() const override { return std::ssize(bytes_); }
  absl::StatusOr<std::unique_ptr<ReadableFile>> Duplicate() const override {
    return std::make_unique<MemoryFile>(bytes_);
  }

 private:
  const std::string_view bytes_;
};

}  // namespace

class StoredFile::Reader final : public ElementReader {
 public:
  // With a `stage`, it reads ahead.
  Reader(std::shared_ptr<const StoredFile> file, ElementSpec spec,
         int64_t shard, std::optional<IteratorContext> stage = std::nullopt)
      : file_(std::move(file)),
        stage_(stage),
        spec_(std::move(spec)),
        shard_(file_->num_shards() == 1 ? 0 : shard),
        path_(file_->path()),
        cursors_(shard_ == kAllShards ? file_->num_shards() : 1) {}

  absl::Status Read(int64_t index, Element& element) override {
    absl::Status stored_error;
    HR_RETURN_IF_ERROR(Decode(index, element, stored_error));
    return stored_error;
  }

  absl::Status Decode(int64_t index, Element& element,
                      absl::Status& stored_error) {
    element.origin.file = path_;
    element.origin.record = index;
    element.origin.batch_size = 1;
    element.origin.rows = nullptr;
    const auto [shard, row] = Locate(index);
    Cursor& cursor = cursors_[shard_ == kAllShards ? shard : 0];
    const absl::StatusOr<std::string_view> result = Seek(shard, row, cursor);
    const absl::Status status =
        result.ok()
            ? DecodeResult(cursor.block, *result, spec_, element, stored_error)
            : result.status();
    return status.ok() ? status : element.origin.Blame(status);
  }

 private:
  // The block that was last read of a shard, which has its rows [begin, end).
  struct Cursor {
    int64_t begin = 0;
    int64_t end = 0;
    String block;
    absl::Status damage;
    int64_t row = 0;  // The one that `rest` starts with.
    std::string_view rest;
  };

  // The shard of a result, and its row in that.
  std::pair<int64_t, int64_t> Locate(int64_t index) {
    if (shard_ != kAllShards) return {shard_, index};
    const Phase* phase = &*std::prev(std::ranges::upper_bound(
        file_->phases_, index, {}, &Phase::first_index));
    if (std::exchange(phase_, phase) != phase) {
      active_.clear();
      for (int64_t shard = 0; shard < file_->num_shards(); ++shard) {
        if (file_->size(shard) > phase->first_round) active_.push_back(shard);
      }
    }
    index -= phase->first_index;
    return {active_[index % std::ssize(active_)],
            phase->first_round + index / std::ssize(active_)};
  }

  absl::StatusOr<std::string_view> Seek(int64_t shard, int64_t row,
                                        Cursor& cursor) {
    if (row < cursor.begin || row >= cursor.end) {
      HR_RETURN_IF_ERROR(Load(shard, row, cursor));
    }
    HR_RETURN_IF_ERROR(cursor.damage);
    if (row < cursor.row) Rewind(cursor);
    while (true) {
      const absl::StatusOr<std::string_view> result = TakeResult(cursor.rest);
      cursor.damage = result.status();
      if (!result.ok() || cursor.row++ == row) return result;
    }
  }

  absl::Status Load(int64_t shard, int64_t row, Cursor& cursor) {
    if (handle_ == nullptr) {
      HR_ASSIGN_OR_RETURN(handle_, file_->file_->Duplicate());
      // One shard of several has only a small part of each range.
      if (stage_ && (shard_ == kAllShards || file_->num_shards() == 1)) {
        handle_ = WithReadAhead(std::move(handle_), *stage_);
      }
    }
    const std::vector<int64_t>& ends = file_->ends_[shard];
    const auto end = std::ranges::upper_bound(ends, row);
    const proto::Manifest::Block& block =
        file_->manifest_.shards(static_cast<int>(shard))
            .blocks(static_cast<int>(end - ends.begin()));
    absl::StatusOr<String> bytes = file_->ReadBlock(*handle_, block);
    // Another failure may pass, so the next result tries again.
    if (!absl::IsDataLoss(bytes.status())) HR_RETURN_IF_ERROR(bytes.status());
    if (!bytes.ok()) file_->damaged_ = true;
    cursor.end = *end;
    cursor.begin = *end - static_cast<int64_t>(block.results());
    cursor.damage = bytes.status();
    cursor.block = std::move(bytes).value_or(String());
    Rewind(cursor);
    return absl::OkStatus();
  }

  static void Rewind(Cursor& cursor) {
    cursor.row = cursor.begin;
    cursor.rest = cursor.block;
  }

  const std::shared_ptr<const StoredFile> file_;
  const std::optional<IteratorContext> stage_;
  const ElementSpec spec_;
  const int64_t shard_;
  const String path_;
  std::unique_ptr<ReadableFile> handle_;
  std::vector<Cursor> cursors_;  // Never moved, since `rest` may point inside.
  const Phase* phase_ = nullptr;
  std::vector<int64_t> active_;  // The shards of that phase.
};

class StoredFile::Access final : public RandomAccess {
 public:
  Access(std::shared_ptr<const StoredFile> file, ElementSpec spec,
         int64_t shard)
      : file_(std::move(file)), spec_(std::move(spec)), shard_(shard) {}

  int64_t size() const override { return file_->size(shard_); }
  std::unique_ptr<ElementReader> NewReader(
      const IteratorContext&) const override {
    return std::make_unique<Reader>(file_, spec_, shard_);
  }

 private:
  const std::shared_ptr<const StoredFile> file_;
  const ElementSpec spec_;
  const int64_t shard_;
};

StoredFile::StoredFile(std::string_view path,
                       std::unique_ptr<ReadableFile> file, bool verify)
    : path_(path), file_(std::move(file)), verify_(verify) {}

absl::StatusOr<std::shared_ptr<const StoredFile>> StoredFile::Open(
    std::string_view path) {
  HR_ASSIGN_OR_RETURN(auto handle, OpenForReading(path));
  const std::shared_ptr<StoredFile> file(
      new StoredFile(path, std::move(handle), /*verify=*/true));
  const absl::Status status = file->ReadManifest();
  if (!status.ok()) return Annotate(status, absl::StrCat(path, ": "));
  return file;
}

absl::Status StoredFile::ReadManifest() {
  const uint64_t size = std::max<int64_t>(file_->size(), 0);
  HR_ASSIGN_OR_RETURN(const Header header, ReadStruct<Header>(*file_, 0));
  if (header.magic != kMagic) {
    return FailedPrecondition("it is not a dataset that headrace stored");
  }
  if (header.version != kFormatVersion) {
    return Unimplemented("it has format ", header.version,
                         ", but this release reads only format ",
                         kFormatVersion);
  }
  if (size < sizeof(Header) + sizeof(Trailer)) return DataLoss("it is cut off");
  const uint64_t end = size - sizeof(Trailer);
  HR_ASSIGN_OR_RETURN(const Trailer trailer, ReadStruct<Trailer>(*file_, end));
  if (trailer.magic != kMagic ||
      trailer.manifest_size > std::min(end - sizeof(Header), kMaxInt)) {
    return DataLoss("it is cut off, or its end is damaged");
  }
  const uint64_t start = end - trailer.manifest_size;
  HR_ASSIGN_OR_RETURN(const String bytes,
                      ReadExactly(*file_, start, trailer.manifest_size));
  checksum_ = trailer.manifest_checksum;
  if ((verify_ && Checksum(bytes) != checksum_) ||
      !manifest_.ParseFromString(bytes.view())) {
    return DataLoss("the manifest at byte ", start, " is damaged");
  }
  HR_RETURN_IF_ERROR(ReadSpec());
  HR_RETURN_IF_ERROR(IndexBlocks(start));
  FindPhases();
  return absl::OkStatus();
}

absl::Status StoredFile::ReadSpec() {
  for (const proto::Manifest::Component& component : manifest_.components()) {
    const std::optional<DataType> dtype = DataTypeFromNumber(component.dtype());
    if (!dtype || !IsIn(*dtype, kAllTypes) ||
        component.dims_size() > kMaxRank ||
        std::ranges::any_of(component.dims(),
                            [](int64_t size) { return size < kUnknownDim; })) {
      return DataLoss("the spec of component ", spec_.size(), " is not valid");
    }
    spec_.push_back({*dtype, component.unknown_rank()
                                 ? TensorShape::Unknown()
                                 : TensorShape(component.dims())});
  }
  return absl::OkStatus();
}

// The blocks together may be no larger than the file, which bounds every sum.
absl::Status StoredFile::IndexBlocks(uint64_t end) {
  if (manifest_.shards_size() > kMaxShards) {
    return DataLoss("it has more than ", kMaxShards, " shards");
  }
  uint64_t unclaimed = end;
  for (const proto::Manifest::Shard& shard : manifest_.shards()) {
    if (shard.blocks().empty()) return DataLoss("a shard is empty");
    std::vector<int64_t>& ends = ends_.emplace_back();
    int64_t rows = 0;
    for (const proto::Manifest::Block& block : shard.blocks()) {
      const uint64_t inflated = block.inflated_size();
      if (block.size() > unclaimed || block.offset() > end - block.size() ||
          (inflated > 0 && (inflated > kMaxInt || inflated < block.size() ||
                            inflated / kMaxRatio > block.size())) ||
          block.results() == 0 ||
          block.results() > std::max(inflated, block.size())) {
        return DataLoss("the block at byte ", block.offset(), " is not valid");
      }
      unclaimed -= block.size();
      rows += static_cast<int64_t>(block.results());
      ends.push_back(rows);
    }
    size_ += rows;
  }
  return absl::OkStatus();
}

void StoredFile::FindPhases() {
  std::vector<int64_t> sizes;
  sizes.reserve(ends_.size());
  for (const std::vector<int64_t>& ends : ends_) sizes.push_back(ends.back());
  std::ranges::sort(sizes);
  Phase next = {0, 0};
  int64_t active = std::ssize(sizes);
  for (const int64_t size : sizes) {
    if (size > next.first_round) {
      phases_.push_back(next);
      next = {next.first_index + (size - next.first_round) * active, size};
    }
    --active;
  }
}

absl::StatusOr<String> StoredFile::ReadBlock(
    ReadableFile& file, const proto::Manifest::Block& block) const {
  HR_ASSIGN_OR_RETURN(String bytes,
                      ReadExactly(file, block.offset(), block.size()));
  if (verify_ && Checksum(bytes) != block.checksum()) {
    return DataLoss("wrong checksum for the block at byte ", block.offset());
  }
  if (block.inflated_size() == 0) return bytes;
  return Inflate(bytes, block.inflated_size());
}

std::unique_ptr<ElementReader> StoredFile::NewReader(
    ElementSpec spec, const IteratorContext& context, int64_t shard) const {
  return std::make_unique<Reader>(shared_from_this(), std::move(spec), shard,
                                  context);
}

RandomAccessPtr StoredFile::NewRandomAccess(ElementSpec spec,
                                            int64_t shard) const {
  return std::make_unique<Access>(shared_from_this(), std::move(spec), shard);
}

absl::Status CheckStoredBytes(std::string_view bytes, bool verify_checksums) {
  const std::shared_ptr<StoredFile> file(new StoredFile(
      "bytes", std::make_unique<MemoryFile>(bytes), verify_checksums));
  HR_RETURN_IF_ERROR(file->ReadManifest());
  StoredFile::Reader reader(file, file->spec(), kAllShards);
  Element element;
  absl::Status stored_error;
  for (int64_t index = 0; index < file->size(); ++index) {
    HR_RETURN_IF_ERROR(reader.Decode(index, element, stored_error));
  }
  return absl::OkStatus();
}

}  // namespace headrace::stored
