// Rows of token ids, cut from files that hold one long sequence each.

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/mapped_file.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/random_access.h"
#include "headrace/framework/source_log.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/framework/warnings.h"
#include "headrace/kernels/data/readers/token_format.h"

namespace headrace {
namespace {

// A run that is larger would leave the cache before it is used.
constexpr int64_t kMaxRunIds = 256 << 10;
constexpr int kRemoteFilesAtOnce = 16;

// Converts the ids at the start of `bytes`.
absl::Status Widen(DataType dtype, const char* bytes, absl::Span<int32_t> ids) {
  return Dispatch<kIntegerTypes>(dtype, [&]<typename T>() {
    const auto stored = [bytes](size_t i) {
      T id;
      std::memcpy(&id, bytes + i * sizeof(T), sizeof(T));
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
  // The rows were counted in one version, and a map must not outlast the file's
  // length.
  absl::Status CheckUnchanged() const {
    HR_ASSIGN_OR_RETURN(const FileInfo now, StatFile(path));
    if (now.size == info.size && now.modified_nanos == info.modified_nanos &&
        now.version == info.version) {
      return absl::OkStatus();
    }
    return absl::AbortedError(
        "the file has changed since its rows were counted");
  }

  std::unique_ptr<const MappedFile> Map() const {
    return MappedFile::Open(path, info.size);
  }

  String path;
  FileInfo info;
  TokenLayout layout;
  // Its rows, counted within the dataset.
  int64_t begin = 0;
  int64_t end = 0;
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

    // Next reads the rows of which one fails, and those that come by a stream.
    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      if (position() >= size()) return false;
      FindFile();
      const int64_t length = dataset().length_;
      const int64_t count =
          std::min({limit, file_->end - position(), kMaxRunIds / length + 1});
      bool is_plain = map_ != nullptr;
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
      map_ = file_->Map();
      stream_.reset();
    }

    absl::Status Read(int64_t count, TensorShape shape, Tensor& rows) {
      const uint64_t offset = dataset().OffsetOf(*file_, position());
      const char* bytes;
      if (map_ != nullptr) {
        HR_RETURN_IF_ERROR(file_->CheckUnchanged());
        bytes = map_->bytes().data() + offset;
      } else {
        const absl::Status status =
            Stream(offset, dataset().BytesOf(*file_, count));
        if (!status.ok()) {
          stream_.reset();  // The next row tries again.
          return status;
        }
        bytes = stream_->available().data();
      }
      return dataset().Convert(*file_, bytes, std::move(shape), rows);
    }

    absl::Status Stream(uint64_t offset, size_t size) {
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
      return whole ? absl::OkStatus() : DataLoss("the file is cut short");
    }

    void State(Archive& archive) override {
      archive.InFile(open_.source);
      IndexedIterator::State(archive);
    }

    const TokenFile* file_ = nullptr;
    Origin origin_;
    SourceLog::OpenFile open_;
    std::unique_ptr<const MappedFile> map_;
    std::optional<BlockReader> stream_;  // For a file that has no map.
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  class Access final : public StatelessAccess {
   public:
    explicit Access(const TokenDataset& dataset) : dataset_(dataset) {
      for (const TokenFile& file : dataset.files_) maps_.push_back(file.Map());
    }

    int64_t size() const override { return dataset_.size_; }

    absl::Status Read(int64_t index, Element& element) const override {
      const TokenFile& file = dataset_.FileOf(index);
      element.origin = {file.path, index - file.begin};
      element.components.resize(1);
      return element.origin.Blame(ReadRow(file, index, element.components[0]));
    }

   private:
    absl::Status ReadRow(const TokenFile& file, int64_t index,
                         Tensor& row) const {
      const uint64_t offset = dataset_.OffsetOf(file, index);
      HR_RETURN_IF_ERROR(file.CheckUnchanged());
      if (const auto& map = maps_[&file - dataset_.files_.data()]) {
        return dataset_.Convert(file, map->bytes().data() + offset,
                                {dataset_.length_}, row);
      }
      std::vector<char> bytes(dataset_.BytesOf(file, 1));
      HR_ASSIGN_OR_RETURN(const auto opened, OpenForReading(file.path));
      HR_ASSIGN_OR_RETURN(const size_t count,
                          opened->Read(offset, absl::MakeSpan(bytes)));
      if (count < bytes.size()) return DataLoss("the file is cut short");
      return dataset_.Convert(file, bytes.data(), {dataset_.length_}, row);
    }

    const TokenDataset& dataset_;
    std::vector<std::unique_ptr<const MappedFile>> maps_;  // Some may be null.
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    for (const TokenFile& file : files_) {
      SourceLog::NoteFile(options.context.sources, file.path);
    }
    return std::make_unique<Access>(*this);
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
