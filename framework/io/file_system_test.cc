#include "headrace/framework/io/file_system.h"

#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "headrace/framework/cancellation.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::absl::StatusCode;
using ::testing::UnorderedElementsAre;

class FileSystemTest : public testing::Test {
 protected:
  ~FileSystemTest() override { std::filesystem::remove_all(root_); }

  std::string Write(const std::string& name, std::string_view contents = "") {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    const auto file = OpenForWriting(path.string()).value();
    EXPECT_THAT(file->Append(contents), IsOk());
    EXPECT_THAT(file->Close(), IsOk());
    return path;
  }

  const std::string root_ = testing::TempDir() + "file_system_test/";
};

TEST_F(FileSystemTest, ReadsWhatWasWritten) {
  for (size_t size : {100'000, 4096, 23, 22, 0}) {
    const std::string contents(size, 'x');
    EXPECT_EQ(ReadWholeFile(Write("données", contents)).value().view(),
              contents);
  }
}

TEST_F(FileSystemTest, AReadIsShortOnlyAtTheEnd) {
  HR_ASSERT_OK_AND_ASSIGN(const auto file,
                          OpenForReading("file://" + Write("a", "abcde")));
  std::string out = "...";
  EXPECT_EQ(file->size(), 5);
  EXPECT_EQ(file->Read(0, absl::MakeSpan(out)).value(), 3);
  EXPECT_EQ(file->Read(3, absl::MakeSpan(out)).value(), 2);
  EXPECT_EQ(file->Read(9, absl::MakeSpan(out)).value(), 0);
  EXPECT_EQ(out, "dec");
}

TEST_F(FileSystemTest, ErrorsNameThePath) {
  Write("folder/a");
  EXPECT_THAT(OpenForReading(root_ + "absent"),
              FailsWith(StatusCode::kNotFound, "absent"));
  EXPECT_THAT(OpenForWriting(root_ + "absent/a"),
              FailsWith(StatusCode::kNotFound, "absent/a"));
  EXPECT_THAT(OpenForReading(root_ + "folder"),
              FailsWith(StatusCode::kFailedPrecondition, "folder"));
  EXPECT_THAT(OpenForReading(root_ + "folder/a" + '\0'),
              FailsWith(StatusCode::kInvalidArgument, "NUL"));
  EXPECT_THAT(OpenForReading("unheard://a"),
              FailsWith(StatusCode::kUnimplemented, "unheard://a"));
}

TEST_F(FileSystemTest, AListingMarksFoldersAndFollowsLinks) {
  Write("folder/a");
  Write("file");
  std::filesystem::create_symlink("folder", root_ + "link");
  std::filesystem::create_symlink("loop", root_ + "loop");
  const auto system = FileSystemFor(root_).value();
  EXPECT_THAT(system->List(root_).value(),
              UnorderedElementsAre("folder/", "file", "link/", "loop"));
  EXPECT_THAT(system->List(root_ + "file"),
              FailsWith(StatusCode::kNotFound, "file"));
  EXPECT_THAT(StatFile(root_ + "file/a"),
              FailsWith(StatusCode::kNotFound, "file/a"));
}

class PipeTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(pipe(ends_), 0); }
  void TearDown() override { close(ends_[0]); }
  std::string path() const { return absl::StrCat("/proc/self/fd/", ends_[0]); }

  int ends_[2];
};

TEST_F(PipeTest, IsReadToItsEnd) {
  const std::string contents(10'000, 'x');
  ASSERT_EQ(write(ends_[1], contents.data(), contents.size()), contents.size());
  close(ends_[1]);
  EXPECT_EQ(ReadWholeFile(path()).value().view(), contents);
}

TEST_F(PipeTest, AWaitCanBeInterrupted) {
  const InterruptScope scope([] { return true; });
  EXPECT_THAT(ReadWholeFile(path()), FailsWith(StatusCode::kCancelled, path()));
  close(ends_[1]);
}

// Has two files in every folder, and lets none be read.
class Listing final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    return absl::PermissionDeniedError(path);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    return absl::PermissionDeniedError(path);
  }
  absl::StatusOr<FileInfo> Stat(std::string_view) override {
    return FileInfo();
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view) override {
    return std::vector<std::string>{"b", "a"};
  }
};

TEST(FileSystems, ServeTheirSchemes) {
  RegisterFileSystem("mock", std::make_shared<Listing>());
  EXPECT_THAT(ReadWholeFile("mock://top/a"),
              FailsWith(StatusCode::kPermissionDenied, "mock://top/a"));
}

}  // namespace
}  // namespace headrace
