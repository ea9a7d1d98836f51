// The ops behind ParquetDataset, ArrowDataset and Dataset.from_arrow. pyarrow
// decodes a piece of a file at a time and hands it over through the Arrow C
// data interface, so Python runs once for each piece.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/platform/resource_limits.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/framework/random_access.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/readers/arrow_rows.h"
#include "headrace/python/bindings/callbacks/callback.h"

namespace headrace::python {
namespace {

template <typename T>
const T& Unwrap(nb::handle capsule, const char* name) {
  const void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return *static_cast<const T*>(pointer);
}

template <typename... Arguments>
nb::object CallMethod(nb::handle object, const char* name,
                      Arguments... arguments) {
  return Call(nb::getattr(object, name), nb::make_tuple(arguments...));
}

// `layout(paths)` returns, for each file, its version and the number of rows in
// each chunk. `read(path, version)` returns a Reader of
// headrace/_sources/arrow_reader.py. A table in memory has the one path "".
class ArrowDataset final : public DatasetBase {
  // All rows here are counted within the dataset.
  struct File {
    String path;
    int64_t version;
    int64_t begin;
    int64_t end;
  };
  // Rows that are decoded from their first on, such as a row group.
  struct Chunk {
    size_t file;
    int64_t begin;
    int64_t end;
  };
  // Rows that are in memory, or each of which is the same error.
  struct Piece {
    int64_t begin = 0;
    int64_t end = 0;
    absl::StatusOr<std::shared_ptr<const ArrowRows>> rows =
        absl::UnknownError("not loaded");
  };

  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(read_, Callback::FromTensor(arguments("read")[0]));
    HR_ASSIGN_OR_RETURN(const Callback* layout,
                        Callback::FromTensor(arguments("layout")[0]));
    const Tensor paths = node().op().Is(kReader) ? arguments("filenames")[0]
                                                 : Tensor::Scalar(String());
    return RunInPython([&]() -> absl::Status {
      const nb::object layouts = layout->Invoke({&paths});
      HR_RETURN_IF_ERROR(CheckResultCount(layouts, paths.size()));
      for (const String& path : paths.flat<String>()) {
        HR_RETURN_IF_ERROR(AddFile(path, layouts[files_.size()]));
      }
      return absl::OkStatus();
    });
  }

  absl::Status AddFile(const String& path, const nb::object& layout) {
    HR_RETURN_IF_ERROR(CheckResultCount(layout, 2));
    HR_ASSIGN_OR_RETURN(const Tensor sizes,
                        TakeResult(layout, 1, DataType::kInt64));
    const int64_t start = size_;
    for (const int64_t rows : sizes.flat<int64_t>()) {
      const int64_t begin = size_;
      if (rows < 0 || __builtin_add_overflow(begin, rows, &size_)) {
        return DataLoss(path.view(), " claims to have ", rows, " rows");
      }
      if (rows > 0) chunks_.push_back({files_.size(), begin, size_});
    }
    files_.push_back({path, nb::cast<int64_t>(layout[0]), start, size_});
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return size_; }

  const Chunk& ChunkOf(int64_t row) const {
    return *std::ranges::upper_bound(chunks_, row, {}, &Chunk::end);
  }

  // Only within RunInPython.
  nb::object NewReader(const File& file) const {
    const Tensor path = Tensor::Scalar(file.path);
    const Tensor version = Tensor::Scalar(file.version);
    return read_->Invoke({&path, &version});
  }

