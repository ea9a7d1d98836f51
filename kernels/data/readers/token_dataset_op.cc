// Rows of token ids, cut from files that hold one long sequence each.
//
// The ids are read, not mapped. They are copied to be widened in any case, and
// a mapped file that is overwritten would end the process with SIGBUS.

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/source_log.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/readers/token_format.h"

namespace headrace {
namespace {

// A run that is larger would leave the cache before it is used.
constexpr int64_t kMaxRunIds = 64 << 10;
constexpr int kRemoteFilesAtOnce = 16;

// Converts the ids at the start of `bytes`.
absl::Status Widen(DataType dtype, const char* bytes, absl::Span<int32_t> ids) {
  return Dispatch<kIntegerTypes>(dtype, [&]<typename T>() {
    const auto stored = [bytes](size_t i) {
      T id;
      // Unlike a fortified std::memcpy, this lets the loop be vectorized.
      __builtin_memcpy(&id, bytes + i * sizeof(T), sizeof(T));
      return id;
    };
    int misfits = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      const T id = stored(i);
      ids[i] = static_cast<int32_t>(id);
      misfits |= !std::in_range<int32_t>(id);
    }
    for (size_t i = 0; misfits != 0 && i < ids.size(); ++i) {
      if (std::in_range<int32_t>(stored(i))) continue;
      return InvalidArgument("the id ", +stored(i), " of ", dtype,
                             " does not fit int32");
    }
    return absl::OkStatus();
  });
}

struct TokenFile {
  // The rows were counted in one version.
  absl::Status CheckUnchanged() const {
    HR_ASSIGN_OR_RETURN(const FileInfo now, StatFile(path));
    if (now.size == info.size && now.modified_nanos == info.modified_nanos &&
        now.version == info.version) {
      return absl::OkStatus();
    }
    return absl::AbortedError(
        "the file has changed since its rows were counted");
  }

  String path;
  FileInfo info;
  TokenLayout layout;
  // Its rows, counted within the dataset.
  int64_t begin = 0;
  int64_t end = 0;
};

// Reads ranges of files, and keeps the last one open.
class RangeReader {
 public:
  // The bytes last until the next call.
  absl::StatusOr<const char*> Read(const TokenFile& file, uint64_t offset,
                                   size_t size) {
    const bool opens = file_ != &file;
    if (opens) {
      HR_ASSIGN_OR_RETURN(opened_, OpenForReading(file.path));
    }
    file_ = nullptr;  // After an error, the next call opens it again.
    if (bytes_.size() < size) bytes_.resize(size);
    HR_ASSIGN_OR_RETURN(const size_t count,
                        opened_->Read(offset, {bytes_.data(), size}));
    // An open file in a store keeps to its version by itself.
    if (opens || !opened_->is_remote())
      HR_RETURN_IF_ERROR(file.CheckUnchanged());
    if (count < size) return DataLoss("the file is cut short");
    file_ = &file;
    return bytes_.data();
  }

 private:
  const TokenFile* file_ = nullptr;
  std::unique_ptr<ReadableFile> opened_;
  std::vector<char> bytes_;
};

class TokenDataset final : public DatasetBase {
  absl::Status Initialize() override {
    length_ = attr("length").i();
    stride_ = length_ - attr("overlap").i();
    const absl::Span<const String> paths =
        arguments("filenames")[0].flat<String>();
    files_.resize(paths.size());
    std::vector<absl::Status> statuses(paths.size());
    const bool is_local = paths.empty() || IsLocal(paths[0]);
    ThreadPool::Shared().ParallelFor(
        std::ssize(paths), is_local ? 0 : kRemoteFilesAtOnce, [&](int64_t i) {
          files_[i].path = paths[i];
          statuses[i] = Origin{paths[i]}.Blame(Examine(files_[i]));
        });
    for (size_t i = 0; i < files_.size(); ++i) {
      HR_RETURN_IF_ERROR(statuses[i]);
      TokenFile& file = files_[i];
      const int64_t ids = file.layout.count;
      file.begin = size_;
      if (ids >= length_) size_ += (ids - length_) / stride_ + 1;
      file.end = size_;
      if (ids == 0 || ids >= length_) continue;
      WarnOnce(absl::StrCat(file.path.view(), " has ", ids,
                            " ids, too few for a row of ", length_));
    }
    return absl::OkStatus();
  }

