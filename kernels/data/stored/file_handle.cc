#include "headrace/kernels/data/stored/file_handle.h"

#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/mutex.h"
#include "headrace/framework/storable_value.h"

namespace headrace::stored {
namespace {

constexpr std::string_view kTypeName = "stored dataset";

class FileHandle final : public StorableValue {
 public:
  // With a null `file`, it is opened when it is first needed.
  FileHandle(std::string_view path, uint64_t checksum,
             std::shared_ptr<const StoredFile> file)
      : path_(path), checksum_(checksum), file_(std::move(file)) {}

  std::string_view type_name() const override { return kTypeName; }
  std::vector<Tensor> Parts() const override {
    return {Tensor::Scalar(path_), Tensor::Scalar(checksum_)};
  }

  absl::StatusOr<std::shared_ptr<const StoredFile>> Get() const {
    {
      const MutexLock lock(mu_);
      if (file_ != nullptr) return file_;
    }
    HR_ASSIGN_OR_RETURN(auto file, StoredFile::Open(path_));
    if (file->checksum() != checksum_) {
      return FailedPrecondition(path_,
                                " has been replaced since it was loaded");
    }
    const MutexLock lock(mu_);
    return file_ = std::move(file);
  }

 private:
  const std::string path_;
  const uint64_t checksum_;
  mutable Mutex mu_;
  mutable std::shared_ptr<const StoredFile> file_ ABSL_GUARDED_BY(mu_);
};

absl::StatusOr<Variant> Load(std::vector<Tensor> parts) {
  if (parts.size() != 2 || parts[0].dtype() != DataType::kString ||
      parts[1].dtype() != DataType::kUint64 || parts[0].size() != 1 ||
      parts[1].size() != 1) {
    return InvalidArgument("a ", kTypeName, " needs a path and a checksum");
  }
  return std::make_shared<FileHandle>(parts[0].scalar<String>(),
                                      parts[1].scalar<uint64_t>(), nullptr);
}

const bool kLoadable = StorableValue::Register(kTypeName, Load);

}  // namespace

Tensor HandleOf(std::shared_ptr<const StoredFile> file) {
  const StoredFile& opened = *file;
  return Tensor::Resource(std::make_shared<FileHandle>(
      opened.path(), opened.checksum(), std::move(file)));
}

absl::StatusOr<std::shared_ptr<const StoredFile>> FileOf(const Tensor& handle) {
  if (handle.dtype() == DataType::kResource && handle.size() == 1) {
    const Variant& value = handle.scalar<Variant>();
    if (const auto* file = dynamic_cast<const FileHandle*>(value.get())) {
      return file->Get();
    }
  }
  return InvalidArgument("expected the handle of a ", kTypeName);
}

}  // namespace headrace::stored