  // The piece that starts at `row`, and ends no later than `end`. `reader` is
  // null, or was last used for earlier rows of the file.
  Piece Load(const File& file, int64_t row, int64_t end,
             PythonRef& reader) const {
    Piece piece = {row, std::min(end, ChunkOf(row).end)};
    const absl::Status status = RunInPython([&]() -> absl::Status {
      if (!reader.get().is_valid()) reader = PythonRef(NewReader(file));
      const nb::object result =
          CallMethod(reader.get(), "piece", row - file.begin, end - file.begin);
      const int64_t count = nb::cast<int64_t>(result[0]);
      if (count < 1 || count > piece.end - row) {
        return Internal("a piece has ", count, " rows");
      }
      piece.end = row + count;
      const nb::object outcome = result[1];
      if (PyExceptionInstance_Check(outcome.ptr())) {
        PyErr_SetObject(outcome.type().ptr(), outcome.ptr());
        throw nb::python_error();
      }
      // The array stays in its capsule, since releasing it may need the GIL.
      HR_ASSIGN_OR_RETURN(
          piece.rows,
          ArrowRows::Import(Unwrap<ArrowSchema>(outcome[0], "arrow_schema"),
                            Unwrap<ArrowArray>(outcome[1], "arrow_array"),
                            std::make_shared<PythonRef>(outcome),
                            *element_spec()));
      if ((*piece.rows)->size() == count) return absl::OkStatus();
      return DataLoss("found ", (*piece.rows)->size(), " rows, not ", count);
    });
    if (!status.ok()) piece.rows = status;
    return piece;
  }

  static absl::Status ReadRow(const File& file, const Piece& piece, int64_t row,
                              Element& element) {
    element.origin.Clear();
    if (!file.path.empty()) element.origin = {file.path, row - file.begin};
    const absl::Status status =
        piece.rows.ok() ? (*piece.rows)->Read(row - piece.begin, element)
                        : piece.rows.status();
    if (ABSL_PREDICT_TRUE(status.ok())) return status;
    return file.path.empty() ? Annotate(status, absl::StrCat("row ", row, ": "))
                             : element.origin.Blame(status);
  }

  class Iterator final : public IndexedIterator<ArrowDataset> {
    int64_t size() const override { return dataset().size_; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      HR_RETURN_IF_ERROR(Describe(Outages::Recurring(context(), position())));
      if (position() >= piece_.end || absl::IsCancelled(piece_.rows.status())) {
        Advance();
      }
      const absl::Status status = ReadRow(*file_, piece_, position(), element);
      if (status.ok()) return true;
      return Describe(Outages::Tag(context(), position(), status));
    }

    void Advance() {
      const WaitingFor waiting(context().cancellation);
      piece_ = {};  // So that two are never in memory.
      if (file_ == nullptr || position() >= file_->end) {
        file_ = &dataset().files_[dataset().ChunkOf(position()).file];
        reader_ = PythonRef();
        if (!file_->path.empty()) {
          open_ = SourceLog::NoteOpen(context().sources, file_->path);
        }
      }
      piece_ = dataset().Load(*file_, position(), file_->end, reader_);
      // The reader has the file open.
      if (piece_.end == file_->end) reader_ = PythonRef();
    }

    // Next loads each piece, and reads the rows that make no block.
    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      if (!piece_.rows.ok() || position() >= piece_.end) {
        return IteratorBase::NextRun(1, run);
      }
      const int64_t count = std::min(limit, piece_.end - position());
      std::optional<RowBlock> block =
          (*piece_.rows)->ReadBlock(position() - piece_.begin, count);
      if (!block) return IteratorBase::NextRun(count, run);
      BatchOrigin origins;
      origins.Start({}, count);
      Origin origin = {file_->path};
      for (int64_t row = position(); row < position() + count; ++row) {
        if (!Outages::Recurring(context(), row).ok()) {
          return IteratorBase::NextRun(count, run);
        }
        origin.record = row - file_->begin;
        origins.Add(origin);
      }
      block->origins = origins.FinishRows();
      run.Add(*std::move(block));
      return true;
    }

    void State(Archive& archive) override {
      archive.InFile(open_.source);
      IndexedIterator::State(archive);
    }

    const File* file_ = nullptr;
    PythonRef reader_;
    Piece piece_;
    SourceLog::OpenFile open_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  // Keeps the chunks that it has loaded: decoding one for each row would take
  // thousands of times as long as reading in order.
  class Access final : public StatelessAccess {
   public:
    // `by_row` marks the files of which nothing is kept.
    Access(const ArrowDataset& dataset, std::vector<bool> by_row)
        : dataset_(dataset),
          by_row_(std::move(by_row)),
          loaded_(dataset.chunks_.size()) {}

