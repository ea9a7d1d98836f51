// What the datasets that read records from a list of files have in common.

#ifndef HEADRACE_KERNELS_DATA_READERS_FILE_DATASET_H_
#define HEADRACE_KERNELS_DATA_READERS_FILE_DATASET_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/io/block_reader.h"
#include "headrace/framework/random_access.h"
#include "headrace/framework/source_log.h"

namespace headrace {

// Has the argument `filenames`, and perhaps `buffer_size` and
// `compression_type`.
class FileDataset : public DatasetBase {
 protected:
  absl::Status Initialize() override;
  // For a class that serves several versions of its op.
  bool HasArgument(std::string_view name) const;
  // For an op without `compression_type`. Its random access must refuse the
  // files that are compressed.
  void FindCompressionByContent() { compression_ = Compression::kByContent; }
  // For NewRandomAccess: the records of each file, as `open_file` gives them.
  absl::StatusOr<RandomAccessPtr> AccessFiles(
      const RandomAccessOptions& options,
      absl::FunctionRef<absl::StatusOr<RandomAccessPtr>(std::string_view)>
          open_file) const;

 private:
  friend class FileIterator;

  absl::Span<const String> filenames_;
  Compression compression_ = Compression::kNone;
  int64_t block_size_ = 0;
};

// Reads the files one after another. It gives elements and errors their
// origins, and its state is a file and an offset.
class FileIterator : public DatasetIterator<FileDataset> {
 protected:
  // Consumes what comes before a file's first record. It also runs when an
  // iterator is restored in the middle of the file.
  virtual absl::Status Begin(BlockReader& reader) { return absl::OkStatus(); }

  // Sets the element's components from the next record, or returns false at the
  // end of the file. After an error the rest of the file is given up, unless
  // the reader has consumed the bad record.
  virtual absl::StatusOr<bool> Read(BlockReader& reader, Element& element) = 0;
  // Whether a file is given up at its first error in any case.
  virtual bool StopsAtErrors() const { return false; }
  // Saves or restores what Read carries from one record to the next, such as a
  // running sum. When restoring, it runs after Begin.
  virtual void ReaderState(Archive& archive) {}

  // Within Read: the number of the record that is next in the file, and a way
  // to count one that makes no result.
  int64_t record() const { return origin_.record; }
  void PassRecord() { ++origin_.record; }

 private:
  absl::StatusOr<bool> Next(Element& element) final;
  void State(Archive& archive) final;
  void PositionState(Archive& archive);
  absl::Status Open();
  void NextFile();

  int64_t file_ = 0;
  std::optional<BlockReader> reader_;
  SourceLog::OpenFile open_;
  Origin origin_;
};

// The ElementFunction of a reader whose records are strings.
absl::StatusOr<ElementSpec> StringElement(InferenceContext& c);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_READERS_FILE_DATASET_H_
