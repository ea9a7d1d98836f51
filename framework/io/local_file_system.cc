#include "headrace/framework/io/local_file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/strip.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/first_use.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {
namespace {

std::string SystemPath(std::string_view path) {
  return std::string(absl::StripPrefix(path, "file://"));
}

absl::Status LastError(std::string_view path) {
  // A loop of links leads nowhere, like a dangling one, and globs pass over it.
  if (errno == ELOOP) return NotFound(path, ": its links form a loop");
  // OutOfRange would read as the end of a sequence.
  if (errno == EFBIG) {
    return absl::ResourceExhaustedError(absl::StrCat(path, ": File too large"));
  }
  return absl::ErrnoToStatus(errno, path);
}

// For Stat and List: there is nothing below a file.
absl::Status LookupError(std::string_view path) {
  return errno == ENOTDIR ? NotFound(path, ": Not a directory")
                          : LastError(path);
}

// What cannot be looked at counts as one, so that listing it gives the reason.
bool IsDirectory(DIR* folder, const dirent& entry) {
  if (entry.d_type != DT_LNK && entry.d_type != DT_UNKNOWN) {
    return entry.d_type == DT_DIR;
  }
  struct stat info;
  if (fstatat(dirfd(folder), entry.d_name, &info, 0) == 0) {
    return S_ISDIR(info.st_mode);
  }
  return errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) : fd_(std::exchange(other.fd_, -1)) {}
  ~Descriptor() { Close(); }

  int get() const { return fd_; }
  bool Close() { return fd_ < 0 || close(std::exchange(fd_, -1)) == 0; }

 private:
  int fd_;
};

class LocalReadableFile final : public ReadableFile {
 public:
  LocalReadableFile(std::string_view path, std::shared_ptr<const Descriptor> fd,
                    int64_t size)
      : path_(path), fd_(std::move(fd)), size_(size) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    size_t total = 0;
    while (total < out.size()) {
      const ssize_t count = ReadSome(offset + total, out.subspan(total));
      if (count == 0) break;
      if (count > 0) {
        total += count;
      } else if (errno != EINTR) {
        return LastError(path_);
      } else if (const absl::Status stop = CheckStillWanted(); !stop.ok()) {
        return Annotate(stop, absl::StrCat(path_, ": "));
      }
    }
    return total;
  }

  int64_t size() const override { return size_; }

  absl::StatusOr<std::unique_ptr<ReadableFile>> Duplicate() const override {
    return std::make_unique<LocalReadableFile>(path_, fd_, size_);
  }

 private:
  // A read from the page cache is CPU work and keeps its permit. Only one that
  // has to wait for the device gives it up.
  ssize_t ReadSome(uint64_t offset, absl::Span<char> out) {
    if (size_ >= 0 && can_poll_) {
      const iovec vector = {out.data(), out.size()};
      const ssize_t count = preadv2(fd_->get(), &vector, 1, offset, RWF_NOWAIT);
      // Some kernels report 0 before the end of the file.
      if (count > 0 || (count == 0 && offset >= static_cast<uint64_t>(size_))) {
        return count;
      }
      can_poll_ = count == 0 || errno == EAGAIN;
    }
    ssize_t count;
    int error;
    {
      BlockingScope blocking;
      count = size_ >= 0 ? pread(fd_->get(), out.data(), out.size(), offset)
                         : ReadPipe(offset, out);
      error = errno;
    }
    errno = error;
    return count;
  }

  // A silent writer gives EINTR now and then, so that the wait can be ended.
  ssize_t ReadPipe(uint64_t offset, absl::Span<char> out) {
    if (offset != pipe_offset_) {
      errno = ESPIPE;
      return -1;
    }
    pollfd readable = {.fd = fd_->get(), .events = POLLIN};
    if (const int ready = poll(&readable, 1, /*timeout=*/50); ready <= 0) {
      if (ready == 0) errno = EINTR;
      return -1;
    }
    const ssize_t count = read(fd_->get(), out.data(), out.size());
    if (count > 0) pipe_offset_ += count;
    if (count < 0 && errno == EAGAIN) errno = EINTR;
    return count;
  }

  const std::string path_;
  const std::shared_ptr<const Descriptor> fd_;
  const int64_t size_;
  bool can_poll_ = true;
  uint64_t pipe_offset_ = 0;
};

class LocalWritableFile final : public WritableFile {
 public:
  LocalWritableFile(std::string_view path, Descriptor fd,
                    Descriptor hold = Descriptor(-1))
      : path_(path), fd_(std::move(fd)), hold_(std::move(hold)) {}