    int64_t size() const override { return dataset_.size_; }

    absl::Status Read(int64_t index, Element& element) const override {
      const Chunk& chunk = dataset_.ChunkOf(index);
      const File& file = dataset_.files_[chunk.file];
      if (by_row_[chunk.file]) {
        PythonRef reader;
        return ReadRow(file, dataset_.Load(file, index, index + 1, reader),
                       index, element);
      }
      const PiecesPtr pieces = PiecesOf(chunk);
      return ReadRow(file,
                     *std::ranges::upper_bound(*pieces, index, {}, &Piece::end),
                     index, element);
    }

   private:
    using PiecesPtr = std::shared_ptr<const std::vector<Piece>>;

    // No lock may be held while waiting for the GIL, so two threads may load
    // one chunk.
    PiecesPtr PiecesOf(const Chunk& chunk) const {
      const size_t slot = &chunk - dataset_.chunks_.data();
      {
        const MutexLock lock(mutex_);
        if (loaded_[slot] != nullptr) return loaded_[slot];
      }
      const auto pieces = std::make_shared<std::vector<Piece>>();
      PythonRef reader;
      for (int64_t row = chunk.begin; row < chunk.end;
           row = pieces->back().end) {
        pieces->push_back(
            dataset_.Load(dataset_.files_[chunk.file], row, chunk.end, reader));
        const absl::Status& status = pieces->back().rows.status();
        if (IsOutage(status) || absl::IsCancelled(status)) {
          pieces->back().end = chunk.end;
          return pieces;  // The next read tries again.
        }
      }
      const MutexLock lock(mutex_);
      if (loaded_[slot] == nullptr) loaded_[slot] = pieces;
      return pieces;
    }

    const ArrowDataset& dataset_;
    const std::vector<bool> by_row_;
    mutable Mutex mutex_;
    mutable std::vector<PiecesPtr> loaded_ ABSL_GUARDED_BY(mutex_);
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    const WaitingFor waiting(options.context.cancellation);
    std::vector<bool> by_row;
    double all_bytes = 0;
    double needed_bytes = 0;  // Of the files that cannot be read by row.
    for (const File& file : files_) {
      if (!file.path.empty() && file.end > file.begin) {
        SourceLog::NoteFile(options.context.sources, file.path);
      }
      HR_RETURN_IF_ERROR(RunInPython([&] {
        const nb::object cost = CallMethod(NewReader(file), "random_access");
        const double bytes = nb::cast<double>(cost[0]);
        by_row.push_back(nb::cast<bool>(cost[1]));
        all_bytes += bytes;
        if (!by_row.back()) needed_bytes += bytes;
        return absl::OkStatus();
      }));
    }
    const double limit = 0.5 * static_cast<double>(OwnMemory());
    if (needed_bytes > limit) {
      return ResourceExhausted(
          "random access keeps the decoded columns in memory, and their ",
          needed_bytes,
          " bytes are more than half of what is free. Select fewer columns, "
          "convert the files to uncompressed Arrow, or use shuffle()");
    }
    if (all_bytes <= limit) by_row.assign(files_.size(), false);
    return std::make_unique<Access>(*this, std::move(by_row));
  }

  const Callback* read_ = nullptr;
  std::vector<File> files_;
  std::vector<Chunk> chunks_;
  int64_t size_ = 0;
};

HR_REGISTER_OP(
    "_ArrowFileDataset(filenames: string, layout: resource, read: resource) -> "
    "(handle: variant)")
    .Traits(kReader | kExternal | kBlocking | kMakesRuns)
    .With(DatasetOp<ArrowDataset>(DeclaredElement));

HR_REGISTER_OP(
    "_ArrowTableDataset(layout: resource, read: resource) -> (handle: variant)")
    .Traits(kBlocking | kMakesRuns)
    .With(DatasetOp<ArrowDataset>(DeclaredElement));

}  // namespace
}  // namespace headrace::python
