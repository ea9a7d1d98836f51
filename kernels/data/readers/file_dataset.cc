#include "headrace/kernels/data/readers/file_dataset.h"

#include <algorithm>
#include <utility>

#include "headrace/framework/io/patterns.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {

absl::Status FileDataset::Initialize() {
  const Tensor& filenames = arguments("filenames")[0];
  if (filenames.rank() > 1) {
    return InvalidArgument("filenames must be a scalar or a vector, not shape ",
                           filenames.shape());
  }
  filenames_ = filenames.flat<String>();
  if (HasArgument("compression_type")) {
    HR_ASSIGN_OR_RETURN(const String type, Scalar<String>("compression_type"));
    HR_ASSIGN_OR_RETURN(compression_, ParseCompression(type));
  }
  if (!HasArgument("buffer_size")) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(block_size_, Scalar<int64_t>("buffer_size"));
  if (block_size_ < kAutoTune) {
    return InvalidArgument("buffer_size must not be negative, got ",
                           block_size_);
  }
  if (block_size_ == kAutoTune) block_size_ = 0;
  return absl::OkStatus();
}

bool FileDataset::HasArgument(std::string_view name) const {
  return std::ranges::count(node().op().inputs, name, &ArgDef::name) != 0;
}

absl::StatusOr<RandomAccessPtr> FileDataset::AccessFiles(
    const RandomAccessOptions& options,
    absl::FunctionRef<absl::StatusOr<RandomAccessPtr>(std::string_view)>
        open_file) const {
  if (compression_ != Compression::kNone &&
      compression_ != Compression::kByContent) {
    return FailedPrecondition(
        node().Describe(),
        " reads compressed files, which have no random access. Store them "
        "uncompressed, or follow it with cache()");
  }
  return ChainedAccess(std::ssize(filenames_), options, [&](int64_t file) {
    SourceLog::NoteFile(options.context.sources, filenames_[file]);
    return open_file(filenames_[file]);
  });
}

absl::StatusOr<bool> FileIterator::Next(Element& element) {
  while (file_ < std::ssize(dataset().filenames_)) {
    if (!reader_) {
      absl::Status status = Outages::Recurring(context(), FileStep(file_));
      if (status.ok()) status = Open();
      if (!status.ok()) {
        status = Outages::Tag(context(), FileStep(file_), status);
        NextFile();
        return Describe(status);
      }
    }
    const uint64_t step = FileStep(file_, origin_.record);
    if (const absl::Status again = Outages::Recurring(context(), step);
        !again.ok()) {
      NextFile();
      return origin_.Blame(Describe(again));
    }
    const uint64_t offset = reader_->offset();
    const absl::StatusOr<bool> result = Read(*reader_, element);
    if (ABSL_PREDICT_TRUE(result.ok() && *result)) {
      element.origin = origin_;
      ++origin_.record;
      return true;
    }
    const absl::Status status =
        origin_.Blame(Describe(Outages::Tag(context(), step, result.status())));
    ++origin_.record;
    if (status.ok() || reader_->failed() || reader_->offset() == offset ||
        IsOutage(status) || StopsAtErrors()) {
      NextFile();
    }
    HR_RETURN_IF_ERROR(status);
  }
  return false;
}

absl::Status FileIterator::Open() {
  // A copy of the name, so that open files do not share a reference count.
  origin_ = {String(dataset().filenames_[file_].view())};
  open_ = SourceLog::NoteOpen(context().sources, origin_.file);
  auto stream =
      InputStream::Open(origin_.file, dataset().compression_, InputContext());
  if (absl::IsNotFound(stream.status()) && HasWildcards(origin_.file)) {
    return Annotate(stream.status(), "",
                    ". If this is a pattern, give it to list_files first");
  }
  HR_RETURN_IF_ERROR(stream.status());
  reader_.emplace(*std::move(stream), dataset().block_size_);
  HR_RETURN_IF_ERROR(origin_.Blame(Begin(*reader_)));
  origin_.record = 0;
  return absl::OkStatus();
}

void FileIterator::NextFile() {
  reader_.reset();
  open_ = {};
  ++file_;
}

void FileIterator::State(Archive& archive) {
  PositionState(archive);
  ReaderState(archive);
}

void FileIterator::PositionState(Archive& archive) {
  int64_t offset = reader_ ? static_cast<int64_t>(reader_->offset()) : -1;
  int64_t record = origin_.record;
  archive.InFile(open_.source);
  archive.Counter("file", file_);
  archive.Counter("offset", offset);
  archive.Counter("record", record);
  if (!archive.restoring() || !archive.Check("file", file_ >= 0) ||
      offset < 0) {
    return;
  }
  if (archive.Check("file", file_ < std::ssize(dataset().filenames_)) &&
      archive.Update(Open()) &&
      archive.Check("offset",
                    static_cast<uint64_t>(offset) >= reader_->offset())) {
    archive.Update(origin_.Blame(reader_->Skip(offset - reader_->offset())));
    origin_.record = record;
  }
}

absl::StatusOr<ElementSpec> StringElement(InferenceContext&) {
  return ElementSpec{{DataType::kString, TensorShape()}};
}

}  // namespace headrace
