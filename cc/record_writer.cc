#include "headrace/cc/record_writer.h"

#include <optional>
#include <utility>

#include "absl/log/absl_log.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/io/zstd_encoder.h"
#include "headrace/kernels/data/readers/record_format.h"

namespace headrace::data {

namespace {

namespace io = google::protobuf::io;

constexpr size_t kBufferBytes = 256 << 10;

// A message that has just this field.
std::string Field(int number, std::string_view bytes) {
  constexpr int kLengthDelimited = 2;
  std::string message;
  {
    io::StringOutputStream stream(&message);
    io::CodedOutputStream coded(&stream);
    coded.WriteTag(number << 3 | kLengthDelimited);
    coded.WriteVarint64(bytes.size());
  }
  message += bytes;
  return message;
}

absl::StatusOr<std::string> Feature(std::string_view key,
                                    const Tensor& tensor) {
  std::string list;
  if (tensor.dtype() == DataType::kString) {
    for (const String& each : tensor.flat<String>()) list += Field(1, each);
    return Field(1, list);
  }
  if (tensor.dtype() == DataType::kFloat32)
    return Field(2, Field(1, {tensor.data(), tensor.size() * sizeof(float)}));
  if (tensor.dtype() != DataType::kInt64) {
    return InvalidArgument("the feature ", key, " is ", tensor.dtype(),
                           ", not float32, int64 or string");
  }
  {
    io::StringOutputStream stream(&list);
    io::CodedOutputStream coded(&stream);
    for (const int64_t each : tensor.flat<int64_t>()) coded.WriteVarint64(each);
  }
  return Field(3, Field(1, list));
}

}  // namespace

absl::StatusOr<std::string> SerializeExample(
    const std::map<std::string, Tensor>& features) {
  std::string entries;
  for (const auto& [key, tensor] : features) {
    HR_ASSIGN_OR_RETURN(const std::string feature, Feature(key, tensor));
    entries += Field(1, Field(1, key) + Field(2, feature));
  }
  return Field(1, entries);
}

// Framed records go through at most one compressor, and then to the file.
class RecordWriter::Output final : public io::CopyingOutputStream {
 public:
  Output(std::unique_ptr<WritableFile> file, Compression compression,
         std::optional<ZstdEncoder> zstd)
      : file_(std::move(file)), zstd_(std::move(zstd)) {
    if (compression != Compression::kGzip && compression != Compression::kZlib)
      return;
    io::GzipOutputStream::Options options;
    options.format = compression == Compression::kGzip
                         ? io::GzipOutputStream::GZIP
                         : io::GzipOutputStream::ZLIB;
    deflater_.emplace(&deflated_, options);
  }

  ~Output() override {
    if (file_ == nullptr || !status_.ok()) return;
    if (const absl::Status status = Close(); !status.ok())
      ABSL_LOG(ERROR) << status;
  }

  absl::Status Add(std::string_view record) {
    HR_RETURN_IF_ERROR(status_);
    if (file_ == nullptr)
      return absl::FailedPreconditionError("the writer has been closed");
    AppendRecord(record, framed_);
    if (framed_.size() >= kBufferBytes) Drain(ZstdEncoder::Flush::kNothing);
    return status_;
  }

  absl::Status Close() {
    if (file_ == nullptr) return status_;
    Drain(ZstdEncoder::Flush::kFrame);
    if (deflater_ && !(deflater_->Close() && deflated_.Flush()))
      status_.Update(absl::InternalError("zlib failed"));
    if (status_.ok()) status_ = file_->Close();
    file_.reset();
    return status_;
  }

 private:
  bool Write(const void* bytes, int size) override {
    return Append({static_cast<const char*>(bytes), static_cast<size_t>(size)});
  }

  bool Append(std::string_view bytes) {
    if (status_.ok() && file_ != nullptr) status_ = file_->Append(bytes);
    return status_.ok();
  }

  void Drain(ZstdEncoder::Flush flush) {
    if (deflater_) {
      io::CodedOutputStream coded(&*deflater_);
      const std::string_view all = framed_;
      for (size_t done = 0; done < all.size(); done += kBufferBytes)
        coded.WriteString(all.substr(done, kBufferBytes));
    } else if (zstd_) {
      const absl::StatusOr<std::string> encoded = zstd_->Encode(framed_, flush);
      status_.Update(encoded.status());
      if (encoded.ok()) Append(*encoded);
    } else {
      Append(framed_);
    }
    framed_.clear();
  }

  std::unique_ptr<WritableFile> file_;  // Null once closed.
  absl::Status status_;
  std::string framed_;
  std::optional<ZstdEncoder> zstd_;
  io::CopyingOutputStreamAdaptor deflated_{this, kBufferBytes};
  std::optional<io::GzipOutputStream> deflater_;
};

absl::StatusOr<RecordWriter> RecordWriter::Open(std::string_view path,
                                                std::string_view compression) {
  HR_ASSIGN_OR_RETURN(const Compression kind, ParseCompression(compression));
  if (kind == Compression::kXz || kind == Compression::kBzip2) {
    return InvalidArgument(compression,
                           " can be read, but not written. Use ZSTD or GZIP");
  }
  std::optional<ZstdEncoder> zstd;
  if (kind == Compression::kZstd) {
    HR_ASSIGN_OR_RETURN(zstd, ZstdEncoder::Create(/*level=*/0));
  }
  HR_ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> file, OpenForWriting(path));
  return RecordWriter(
      std::make_unique<Output>(std::move(file), kind, std::move(zstd)));
}

RecordWriter::RecordWriter(std::unique_ptr<Output> output)
    : output_(std::move(output)) {}
RecordWriter::RecordWriter(RecordWriter&&) noexcept = default;
RecordWriter& RecordWriter::operator=(RecordWriter&&) noexcept = default;
RecordWriter::~RecordWriter() = default;

absl::Status RecordWriter::Write(std::string_view record) {
  return output_->Add(record);
}

absl::Status RecordWriter::Close() { return output_->Close(); }

}  // namespace headrace::data
