#include "headrace/kernels/data/readers/record_access.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "headrace/framework/io/file_system.h"
#include "headrace/framework/limits.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/kernels/data/readers/record_index.h"

namespace headrace {
namespace {

// Reads whole ranges of a file, which it opens when first asked.
class RangeReader {
 public:
  explicit RangeReader(std::string_view path) : path_(path) {}

  Origin OriginOf(int64_t record) const { return {path_, record}; }

  absl::StatusOr<String> Read(uint64_t offset, size_t size) {
    if (file_ == nullptr) {
      HR_ASSIGN_OR_RETURN(file_, OpenForReading(path_));
    }
    String bytes;
    char* const data = bytes.Allocate(size);
    if (data == nullptr) {
      return ResourceExhausted("no memory for a record of ", size, " bytes");
    }
    HR_ASSIGN_OR_RETURN(const size_t read, file_->Read(offset, {data, size}));
    if (read < size) return DataLoss("truncated record at byte ", offset);
    return bytes;
  }

 private:
  String path_;
  std::unique_ptr<ReadableFile> file_;
};

// The sequential reader has the words for each kind of damage.
absl::Status DamageAt(std::string_view path, uint64_t offset) {
  HR_ASSIGN_OR_RETURN(auto stream, InputStream::Open(path, Compression::kNone));
  BlockReader reader(std::move(stream), /*block_size=*/0);
  HR_RETURN_IF_ERROR(reader.Skip(offset));
  String record;
  HR_RETURN_IF_ERROR(ReadRecord(reader, record).status());
  return DataLoss("the file has changed at byte ", offset,
                  " since it was indexed");
}

absl::Status ReadIndexed(const RecordIndex& index, int64_t number,
                         RangeReader& file, Element& element) {
  element.origin = file.OriginOf(number);
  const uint64_t start = index.offsets[number];
  if (number + 1 < std::ssize(index.offsets)) {
    const uint64_t framed = index.offsets[number + 1] - start;
    if (!Exceeds(Limit::kRecordBytes, framed - kRecordFramingBytes)) {
      HR_ASSIGN_OR_RETURN(const String bytes, file.Read(start, framed));
      if (const auto record = UnframeRecord(bytes)) {
        element.SetScalar(bytes.Share(*record));
        return absl::OkStatus();
      }
    }
  }
  return DamageAt(element.origin.file, start);
}

absl::Status ReadIndexedLine(const RecordIndex& index, int64_t number,
                             RangeReader& file, Element& element) {
  const int64_t blank = std::ranges::upper_bound(
                            index.blank_lines, static_cast<uint64_t>(number)) -
                        index.blank_lines.begin();
  element.origin = file.OriginOf(number + blank);
  const uint64_t start = index.offsets[number];
  HR_ASSIGN_OR_RETURN(String line,
                      file.Read(start, index.offsets[number + 1] - start));
  element.SetScalar(std::move(line));
  return absl::OkStatus();
}

absl::StatusOr<RandomAccessPtr> IndexedAccess(
    std::string_view path, const RandomAccessOptions& options,
    Framing framing) {
  HR_ASSIGN_OR_RETURN(std::shared_ptr<const RecordIndex> index,
                      IndexOfRecords(path, options.index_directory,
                                     *options.context.cancellation, framing));
  const bool of_lines = framing == Framing::kLines;
  const auto read = of_lines ? ReadIndexedLine : ReadIndexed;
  const int64_t whole = std::ssize(index->offsets) - 1;
  const bool damaged = !of_lines && index->offsets.back() < index->file_size;
  return MakeAccess(
      whole + damaged,
      [read, index = std::move(index),
       path = std::string(path)](const IteratorContext&) -> ReadFunction {
        return [read, &index, file = RangeReader(path)](
                   int64_t number, Element& element) mutable {
          const absl::Status status = read(*index, number, file, element);
          return status.ok() ? status : element.origin.Blame(status);
        };
      });
}

}  // namespace

absl::StatusOr<RandomAccessPtr> TFRecordAccess(
    std::string_view path, const RandomAccessOptions& options) {
  return IndexedAccess(path, options, Framing::kTFRecord);
}

absl::StatusOr<RandomAccessPtr> LineAccess(std::string_view path,
                                           const RandomAccessOptions& options) {
  return IndexedAccess(path, options, Framing::kLines);
}

RandomAccessPtr FixedLengthAccess(std::string_view path, int64_t first,
                                  int64_t record_bytes, int64_t count) {
  return MakeAccess(
      count,
      [=, path = std::string(path)](const IteratorContext&) -> ReadFunction {
        return [=, file = RangeReader(path)](int64_t number,
                                             Element& element) mutable {
          element.origin = file.OriginOf(number);
          absl::StatusOr<String> record =
              file.Read(first + number * record_bytes, record_bytes);
          if (!record.ok()) return element.origin.Blame(record.status());
          element.SetScalar(*std::move(record));
          return absl::OkStatus();
        };
      });
}

}  // namespace headrace