  absl::Status Append(std::string_view bytes) override {
    BlockingScope blocking;
    while (!bytes.empty()) {
      const ssize_t count = write(fd_.get(), bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(count);
      } else if (errno == EAGAIN) {  // A pipe is full.
        pollfd writable = {.fd = fd_.get(), .events = POLLOUT};
        poll(&writable, 1, /*timeout=*/50);
        HR_RETURN_IF_ERROR(CheckStillWanted());
      } else if (errno != EINTR) {
        return LastError(path_);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    BlockingScope blocking;
    // EINVAL comes from files that have nothing to sync, such as pipes.
    if (fsync(fd_.get()) != 0 && errno != EINVAL) return LastError(path_);
    return absl::OkStatus();
  }

  absl::Status Close() override {
    return fd_.Close() ? absl::OkStatus() : LastError(path_);
  }

 private:
  const std::string path_;
  Descriptor fd_;
  const Descriptor hold_;  // Keeps the lock after Close().
};

class Local final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    // Otherwise opening a FIFO would wait for its writer, beyond cancellation.
    Descriptor fd(
        open(SystemPath(path).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat info;
    if (fd.get() < 0 || fstat(fd.get(), &info) != 0) return LastError(path);
    if (S_ISDIR(info.st_mode)) return absl::ErrnoToStatus(EISDIR, path);
    return std::make_unique<LocalReadableFile>(
        path, std::make_shared<Descriptor>(std::move(fd)),
        S_ISREG(info.st_mode) ? info.st_size : -1);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    const std::string name = SystemPath(path);
    while (true) {
      Descriptor fd(open(name.c_str(),
                         O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC,
                         0666));
      if (fd.get() >= 0)
        return std::make_unique<LocalWritableFile>(path, std::move(fd));
      const int error = errno;
      std::error_code ignored;
      if (error != EAGAIN &&
          (error != ENXIO || !std::filesystem::is_fifo(name, ignored))) {
        errno = error;
        return LastError(path);
      }
      // A FIFO has no reader yet, or another process has a lease on the file.
      const BlockingScope blocking;
      poll(nullptr, 0, /*timeout=*/10);
      HR_RETURN_IF_ERROR(CheckStillWanted());
    }
  }

  absl::StatusOr<FileInfo> Stat(std::string_view path) override {
    struct stat info;
    if (stat(SystemPath(path).c_str(), &info) != 0) return LookupError(path);
    return FileInfo{info.st_size,
                    info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec,
                    S_ISDIR(info.st_mode), /*version=*/""};
  }

  absl::StatusOr<std::vector<std::string>> List(
      std::string_view path) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(
        opendir(SystemPath(path).c_str()), closedir);
    if (folder == nullptr) return LookupError(path);
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(folder.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      names.push_back(
          absl::StrCat(name, IsDirectory(folder.get(), *entry) ? "/" : ""));
    }
    if (errno != 0) return LastError(path);
    return names;
  }

  absl::Status Rename(std::string_view from, std::string_view to) override {
    BlockingScope blocking;
    const std::filesystem::path target = SystemPath(to);
    if (std::rename(SystemPath(from).c_str(), target.c_str()) != 0) {
      return LastError(absl::StrCat(from, " -> ", to));
    }
    // The rename has happened, and not every directory can be opened or synced.
    const Descriptor directory(
        open(target.has_parent_path() ? target.parent_path().c_str() : ".",
             O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory.get() >= 0) fsync(directory.get());
    return absl::OkStatus();
  }

  absl::Status Remove(std::string_view path) override {
    if (std::remove(SystemPath(path).c_str()) != 0) return LastError(path);
    return absl::OkStatus();
  }

  absl::Status MakeDirectories(std::string_view path) override {
    std::error_code error;
    std::filesystem::create_directories(SystemPath(path), error);
    return absl::ErrnoToStatus(error.value(), path);
  }

  // The hold is an flock on the file itself, which ends with the process
  // however that dies.
  absl::StatusOr<std::unique_ptr<WritableFile>> CreateHeld(
      std::string_view path) override {
    while (true) {
      Descriptor fd(open(SystemPath(path).c_str(),
                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      if (fd.get() < 0) return LastError(path);
      // Where locks are not supported, RemoveUnlessHeld() gets none either.
      while (flock(fd.get(), LOCK_EX) != 0 && errno == EINTR) {
      }
      struct stat info;
      if (fstat(fd.get(), &info) != 0) return LastError(path);
      if (info.st_nlink == 0) continue;  // Removed just before the lock.
      Descriptor hold(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0));
      if (hold.get() < 0) return LastError(path);
      return std::make_unique<LocalWritableFile>(path, std::move(fd),
                                                 std::move(hold));
    }
  }

  void RemoveUnlessHeld(std::string_view path) override {
    const std::string name = SystemPath(path);
    const Descriptor fd(
        open(name.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (fd.get() < 0 || flock(fd.get(), LOCK_EX | LOCK_NB) != 0) return;
    // If it is gone already, the name may belong to a new file.
    struct stat info;
    if (fstat(fd.get(), &info) == 0 && info.st_nlink > 0) unlink(name.c_str());
  }
};

}  // namespace

std::shared_ptr<FileSystem> LocalFileSystem() {
  return OnFirstUse([] { return std::make_shared<Local>(); });
}

}  // namespace headrace
