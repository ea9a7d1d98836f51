#include "headrace/framework/testing/faulty_file_system.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/local_file_system.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {
namespace {

std::string_view Local(std::string_view path) {
  return absl::StripPrefix(path, FaultyFileSystem::kPrefix);
}

}  // namespace

class FaultyFileSystem::Readable final : public ReadableFile {
 public:
  Readable(std::string_view path, std::unique_ptr<ReadableFile> file,
           bool remote)
      : path_(path), file_(std::move(file)), remote_(remote) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    bool shorten = false;
    HR_RETURN_IF_ERROR(Get().Operate(path_, &shorten));
    HR_ASSIGN_OR_RETURN(const size_t count, file_->Read(offset, out));
    return shorten ? count / 2 : count;
  }

  int64_t size() const override { return file_->size(); }
  bool is_remote() const override { return remote_; }

  absl::StatusOr<std::unique_ptr<ReadableFile>> Duplicate() const override {
    HR_RETURN_IF_ERROR(Get().Operate(path_));
    HR_ASSIGN_OR_RETURN(auto file, file_->Duplicate());
    return std::make_unique<Readable>(path_, std::move(file), remote_);
  }

 private:
  const std::string path_;
  const std::unique_ptr<ReadableFile> file_;
  const bool remote_;
};

class FaultyFileSystem::Writable final : public WritableFile {
 public:
  Writable(std::string_view path, std::unique_ptr<WritableFile> file)
      : path_(path), file_(std::move(file)) {}

  absl::Status Append(std::string_view bytes) override {
    bool shorten = false;
    HR_RETURN_IF_ERROR(Get().Operate(path_, &shorten));
    if (!shorten) return file_->Append(bytes);
    HR_RETURN_IF_ERROR(file_->Append(bytes.substr(0, bytes.size() / 2)));
    return ResourceExhausted(path_, ": the disk is full");
  }

  absl::Status Sync() override {
    HR_RETURN_IF_ERROR(Get().Operate(path_));
    return file_->Sync();
  }

  absl::Status Close() override {
    HR_RETURN_IF_ERROR(Get().Operate(path_));
    return file_->Close();
  }

 private:
  const std::string path_;
  const std::unique_ptr<WritableFile> file_;
};

FaultyFileSystem& FaultyFileSystem::Get() {
  static FaultyFileSystem* const instance = [] {
    const std::shared_ptr<FaultyFileSystem> made(new FaultyFileSystem);
    RegisterFileSystem("faulty", made);
    return made.get();
  }();
  return *instance;
}

void FaultyFileSystem::Arm(Fault fault, int64_t n) {
  const MutexLock lock(mu_);
  fault_ = fault;
  countdown_ = n;
}

bool FaultyFileSystem::struck() const {
  const MutexLock lock(mu_);
  return countdown_ < 0;
}

bool FaultyFileSystem::Disarm() {
  const MutexLock lock(mu_);
  fault_.reset();
  disarmed_.NotifyAll();
  return countdown_ < 0;
}

void FaultyFileSystem::SetRemote(bool remote) {
  const MutexLock lock(mu_);
  remote_ = remote;
}

absl::Status FaultyFileSystem::Operate(std::string_view path, bool* shorten) {
  Fault fault = Fault::kFail;
  {
    const MutexLock lock(mu_);
    if (!fault_ || --countdown_ >= 0) return absl::OkStatus();
    fault = *fault_;
    if (countdown_ < -1 && fault != Fault::kFailFromThenOn) {
      return absl::OkStatus();
    }
  }
  if (fault == Fault::kStall) return Stall();
  if (fault == Fault::kShorten && shorten != nullptr) {
    *shorten = true;
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat(path, ": an injected fault"));
}

absl::Status FaultyFileSystem::Stall() {
  const BlockingScope blocking;
  while (true) {
    HR_RETURN_IF_ERROR(CheckStillWanted());
    const MutexLock lock(mu_);
    if (!fault_) return absl::OkStatus();
    disarmed_.WaitFor(mu_, std::chrono::milliseconds(1));
  }
}

absl::StatusOr<std::unique_ptr<ReadableFile>> FaultyFileSystem::OpenForReading(
    std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  HR_ASSIGN_OR_RETURN(auto file,
                      LocalFileSystem()->OpenForReading(Local(path)));
  const MutexLock lock(mu_);
  return std::make_unique<Readable>(path, std::move(file), remote_);
}

absl::StatusOr<std::unique_ptr<WritableFile>> FaultyFileSystem::OpenForWriting(
    std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  HR_ASSIGN_OR_RETURN(auto file,
                      LocalFileSystem()->OpenForWriting(Local(path)));
  return std::make_unique<Writable>(path, std::move(file));
}

absl::StatusOr<std::unique_ptr<WritableFile>> FaultyFileSystem::CreateHeld(
    std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  HR_ASSIGN_OR_RETURN(auto file, LocalFileSystem()->CreateHeld(Local(path)));
  return std::make_unique<Writable>(path, std::move(file));
}

absl::StatusOr<FileInfo> FaultyFileSystem::Stat(std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  return LocalFileSystem()->Stat(Local(path));
}

absl::StatusOr<std::vector<std::string>> FaultyFileSystem::List(
    std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  return LocalFileSystem()->List(Local(path));
}

absl::Status FaultyFileSystem::Rename(std::string_view from,
                                      std::string_view to) {
  HR_RETURN_IF_ERROR(Operate(from));
  return LocalFileSystem()->Rename(Local(from), Local(to));
}

absl::Status FaultyFileSystem::Remove(std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  return LocalFileSystem()->Remove(Local(path));
}

absl::Status FaultyFileSystem::MakeDirectories(std::string_view path) {
  HR_RETURN_IF_ERROR(Operate(path));
  return LocalFileSystem()->MakeDirectories(Local(path));
}

void FaultyFileSystem::RemoveUnlessHeld(std::string_view path) {
  if (Operate(path).ok()) LocalFileSystem()->RemoveUnlessHeld(Local(path));
}

int64_t AtEveryOperation(Fault fault, absl::FunctionRef<void()> run,
                         absl::FunctionRef<void()> check) {
  FaultyFileSystem& files = FaultyFileSystem::Get();
  for (int64_t n = 0;; ++n) {
    SCOPED_TRACE(absl::StrCat("fault ", fault, " at operation ", n));
    files.Arm(fault, n);
    run();
    const bool struck = files.Disarm();
    check();
    if (!struck || testing::Test::HasFailure()) return n;
  }
}

}  // namespace headrace
