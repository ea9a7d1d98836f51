// The ops behind ParquetDataset, ArrowDataset and Dataset.from_arrow. pyarrow
// decodes a chunk (a row group or a record batch) at a time and hands it over
// through the Arrow C data interface, so Python runs once for each chunk.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/random_access.h"
#include "headrace/framework/resource_limits.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/row_source.h"
#include "headrace/kernels/data/sources/arrow_rows.h"
#include "headrace/python/bindings/callbacks/callback.h"

namespace headrace::python {
namespace {

using RowsPtr = std::shared_ptr<const ArrowRows>;

template <typename T>
const T& Unwrap(nb::handle capsule, const char* name) {
  const void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return *static_cast<const T*>(pointer);
}

// `layout(path)` returns the number of rows in each chunk, and the bytes that
// all would take once decoded. `read(path, index)` returns a chunk's capsules.
// A table in memory has the one path "".
class ArrowDataset final : public DatasetBase {
  struct Chunk {
    String path;
    int64_t index;         // Within the file,
    int64_t first_record;  // as is this.
    int64_t begin;         // Within the dataset,
    int64_t end;           // as is this.
  };

  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(read_, Callback::FromTensor(arguments("read")[0]));
    if (!node().op().Is(kReader)) return AddChunks(String());
    for (const String& path : arguments("filenames")[0].flat<String>()) {
      HR_RETURN_IF_ERROR(AddChunks(path));
    }
    return absl::OkStatus();
  }

