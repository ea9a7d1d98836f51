#include "headrace/framework/io/atomic_file.h"

#include <cstdint>
#include <fstream>
#include <random>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/platform/system.h"

namespace headrace {
namespace {

constexpr std::string_view kPrefix = ".headrace-";
constexpr std::string_view kSuffix = ".partial";

// How the private names start that this kernel has made since it booted. Only
// to those do its locks speak, since some shared file systems keep locks by
// host.
std::string OwnPrefix() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return boot.empty() ? "" : absl::StrCat(kPrefix, boot, "-");
}

// Not from a seeded generator, which forked children would share.
std::string PrivateName() {
  std::random_device entropy;
  const std::string own = OwnPrefix();
  return absl::StrCat(own.empty() ? kPrefix : own,
                      absl::Hex(entropy(), absl::kZeroPad8),
                      absl::Hex(entropy(), absl::kZeroPad8), kSuffix);
}

// The user knows the final name, not the private one.
absl::Status Writing(std::string_view path, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat("cannot write ", path, ": ", status.message())};
}

}  // namespace

AtomicFile::AtomicFile(std::shared_ptr<FileSystem> file_system,
                       std::string_view path)
    : file_system_(std::move(file_system)),
      path_(path),
      process_(ProcessId()) {}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(
    std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  auto result = absl::WrapUnique(new AtomicFile(file_system, path));
  if (file_system->PublishesOnClose()) {
    HR_ASSIGN_OR_RETURN(result->file_, file_system->OpenForWriting(path));
    return result;
  }
  result->temporary_ = DirectoryOf(path) + PrivateName();
  auto file = file_system->CreateHeld(result->temporary_);
  if (!file.ok()) return Writing(path, file.status());
  result->file_ = *std::move(file);
  return result;
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty() && process_ == ProcessId()) {
    file_system_->Remove(temporary_).IgnoreError();
  }
}

absl::Status AtomicFile::Append(std::string_view bytes) {
  if (status_.ok() && process_ != ProcessId()) {
    status_ = FailedPrecondition(path_, ": another process is writing it");
  }
  if (status_.ok()) status_ = Writing(path_, file_->Append(bytes));
  return status_;
}

absl::Status AtomicFile::Commit() {
  HR_RETURN_IF_ERROR(Append(""));
  status_ = Writing(path_, Publish());
  return status_;
}

absl::Status AtomicFile::Publish() {
  HR_RETURN_IF_ERROR(file_->Sync());
  HR_RETURN_IF_ERROR(file_->Close());
  if (temporary_.empty()) return absl::OkStatus();
  HR_RETURN_IF_ERROR(file_system_->Rename(temporary_, path_));
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status WriteFileAtomically(std::string_view path,
                                 std::string_view bytes) {
  RemoveAbandonedFiles(DirectoryOf(path));
  HR_ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  HR_RETURN_IF_ERROR(file->Append(bytes));
  return file->Commit();
}

void RemoveAbandonedFiles(std::string_view directory) {
  const auto file_system = FileSystemFor(directory);
  if (!file_system.ok() || (*file_system)->PublishesOnClose()) return;
  const auto names = (*file_system)->List(directory);
  const std::string own = OwnPrefix();
  if (!names.ok() || own.empty()) return;
  const std::string_view slash = directory.ends_with('/') ? "" : "/";
  for (const std::string& name : *names) {
    if (!IsPrivateName(name) || !name.starts_with(own)) continue;
    (*file_system)->RemoveUnlessHeld(absl::StrCat(directory, slash, name));
  }
}

bool IsPrivateName(std::string_view name) {
  return name.starts_with(kPrefix) && name.ends_with(kSuffix);
}

std::string DirectoryOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return "./";
  return std::string(path.substr(0, slash + 1));
}

}  // namespace headrace
