// Writes TFRecord files:
//
//   HR_ASSIGN_OR_RETURN(RecordWriter writer, RecordWriter::Open("a.tfrecord"));
//   HR_ASSIGN_OR_RETURN(const std::string example,
//                       SerializeExample({{"label",
//                       Tensor::Scalar(int64_t{7})}}));
//   HR_RETURN_IF_ERROR(writer.Write(example));
//   return writer.Close();

#ifndef HEADRACE_CC_RECORD_WRITER_H_
#define HEADRACE_CC_RECORD_WRITER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor.h"

namespace headrace::data {

// One caller at a time.
class RecordWriter {
 public:
  // Creates or truncates the file. `compression` is "", "ZLIB", "GZIP" or
  // "ZSTD".
  static absl::StatusOr<RecordWriter> Open(std::string_view path,
                                           std::string_view compression = "");

  RecordWriter(RecordWriter&&) noexcept;
  RecordWriter& operator=(RecordWriter&&) noexcept;
  // Closes the file, and logs an error from that.
  ~RecordWriter();

  // Records are buffered, so an error may come from a later call. After one,
  // every call fails.
  absl::Status Write(std::string_view record);
  // Finishes the file. Calling it again gives the same result.
  absl::Status Close();

 private:
  class Output;
  explicit RecordWriter(std::unique_ptr<Output> output);

  std::unique_ptr<Output> output_;
};

// A tf.train.Example, in which each tensor is flattened. The dtypes must be
// float32, int64 or string.
absl::StatusOr<std::string> SerializeExample(
    const std::map<std::string, Tensor>& features);

}  // namespace headrace::data

#endif  // HEADRACE_CC_RECORD_WRITER_H_