  absl::Status Examine(TokenFile& file) const {
    std::optional<DataType> given;
    if (const AttrValue* dtype = node().attrs().Find("dtype")) {
      given = dtype->type();
    }
    HR_ASSIGN_OR_RETURN(file.info, StatFile(file.path));
    HR_ASSIGN_OR_RETURN(file.layout,
                        ReadTokenLayout(file.path, file.info.size, given));
    const int64_t width = file.layout.width.value_or(length_);
    if (!file.layout.width || (width == length_ && width == stride_)) {
      return absl::OkStatus();
    }
    return InvalidArgument("the array has rows of ", width,
                           " ids. Give that length and no overlap, or save it "
                           "with one dimension");
  }

  int64_t ComputeCardinality() const override { return size_; }

  const TokenFile& FileOf(int64_t row) const {
    return *std::ranges::upper_bound(files_, row, {}, &TokenFile::end);
  }

  // Where in its file a row starts, and how many bytes `count` rows take.
  uint64_t OffsetOf(const TokenFile& file, int64_t row) const {
    return file.layout.first_byte +
           (row - file.begin) * stride_ * DataTypeSize(file.layout.dtype);
  }
  size_t BytesOf(const TokenFile& file, int64_t count) const {
    return ((count - 1) * stride_ + length_) * DataTypeSize(file.layout.dtype);
  }

  // `shape` is that of one row, or of as many as `bytes` start with.
  absl::Status Convert(const TokenFile& file, const char* bytes,
                       TensorShape shape, Tensor& rows) const {
    HR_RETURN_IF_ERROR(rows.Reallocate(DataType::kInt32, std::move(shape)));
    const DataType dtype = file.layout.dtype;
    for (int64_t i = 0; i * length_ < rows.size(); ++i) {
      HR_RETURN_IF_ERROR(
          Widen(dtype, bytes + i * stride_ * DataTypeSize(dtype),
                rows.mutable_flat<int32_t>().subspan(i * length_, length_)));
    }
    return absl::OkStatus();
  }

  class Iterator final : public IndexedIterator<TokenDataset> {
    int64_t size() const override { return dataset().size_; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      element.components.resize(1);
      absl::Status status = Outages::Recurring(context(), position());
      FindFile();
      if (status.ok()) {
        status = Read(1, {dataset().length_}, element.components[0]);
      }
      element.origin = origin_;
      element.origin.record = position() - file_->begin;
      if (ABSL_PREDICT_TRUE(status.ok())) return true;
      return element.origin.Blame(
          Describe(Outages::Tag(context(), position(), status)));
    }

    // Next reads the rows of which one fails, and those of a remote file.
    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      if (position() >= size()) return false;
      FindFile();
      const int64_t length = dataset().length_;
      const int64_t count =
          std::min({limit, file_->end - position(), kMaxRunIds / length + 1});
      bool is_plain = is_local_;
      for (int64_t i = 0; is_plain && i < count; ++i) {
        is_plain = Outages::Recurring(context(), position() + i).ok();
      }
      Tensor rows;
      if (!is_plain || !Read(count, {count, length}, rows).ok()) {
        return IteratorBase::NextRun(count, run);
      }
      BatchOrigin origins;
      origins.Start({}, count);
      for (int64_t i = 0; i < count; ++i) {
        origin_.record = position() + i - file_->begin;
        origins.Add(origin_);
      }
      run.Add(RowBlock{.size = count,
                       .columns = {{std::move(rows)}},
                       .origins = origins.FinishRows()});
      return true;
    }

