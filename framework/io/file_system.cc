#include "headrace/framework/io/file_system.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/io/local_file_system.h"
#include "headrace/framework/mutex.h"

namespace headrace {
namespace {

constexpr std::string_view kSchemeEnd = "://";

struct Schemes {
  Mutex mu;
  std::map<std::string, std::shared_ptr<FileSystem>, std::less<>> by_name
      ABSL_GUARDED_BY(mu);
};

Schemes& RegisteredSchemes() {
  return OnFirstUse([] { return Schemes(); });
}

// Empty if the path has none.
std::string_view SchemeOf(std::string_view path) {
  const size_t end = path.find(kSchemeEnd);
  if (end == std::string_view::npos) return "";
  const std::string_view scheme = path.substr(0, end);
  const auto allowed = [](char c) {
    // Colons chain schemes, as in "simplecache::s3".
    return absl::ascii_isalnum(c) || c == '+' || c == '-' || c == '_' ||
           c == ':';
  };
  return std::ranges::all_of(scheme, allowed) ? scheme : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<ReadableFile>> ReadableFile::Duplicate() const {
  return Unimplemented("the file system cannot duplicate an open file");
}

absl::StatusOr<String> FileSystem::ReadWhole(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file, OpenForReading(path));
  // The size is a hint: a pipe has none, and files under /proc claim zero.
  size_t capacity = file->size() > 0 ? file->size() + 1 : 4096;
  String contents;
  size_t size = 0;
  while (true) {
    String larger;
    char* bytes = larger.Allocate(capacity);
    if (bytes == nullptr) return ResourceExhausted(path, ": out of memory");
    std::copy_n(contents.data(), size, bytes);
    HR_ASSIGN_OR_RETURN(
        const size_t count,
        file->Read(size, absl::MakeSpan(bytes + size, capacity - size)));
    size += count;
    contents = std::move(larger);
    if (size < capacity) break;
    capacity *= 2;
  }
  // Files under /sys claim a page, whatever they hold.
  if (std::cmp_less(size, file->size()) && !path.starts_with("/sys/")) {
    return DataLoss(path, " ends at byte ", size, ", but had ", file->size(),
                    " bytes when it was opened");
  }
  return contents.Share(contents.view().substr(0, size));
}

absl::Status FileSystem::Rename(std::string_view from, std::string_view) {
  return Unimplemented(from, ": its file system cannot rename");
}

absl::Status FileSystem::Remove(std::string_view path) {
  return Unimplemented(path, ": its file system cannot remove");
}

absl::Status FileSystem::MakeDirectories(std::string_view path) {
  return Unimplemented(path, ": its file system cannot make directories");
}

void RegisterFileSystem(std::string scheme,
                        std::shared_ptr<FileSystem> file_system) {
  Schemes& schemes = RegisteredSchemes();
  MutexLock lock(schemes.mu);
  schemes.by_name[std::move(scheme)] = std::move(file_system);
}

void RegisterFallbackFileSystem(std::shared_ptr<FileSystem> file_system) {
  RegisterFileSystem("", std::move(file_system));
}

absl::StatusOr<std::shared_ptr<FileSystem>> FileSystemFor(
    std::string_view path) {
  if (path.find('\0') != std::string_view::npos) {
    return InvalidArgument("the path '", absl::CEscape(path.substr(0, 200)),
                           "' contains a NUL byte");
  }
  const std::string_view scheme = SchemeOf(path);
  if (scheme.empty() || scheme == "file") return LocalFileSystem();
  Schemes& schemes = RegisteredSchemes();
  MutexLock lock(schemes.mu);
  auto found = schemes.by_name.find(scheme);
  if (found == schemes.by_name.end()) found = schemes.by_name.find("");
  if (found == schemes.by_name.end()) {
    return Unimplemented(path, ": no file system is registered for ", scheme,
                         kSchemeEnd);
  }
  return found->second;
}

absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
    std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->OpenForReading(path);
}

absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
    std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->OpenForWriting(path);
}

absl::StatusOr<FileInfo> StatFile(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->Stat(path);
}

bool IsLocal(std::string_view path) { return SchemeOf(path).empty(); }

absl::Status RemoveFile(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->Remove(path);
}

absl::Status MakeDirectories(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->MakeDirectories(path);
}

absl::StatusOr<String> ReadWholeFile(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const auto file_system, FileSystemFor(path));
  return file_system->ReadWhole(path);
}

}  // namespace headrace