  absl::Status AddChunks(const String& path) {
    HR_ASSIGN_OR_RETURN(const Callback* layout,
                        Callback::FromTensor(arguments("layout")[0]));
    Tensor sizes;
    HR_RETURN_IF_ERROR(RunInPython([&]() -> absl::Status {
      const Tensor name = Tensor::Scalar(path);
      const nb::object results = layout->Invoke({&name});
      HR_RETURN_IF_ERROR(CheckResultCount(results, 2));
      HR_ASSIGN_OR_RETURN(sizes, TakeResult(results, 0, DataType::kInt64));
      decoded_bytes_ += nb::cast<double>(results[1]);
      return absl::OkStatus();
    }));
    const int64_t start = size_;
    int64_t index = 0;
    for (const int64_t rows : sizes.flat<int64_t>()) {
      const int64_t begin = size_;
      if (rows < 0 || __builtin_add_overflow(begin, rows, &size_)) {
        return DataLoss(path.view(), " claims to have ", rows, " rows");
      }
      if (rows > 0)
        chunks_.push_back({path, index, begin - start, begin, size_});
      ++index;
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return size_; }

  const Chunk& ChunkOf(int64_t row) const {
    return *std::ranges::upper_bound(chunks_, row, {}, &Chunk::end);
  }

  absl::StatusOr<RowsPtr> Load(const Chunk& chunk, SourceLog* log) const {
    if (!chunk.path.empty()) SourceLog::NoteFile(log, chunk.path);
    RowsPtr rows;
    HR_RETURN_IF_ERROR(RunInPython([&]() -> absl::Status {
      const Tensor path = Tensor::Scalar(chunk.path);
      const Tensor index = Tensor::Scalar(chunk.index);
      const nb::object capsules = read_->Invoke({&path, &index});
      // The array stays in its capsule, since releasing it may need the GIL.
      HR_ASSIGN_OR_RETURN(
          rows, ArrowRows::Import(
                    Unwrap<ArrowSchema>(capsules[0], "arrow_schema"),
                    Unwrap<ArrowArray>(capsules[1], "arrow_array"),
                    std::make_shared<PythonRef>(capsules), *element_spec()));
      return absl::OkStatus();
    }));
    if (rows->size() != chunk.end - chunk.begin) {
      return DataLoss("chunk ", chunk.index, " has ", rows->size(),
                      " rows, not ", chunk.end - chunk.begin);
    }
    return rows;
  }

  // Each row of a chunk that could not be loaded is that error.
  static absl::Status ReadRow(const Chunk& chunk,
                              const absl::StatusOr<RowsPtr>& rows, int64_t row,
                              Element& element) {
    row -= chunk.begin;
    element.origin.Clear();
    if (!chunk.path.empty()) {
      element.origin = {chunk.path, chunk.first_record + row};
    }
    const absl::Status status =
        rows.ok() ? (*rows)->Read(row, element) : rows.status();
    if (ABSL_PREDICT_TRUE(status.ok())) return status;
    return chunk.path.empty()
               ? Annotate(status, absl::StrCat("row ", chunk.begin + row, ": "))
               : element.origin.Blame(status);
  }

  class Iterator final : public IndexedIterator<ArrowDataset>,
                         public RowSource {
    int64_t size() const override { return dataset().size_; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      if (chunk_ == nullptr || position() >= chunk_->end ||
          absl::IsCancelled(rows_.status())) {
        rows_ = RowsPtr();
        chunk_ = &dataset().ChunkOf(position());
        if (!chunk_->path.empty()) {
          open_ = SourceLog::NoteOpen(context().sources, chunk_->path);
        }
        rows_ = dataset().Load(*chunk_, /*log=*/nullptr);
      }
      HR_RETURN_IF_ERROR(
          Describe(ReadRow(*chunk_, rows_, position(), element)));
      return true;
    }

    int64_t PeekRows(absl::Span<Tensor> stacks, int64_t first,
                     int64_t limit) const override {
      // The rows of a file would lose their origins.
      if (!rows_.ok() || !chunk_->path.empty()) return 0;
      const int64_t count = std::min(limit, chunk_->end - position());
      return count > 0 && (*rows_)->ReadInto(position() - chunk_->begin, count,
                                             stacks, first)
                 ? count
                 : 0;
    }

    const Chunk* chunk_ = nullptr;
    absl::StatusOr<RowsPtr> rows_;
    SourceLog::OpenFile open_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  // Keeps every chunk that it has loaded: decoding one for each row would take
  // thousands of times as long as reading in order.
  class Access final : public StatelessAccess {
   public:
    explicit Access(const ArrowDataset& dataset)
        : dataset_(dataset), loaded_(dataset.chunks_.size()) {}

    int64_t size() const override { return dataset_.size_; }

    absl::Status Read(int64_t index, Element& element) const override {
      const Chunk& chunk = dataset_.ChunkOf(index);
      return ReadRow(chunk, RowsOf(chunk), index, element);
    }

   private:
    // No lock may be held while waiting for the GIL, so two threads may load
    // one chunk.
    absl::StatusOr<RowsPtr> RowsOf(const Chunk& chunk) const {
      const size_t slot = &chunk - dataset_.chunks_.data();
      {
        const MutexLock lock(mutex_);
        if (loaded_[slot] != nullptr) return loaded_[slot];
      }
      HR_ASSIGN_OR_RETURN(RowsPtr rows, dataset_.Load(chunk, nullptr));
      const MutexLock lock(mutex_);
      if (loaded_[slot] == nullptr) loaded_[slot] = rows;
      return rows;
    }

    const ArrowDataset& dataset_;
    mutable Mutex mutex_;
    mutable std::vector<RowsPtr> loaded_ ABSL_GUARDED_BY(mutex_);
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (decoded_bytes_ > 0.5 * static_cast<double>(OwnMemory())) {
      return ResourceExhausted(
          "random access keeps the decoded columns in memory, and their ",
          decoded_bytes_,
          " bytes are more than half of what is free. Select fewer columns, "
          "convert the files to uncompressed Arrow, or use shuffle()");
    }
    for (const Chunk& chunk : chunks_) {
      if (!chunk.path.empty() && chunk.first_record == 0) {
        SourceLog::NoteFile(options.context.sources, chunk.path);
      }
    }
    return std::make_unique<Access>(*this);
  }

  const Callback* read_ = nullptr;
  std::vector<Chunk> chunks_;
  int64_t size_ = 0;
  double decoded_bytes_ = 0;
};

HR_REGISTER_OP(
    "_ArrowFileDataset(filenames: string, layout: resource, read: resource) -> "
    "(handle: variant)")
    .Traits(kReader | kExternal | kBlocking)
    .With(DatasetOp<ArrowDataset>(DeclaredElement));

HR_REGISTER_OP(
    "_ArrowTableDataset(layout: resource, read: resource) -> (handle: variant)")
    .Traits(kBlocking)
    .With(DatasetOp<ArrowDataset>(DeclaredElement));

}  // namespace
}  // namespace headrace::python
