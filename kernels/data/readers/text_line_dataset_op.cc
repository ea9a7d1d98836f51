#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "headrace/kernels/data/readers/file_dataset.h"
#include "headrace/kernels/data/readers/text_format.h"

namespace headrace {
namespace {

class TextLineDataset final : public FileDataset {
  class Iterator final : public FileIterator {
    absl::Status Begin(BlockReader& reader) override {
      HR_RETURN_IF_ERROR(BeginText(reader));
      start_ = reader.offset();
      return absl::OkStatus();
    }

    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      const bool is_first = reader.offset() == start_;
      std::string_view line;
      HR_ASSIGN_OR_RETURN(const bool found, ReadLine(reader, line));
      if (!found) return false;
      if (ABSL_PREDICT_TRUE(!absl::StrContains(line, '\r'))) {
        element.SetScalar(reader.Share(line));
        return true;
      }
      // The line break, if there was one, is the last byte consumed.
      if (is_first && reader.available().data()[-1] != '\n') {
        return InvalidArgument(
            "the lines end with CR alone; convert them to LF or CRLF");
      }
      // As in TensorFlow, a CR is dropped wherever it stands.
      std::string kept(line);
      std::erase(kept, '\r');
      element.SetScalar(String(kept));
      return true;
    }

    uint64_t start_ = 0;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

HR_REGISTER_OP(
    "TextLineDataset(filenames: string, compression_type: string, "
    "buffer_size: int64) -> (handle: variant)")
    .Traits(kReader | kExternal)
    .With(DatasetOp<TextLineDataset>(StringElement));

}  // namespace
}  // namespace headrace
