#include <cstdint>
#include <string_view>

#include "headrace/framework/io/file_system.h"
#include "headrace/framework/limits.h"
#include "headrace/kernels/data/readers/file_dataset.h"
#include "headrace/kernels/data/readers/record_access.h"

namespace headrace {
namespace {

class FixedLengthRecordDataset final : public FileDataset {
  absl::Status Initialize() override {
    HR_RETURN_IF_ERROR(FileDataset::Initialize());
    HR_ASSIGN_OR_RETURN(header_, Size("header_bytes", /*min=*/0));
    HR_ASSIGN_OR_RETURN(record_, Size("record_bytes", /*min=*/1));
    HR_ASSIGN_OR_RETURN(footer_, Size("footer_bytes", /*min=*/0));
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> Size(std::string_view name, int64_t min) const {
    HR_ASSIGN_OR_RETURN(const int64_t size, Scalar<int64_t>(name));
    if (size < min) {
      return InvalidArgument(name, " must be at least ", min, ", not ", size);
    }
    if (!Exceeds(Limit::kRecordBytes, size)) return size;
    return LimitError(Limit::kRecordBytes, absl::StrCat(name, " is ", size));
  }

  std::string Mismatch(int64_t file_size) const {
    return absl::StrCat(
        "the file has ", file_size, " bytes, which is not a header of ",
        header_, ", whole records of ", record_, " and a footer of ", footer_);
  }

  class Iterator final : public FileIterator {
    const FixedLengthRecordDataset& format() const {
      return static_cast<const FixedLengthRecordDataset&>(dataset());
    }

    // With the wrong sizes every record would be wrong, so they are checked
    // first where the file's size is known.
    absl::Status Begin(BlockReader& reader) override {
      const int64_t header = format().header_;
      const int64_t size = reader.remaining();
      const std::string_view head = reader.Peek(kSignatureBytes);
      // Records of one byte are a way to read any file as it is, and a header
      // may be that of a zip file which only stores its member.
      const bool as_it_is = header == 0
                                ? format().record_ == 1
                                : GuessCompression(head) == Compression::kNone;
      if (!as_it_is && IsCompressed(head)) {
        return InvalidArgument("not a file of records", CompressionHint(head));
      }
      const int64_t body = size - header - format().footer_;
      if (size >= 0 && (body < 0 || body % format().record_ != 0)) {
        return InvalidArgument(format().Mismatch(size), CompressionHint(head));
      }
      // Without a known end, a record is one that has a footer's worth after
      // it.
      end_ = size < 0 ? -1 : header + body;
      look_ahead_ = size < 0 ? format().footer_ : 0;
      if (header == 0) return absl::OkStatus();
      HR_RETURN_IF_ERROR(reader.Skip(header - 1));
      HR_ASSIGN_OR_RETURN(const bool whole, reader.Ensure(1));
      if (!whole) {
        return DataLoss("the file ends within its header of ", header,
                        " bytes");
      }
      reader.Consume(1);
      return absl::OkStatus();
    }

    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      const int64_t offset = static_cast<int64_t>(reader.offset());
      if (offset == end_) return false;
      const int64_t size = format().record_;
      HR_ASSIGN_OR_RETURN(const bool whole, reader.Ensure(size + look_ahead_));
      if (!whole) {
        const int64_t left = std::ssize(reader.available());
        if (end_ < 0 && left == look_ahead_) return false;
        return DataLoss(format().Mismatch(offset + left));
      }
      element.SetScalar(reader.Share(reader.available().substr(0, size)));
      reader.Consume(size);
      return true;
    }

    int64_t end_ = -1;
    int64_t look_ahead_ = 0;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return AccessFiles(
        options, [&](std::string_view path) -> absl::StatusOr<RandomAccessPtr> {
          HR_ASSIGN_OR_RETURN(const FileInfo info, StatFile(path));
          const int64_t body = info.size - header_ - footer_;
          if (body < 0 || body % record_ != 0) {
            return InvalidArgument(path, ": ", Mismatch(info.size));
          }
          return FixedLengthAccess(path, header_, record_, body / record_);
        });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t header_ = 0;
  int64_t record_ = 0;
  int64_t footer_ = 0;
};

void ReadsFixedLengthRecords(OpBuilder& op) {
  op.Traits(kReader | kExternal)
      .With(DatasetOp<FixedLengthRecordDataset>(StringElement));
}

HR_REGISTER_OP(
    "FixedLengthRecordDataset(filenames: string, header_bytes: int64, "
    "record_bytes: int64, footer_bytes: int64, buffer_size: int64) -> "
    "(handle: variant)")
    .With(ReadsFixedLengthRecords);

HR_REGISTER_OP(
    "FixedLengthRecordDatasetV2(filenames: string, header_bytes: int64, "
    "record_bytes: int64, footer_bytes: int64, buffer_size: int64, "
    "compression_type: string) -> (handle: variant)")
    .With(ReadsFixedLengthRecords);

}  // namespace
}  // namespace headrace