    void FindFile() {
      if (file_ != nullptr && position() < file_->end) return;
      file_ = &dataset().FileOf(position());
      origin_ = {String(file_->path.view())};
      open_ = SourceLog::NoteOpen(context().sources, file_->path);
      is_local_ = IsLocal(file_->path);
      stream_.reset();
    }

    absl::Status Read(int64_t count, TensorShape shape, Tensor& rows) {
      const uint64_t offset = dataset().OffsetOf(*file_, position());
      const size_t size = dataset().BytesOf(*file_, count);
      const absl::StatusOr<const char*> bytes =
          is_local_ ? ranges_.Read(*file_, offset, size) : Stream(offset, size);
      if (!bytes.ok()) {
        stream_.reset();  // The next row tries again.
        return bytes.status();
      }
      return dataset().Convert(*file_, *bytes, std::move(shape), rows);
    }

    absl::StatusOr<const char*> Stream(uint64_t offset, size_t size) {
      if (!stream_) {
        HR_ASSIGN_OR_RETURN(
            auto stream,
            InputStream::Open(file_->path, Compression::kNone, InputContext()));
        const WaitingFor waiting(context().cancellation);
        HR_RETURN_IF_ERROR(file_->CheckUnchanged());
        stream_.emplace(std::move(stream), /*block_size=*/0);
      }
      HR_RETURN_IF_ERROR(stream_->Skip(offset - stream_->offset()));
      HR_ASSIGN_OR_RETURN(const bool whole, stream_->Ensure(size));
      if (!whole) return DataLoss("the file is cut short");
      return stream_->available().data();
    }

    void State(Archive& archive) override {
      archive.InFile(open_.source);
      IndexedIterator::State(archive);
    }

    const TokenFile* file_ = nullptr;
    Origin origin_;
    SourceLog::OpenFile open_;
    bool is_local_ = true;
    RangeReader ranges_;
    std::optional<BlockReader> stream_;  // It reads ahead in a remote file.
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::Status ReadRow(int64_t index, RangeReader& ranges,
                       Element& element) const {
    const TokenFile& file = FileOf(index);
    element.origin = {file.path, index - file.begin};
    element.components.resize(1);
    HR_ASSIGN_OR_RETURN(
        const char* bytes,
        ranges.Read(file, OffsetOf(file, index), BytesOf(file, 1)));
    return Convert(file, bytes, {length_}, element.components[0]);
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    for (const TokenFile& file : files_) {
      SourceLog::NoteFile(options.context.sources, file.path);
    }
    return MakeAccess(size_, [this](const IteratorContext&) -> ReadFunction {
      return [this, ranges = RangeReader()](int64_t index,
                                            Element& element) mutable {
        const absl::Status status = ReadRow(index, ranges, element);
        return status.ok() ? status : element.origin.Blame(status);
      };
    });
  }

  int64_t length_ = 1;
  int64_t stride_ = 1;
  std::vector<TokenFile> files_;
  int64_t size_ = 0;
};

absl::StatusOr<ElementSpec> RowOfIds(InferenceContext& c) {
  const int64_t length = c.attr("length").i();
  const int64_t overlap = c.attr("overlap").i();
  if (length < 1)
    return InvalidArgument("length must be positive, not ", length);
  if (overlap < 0 || overlap >= length) {
    return InvalidArgument("overlap must be from 0 to ", length - 1, ", not ",
                           overlap);
  }
  return ElementSpec{{DataType::kInt32, {length}}};
}

HR_REGISTER_OP("_TokenDataset(filenames: string) -> (handle: variant)")
    .Attr("length: int")
    .Attr("overlap: int = 0")
    .Attr("dtype: integer?")
    .Traits(kReader | kExternal | kMakesRuns)
    .With(DatasetOp<TokenDataset>(RowOfIds));

}  // namespace
}  // namespace headrace
