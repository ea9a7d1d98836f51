// A file system for tests, which fails, shortens or stalls its nth operation:
//
//   AtEveryOperation(Fault::kFail, [&] { EXPECT_TRUE(WholeOrError(path)); });
//
// It serves "faulty://" followed by a local path.

#ifndef HEADRACE_FRAMEWORK_TESTING_FAULTY_FILE_SYSTEM_H_
#define HEADRACE_FRAMEWORK_TESTING_FAULTY_FILE_SYSTEM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/mutex.h"

namespace headrace {

enum class Fault {
  // The operation does nothing, and gives Unavailable.
  kFail,
  // So does every later one, as if the device or the process were gone.
  kFailFromThenOn,
  // A read gets half of its bytes. A write stores half, and finds the disk
  // full. Any other operation fails.
  kShorten,
  // It waits until Disarm(), or until it is no longer wanted (see waiting.h).
  kStall,
};

// Each call that can fail is an operation, on the system or on one of its
// files. Thread-safe.
class FaultyFileSystem final : public FileSystem {
 public:
  static constexpr std::string_view kPrefix = "faulty://";

  // The one instance, which this registers.
  static FaultyFileSystem& Get();

  // The fault strikes after `n` more operations have passed.
  void Arm(Fault fault, int64_t n);
  // Whether it has.
  bool struck() const;
  // Ends the fault, and returns whether it had struck.
  bool Disarm();

  // What its files say of themselves. At first they are not remote.
  void SetRemote(bool remote);

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override;
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override;
  absl::StatusOr<FileInfo> Stat(std::string_view path) override;
  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override;
  absl::Status Rename(std::string_view from, std::string_view to) override;
  absl::Status Remove(std::string_view path) override;
  absl::Status MakeDirectories(std::string_view path) override;
  absl::StatusOr<std::unique_ptr<WritableFile>> CreateHeld(
      std::string_view path) override;
  void RemoveUnlessHeld(std::string_view path) override;

 private:
  class Readable;
  class Writable;

  FaultyFileSystem() = default;

  // Counts an operation, and fails if it is not to be done. It sets `shorten`,
  // if that is given, instead of failing for kShorten.
  absl::Status Operate(std::string_view path, bool* shorten = nullptr);
  absl::Status Stall();

  mutable Mutex mu_;
  CondVar disarmed_;
  std::optional<Fault> fault_ ABSL_GUARDED_BY(mu_);
  // Negative once the fault has struck.
  int64_t countdown_ ABSL_GUARDED_BY(mu_) = 0;
  bool remote_ ABSL_GUARDED_BY(mu_) = false;
};

// Calls `run` with the fault at operation 0, then 1, and so on, until one call
// ends before the fault strikes. Returns how many times it struck. `check`
// follows each call, with the file system working again.
int64_t AtEveryOperation(
    Fault fault, absl::FunctionRef<void()> run,
    absl::FunctionRef<void()> check = [] {});

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TESTING_FAULTY_FILE_SYSTEM_H_
