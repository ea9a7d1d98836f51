// Readers and writers, with a fault at each operation of the file system.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <future>
#include <random>
#include <string>
#include <vector>

#include "headrace/framework/io/remote_read_ahead.h"
#include "headrace/framework/testing/faulty_file_system.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/kernels/data/stored/stored_testing.h"

namespace headrace::stored {
namespace {

using ::testing::ElementsAre;
using Results = std::vector<std::string>;

constexpr Fault kFailures[] = {Fault::kFail, Fault::kFailFromThenOn,
                               Fault::kShorten};

// Of several blocks, when stored.
constexpr std::string_view kMany = "range(20000)";
constexpr std::string_view kSample =
    " | filter(fn(x) { Equal(FloorMod(x, 1000), 999) })";

std::string Faulty(std::string_view path) {
  FaultyFileSystem::Get();
  return absl::StrCat(FaultyFileSystem::kPrefix, path);
}

bool IsError(std::string_view result) { return result.starts_with('!'); }

// Elements may be missing only if an error says so, and none may be wrong.
void ExpectWholeOrError(const Results& results, const Results& whole) {
  if (std::ranges::none_of(results, IsError)) {
    EXPECT_EQ(results, whole);
    return;
  }
  auto rest = whole.begin();
  for (const std::string& result : results) {
    if (IsError(result)) continue;
    rest = std::find(rest, whole.end(), result);
    ASSERT_NE(rest++, whole.end()) << result << " is wrong or out of order";
  }
}

// Runs `work` until it ends or stalls, and in that case calls `when_stalled`.
template <typename Work, typename WhenStalled>
auto RunStalled(Work work, WhenStalled when_stalled) {
  auto done = std::async(std::launch::async, work);
  while (done.wait_for(std::chrono::milliseconds(1)) !=
         std::future_status::ready) {
    if (!FaultyFileSystem::Get().struck()) continue;
    when_stalled();
    break;
  }
  return done.get();
}

// Pipelines that between them use every way of reading files.
std::vector<std::string> Readers() {
  const std::string directory = NewDirectory();
  std::string records;
  for (const char* record : {"one", "two", "three"})
    AppendRecord(record, records);
  Write(directory + "records", records);
  Write(directory + "a.txt", "1,2\n3,4\n5,6\n");
  Write(directory + "b.txt", "7,8\n");
  EXPECT_THAT(Save("range(5)", directory), IsOk());
  const auto file = [&](const char* name) {
    return Quoted(Faulty(directory + name));
  };
  const std::string texts =
      absl::StrCat("[", file("a.txt"), ",", file("b.txt"), "]");
  const std::string tfrecord =
      absl::StrCat("TFRecordDataset(", file("records"), ", \"\", 20)");
  return {
      tfrecord,
      absl::StrCat("TextLineDataset(", texts, ", \"\", 5)"),
      absl::StrCat("FixedLengthRecordDatasetV2(", texts, ", 0, 4, 0, 5, \"\")"),
      absl::StrCat("tensor_slice({", texts, "}) | map(fn(x) { ReadFile(x) })"),
      absl::StrCat("range(1) | map(fn(x) { MatchingFiles(", file("*.txt"),
                   ") })"),
      Loaded(Faulty(directory))};
}

class ReaderFaults : public testing::TestWithParam<bool> {
  void SetUp() override { FaultyFileSystem::Get().SetRemote(GetParam()); }
  void TearDown() override { FaultyFileSystem::Get().SetRemote(false); }
};

INSTANTIATE_TEST_SUITE_P(LocalAndRemote, ReaderFaults, testing::Bool());

TEST_P(ReaderFaults, NeverLoseOrChangeAnElementSilently) {
  for (const std::string& reader : Readers()) {
    SCOPED_TRACE(reader);
    const Results whole = CheckedResults(reader);
    ASSERT_TRUE(!whole.empty() && std::ranges::none_of(whole, IsError));
    for (const Fault fault : kFailures) {
      const auto run = [&] { ExpectWholeOrError(RunOnce(reader), whole); };
      EXPECT_GT(AtEveryOperation(fault, run), 0);
    }
  }
}

TEST_P(ReaderFaults, EndWhenCancelledInAStall) {
  for (const std::string& reader : Readers()) {
    SCOPED_TRACE(reader);
    const DatasetPtr dataset = MakeDataset(reader).value();
    const auto run = [&] {
      const auto pipeline = Pipeline::Create(dataset, {}).value();
      const auto drain = [&]() -> absl::Status {
        Element element;
        absl::StatusOr<bool> found = true;
        while (found.value_or(false)) found = pipeline->Next(element);
        return found.status();
      };
      const absl::Status end = RunStalled(drain, [&] { pipeline->Cancel(); });
      EXPECT_EQ(absl::IsCancelled(end), FaultyFileSystem::Get().struck())
          << end;
    };
    EXPECT_GT(AtEveryOperation(Fault::kStall, run), 0);
  }
}

TEST(ReadAhead, ServesAnyPatternOfReads) {
  std::mt19937 random(1);
  std::string bytes(1000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  const std::string path = NewDirectory() + "file";
  Write(path, bytes);
  model::Model model({});
  const Cancellation cancellation;
  const IteratorContext context = {.pool = &ThreadPool::Shared(),
                                   .cancellation = &cancellation,
                                   .consumer = &model.root()};
  FaultyFileSystem::Get().SetRemote(true);
  for (const int range_bytes : {1, 7, 100, 1000, 4096}) {
    const auto file = WithReadAhead(OpenForReading(Faulty(path)).value(),
                                    context, range_bytes);
    size_t offset = 0;
    for (int read = 0; read < 300; ++read) {
      if (random() % 4 == 0) offset += random() % 20;
      if (random() % 16 == 0 || offset > 1000) offset = random() % 1001;
      std::string out(random() % 40, '\0');
      const std::string wanted = bytes.substr(offset, out.size());
      out.resize(file->Read(offset, absl::MakeSpan(out)).value());
      EXPECT_EQ(out, wanted) << "at " << offset;
      offset += out.size();
    }
  }
  FaultyFileSystem::Get().SetRemote(false);
}

TEST(CacheFaults, LeaveNothingThatALaterRunWouldMisread) {
  const std::string directory = NewDirectory();
  const std::string cached =
      absl::StrCat(Cached(kMany, Faulty(directory + "c")), kSample);
  const Results whole = RunOnce(absl::StrCat(kMany, kSample));
  for (const Fault fault : kFailures) {
    for (const bool is_filled : {true, false}) {
      const auto reset = [&] {
        EXPECT_EQ(RunOnce(cached), whole);
        EXPECT_THAT(NamesIn(directory), ElementsAre("c.headrace"));
        if (!is_filled) std::filesystem::remove(directory + "c.headrace");
      };
      const auto run = [&] { ExpectWholeOrError(RunOnce(cached), whole); };
      reset();
      EXPECT_GT(AtEveryOperation(fault, run, reset), 3);
    }
  }
}

TEST(CacheFaults, InTheSourceAreNotKept) {
  const std::string directory = NewDirectory();
  Write(directory + "a", "1\n2\n");
  const std::string cached =
      Cached(Lines(Faulty(directory + "a")), directory + "c");
  const auto reset = [&] {
    EXPECT_EQ(Joined(cached), R"("1" "2")");
    std::filesystem::remove(directory + "c.headrace");
  };
  for (const Fault fault : kFailures) {
    EXPECT_GT(AtEveryOperation(fault, [&] { RunOnce(cached); }, reset), 2);
  }
}

TEST(SaveFaults, LeaveTheOldSaveOrGiveTheNew) {
  const std::string directory = NewDirectory();
  const std::string loaded = absl::StrCat(Loaded(directory), kSample);
  const Results whole = RunOnce(absl::StrCat(kMany, kSample));
  const Results old = {"999"};
  absl::Status status;
  const auto save = [&] { return Save(kMany, Faulty(directory)); };
  const auto reset = [&] {
    EXPECT_THAT(Save("range(1000)", directory), IsOk());
    EXPECT_THAT(NamesIn(directory), ElementsAre("dataset.headrace"));
  };
  const auto check = [&] {
    EXPECT_EQ(RunOnce(loaded), status.ok() ? whole : old) << status;
    reset();
  };
  reset();
  for (const Fault fault : kFailures) {
    EXPECT_GT(AtEveryOperation(fault, [&] { status = save(); }, check), 8);
  }
  // Meanwhile a reader sees the old save, and another writer is not held up.
  const auto meanwhile = [&] {
    EXPECT_EQ(RunOnce(loaded), old);
    EXPECT_THAT(Save("range(1000)", directory), IsOk());
    FaultyFileSystem::Get().Disarm();
  };
  const auto run = [&] {
    status = RunStalled(save, meanwhile);
    EXPECT_THAT(status, IsOk());
  };
  EXPECT_GT(AtEveryOperation(Fault::kStall, run, check), 8);
}

}  // namespace
}  // namespace headrace::stored
