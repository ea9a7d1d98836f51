#include <utility>

#include "headrace/kernels/data/readers/file_dataset.h"
#include "headrace/kernels/data/readers/record_access.h"
#include "headrace/kernels/data/readers/record_format.h"

namespace headrace {
namespace {

class TFRecordDataset final : public FileDataset {
  class Iterator final : public FileIterator {
    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      String record;
      HR_ASSIGN_OR_RETURN(const bool found, ReadRecord(reader, record));
      element.SetScalar(std::move(record));
      return found;
    }

    // As in TensorFlow, whose output with ignore_errors this keeps.
    bool StopsAtErrors() const override { return true; }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return AccessFiles(options, [&](std::string_view path) {
      return TFRecordAccess(path, options);
    });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(
    "TFRecordDataset(filenames: string, compression_type: string, buffer_size: "
    "int64) -> (handle: variant)")
    .Traits(kReader | kExternal)
    .With(DatasetOp<TFRecordDataset>(StringElement));

}  // namespace
}  // namespace headrace
