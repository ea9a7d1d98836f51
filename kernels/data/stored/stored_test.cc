#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "headrace/framework/io/file_system.h"
#include "headrace/kernels/data/stored/stored_file.h"
#include "headrace/kernels/data/stored/stored_testing.h"

namespace headrace::stored {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAreArray;

constexpr std::string_view kFailing =
    "range(4) | map(fn(x) { FloorDiv(6, Sub(x, 2)) })";
constexpr std::string_view kGlobalShuffle = " | global_shuffle(1, 2)";

std::string Contents(const std::string& path) {
  return std::string(ReadWholeFile(path).value().view());
}

// It differs for each time that a cache is written.
uint64_t PassOf(const std::string& cache) {
  return StoredFile::Open(cache + ".headrace").value()->manifest().pass();
}

TEST(FileCache, GivesItsInputsResults) {
  ExpectDataset(Cached("range(0)", NewDirectory() + "c"), "");
  ExpectDataset(Cached("range(3)", NewDirectory() + "c") + " | repeat(2)",
                "0 1 2 0 1 2");
  ExpectDataset(Cached(kFailing, NewDirectory() + "new/c"),
                "-3 -6 !INVALID_ARGUMENT 6");
  ExpectDataset(
      absl::StrCat("range(3) | _snapshot(", Quoted(NewDirectory()), ")"),
      "0 1 2");
}

TEST(FileCache, ServesAPipelineThatDiffersOnlyInSpeed) {
  const std::string cache = NewDirectory() + "c";
  EXPECT_EQ(Joined(Cached("range(3)", cache)), "0 1 2");
  const uint64_t pass = PassOf(cache);
  EXPECT_EQ(Joined(Cached("range(3) | prefetch(2)", cache)), "0 1 2");
  EXPECT_EQ(PassOf(cache), pass);
  EXPECT_EQ(Joined(Cached("range(2)", cache)), "0 1");
  EXPECT_NE(PassOf(cache), pass);
}

TEST(FileCache, IsPublishedOnlyWhenWhole) {
  const std::string directory = NewDirectory();
  const auto take = [&](int count) {
    const DatasetPtr dataset =
        MakeDataset(Cached("range(5)", directory + "c")).value();
    ReadResults(*Pipeline::Create(dataset, {.rewrite = false}).value(), count);
  };
  take(4);
  EXPECT_THAT(NamesIn(directory), IsEmpty());
  take(5);
  EXPECT_THAT(NamesIn(directory), ElementsAre("c.headrace"));
}

TEST(FileCache, SeesEveryKindOfSourceChange) {
  const std::string data = NewDirectory();
  const std::string read = absl::StrCat("range(1) | map(fn(x) { ReadFile(",
                                        Quoted(data + "a"), ") })");
  const std::string listed = absl::StrCat(
      "range(1) | map(fn(x) { MatchingFiles(", Quoted(data + "*"), ") })");
  const std::string inner_file =
      Cached(Lines(data + "a"), NewDirectory() + "c");
  const std::string inner_memory = Cached(Lines(data + "a"), "");
  int version = 0;
  for (const std::string& input :
       {Lines(data + "a"), read, listed, inner_file, inner_memory}) {
    SCOPED_TRACE(input);
    const std::string cached = Cached(input, NewDirectory() + "c");
    for (int round = 0; round < 2; ++round) {
      // Of the same size, and perhaps within one tick of the clock.
      Write(data + "a", absl::StrCat(++version % 10));
      Write(absl::StrCat(data, "b", version), "");
      const std::string wanted = Joined(input);
      EXPECT_EQ(Joined(cached), wanted);
      EXPECT_EQ(Joined(cached), wanted);
    }
  }
}

TEST(FileCache, SeesAnIgnoredFileAppear) {
  const std::string directory = NewDirectory();
  const std::string cached =
      Cached(Lines(directory + "a") + " | ignore_errors()", directory + "c");
  EXPECT_EQ(Joined(cached), "");
  Write(directory + "a", "x");
  EXPECT_EQ(Joined(cached), R"("x")");
}

TEST(FileCache, RecoversFromDamageToAnyByte) {
  const std::string cache = NewDirectory() + "c";
  const std::string cached = Cached("range(3)", cache);
  RunOnce(cached);
  const std::string whole = Contents(cache + ".headrace");
  // Another magic or version is taken for someone else's file.
  for (size_t at = 16; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 1;
    Write(cache + ".headrace", damaged);
    EXPECT_THAT(Joined(cached),
                testing::AnyOf("0 1 2", "!DATA_LOSS !DATA_LOSS !DATA_LOSS"));
    EXPECT_EQ(Joined(cached), "0 1 2") << at;
    Write(cache + ".headrace", whole.substr(0, at));
    EXPECT_EQ(Joined(cached), "0 1 2") << at;
  }
}

TEST(FileCache, LeavesAForeignFileAlone) {
  const std::string cache = NewDirectory() + "c";
  Write(cache + ".headrace", "these are somebody's notes");
  EXPECT_THAT(FirstError(Cached("range(3)", cache)),
              FailsWith(StatusCode::kFailedPrecondition, "c.headrace"));
  EXPECT_EQ(Contents(cache + ".headrace"), "these are somebody's notes");
}

TEST(FileCache, ResumesWithTheSameDrawsIfItsFileIsGone) {
  const std::string cache = NewDirectory() + "c";
  const std::string text =
      Cached("range(6) | shuffle(6)", cache) + " | repeat(3)";
  const auto first = Pipeline::Create(MakeDataset(text).value(), {}).value();
  std::vector<PipelinePosition> positions;
  std::vector<std::string> results;
  for (int i = 0; i < 18; ++i) {
    positions.push_back(first->Save().value());
    results.push_back(ReadResults(*first, 1).at(0));
  }
  for (int i = 0; i < 18; ++i) {
    std::filesystem::remove(cache + ".headrace");
    HR_ASSERT_OK_AND_ASSIGN(const auto resumed,
                            Pipeline::Create(MakeDataset(text).value(),
                                             {.position = &positions[i]}));
    EXPECT_EQ(ReadResults(*resumed),
              std::vector(results.begin() + i, results.end()));
  }
}

TEST(FileCache, RefusesToResumeAnotherRunsDraws) {
  const std::string cache = NewDirectory() + "c";
  const std::string text = Cached("range(6) | shuffle(6)", cache);
  RunOnce(text);
  const DatasetPtr dataset = MakeDataset(text).value();
  const auto reader = Pipeline::Create(dataset, {}).value();
  ReadResults(*reader, 2);
  const PipelinePosition position = reader->Save().value();
  EXPECT_THAT(Pipeline::Create(dataset, {.position = &position}), IsOk());
  std::filesystem::remove(cache + ".headrace");
  EXPECT_THAT(Pipeline::Create(dataset, {.position = &position}),
              FailsWith(StatusCode::kFailedPrecondition, "no longer there"));
}

TEST(RandomAccess, ComesWithEachWayOfStoring) {
  const std::string odd =
      "range(20) | filter(fn(x) { Equal(FloorMod(x, 2), 1) })";
  const std::string saved = NewDirectory();
  ASSERT_THAT(Save(odd, saved), IsOk());
  const std::vector<std::string> wanted =
      RunOnce(absl::StrCat("range(1, 20, 2)", kGlobalShuffle));
  ASSERT_THAT(wanted, SizeIs(10));
  for (const std::string& stored :
       {Cached(odd, ""), Cached(odd, NewDirectory() + "c"), Loaded(saved)}) {
    EXPECT_THAT(CheckedResults(absl::StrCat(stored, kGlobalShuffle)),
                UnorderedElementsAreArray(wanted));
  }
}

TEST(Load, TakesTheShardsInTurn) {
  const std::string saved = NewDirectory();
  ASSERT_THAT(Save("range(9) | map(fn(x) { Minimum(FloorDiv(x, 2), 2), x })",
                   saved, {{"sharded", true}}),
              IsOk());
  ExpectDataset(Loaded(saved), "0 2 4 1 3 5 6 7 8");
  ExpectDataset(Loaded(saved, 1), "2 3");
  EXPECT_THAT(FirstError(Loaded(saved, 3)),
              FailsWith(StatusCode::kInvalidArgument, "no shard 3"));
}

TEST(Load, LosesOnlyTheDamagedBlock) {
  const std::string saved = NewDirectory();
  const std::string path = saved + "dataset.headrace";
  ASSERT_THAT(Save("range(20000)", saved), IsOk());
  const auto block =
      StoredFile::Open(path).value()->manifest().shards(0).blocks(1);
  std::string bytes = Contents(path);
  bytes[block.offset() + 100] ^= 1;
  Write(path, bytes);
  const auto results = ReadResults(
      *Pipeline::Create(MakeDataset(Loaded(saved)).value(), {}).value(), 30000);
  ASSERT_THAT(results, SizeIs(20000));
  EXPECT_EQ(std::ranges::count(results, "!DATA_LOSS"), block.results());
  EXPECT_EQ(results.back(), "19999");
}

TEST(Load, NamesWhatIsWrongWithTheFile) {
  const std::string saved = NewDirectory();
  const std::string path = saved + "dataset.headrace";
  EXPECT_THAT(FirstError(Loaded(saved)),
              FailsWith(StatusCode::kNotFound, "no finished save"));
  ASSERT_THAT(Save("range(3)", saved), IsOk());
  std::string bytes = Contents(path);
  Write(path, bytes.substr(0, bytes.size() - 1));
  EXPECT_THAT(FirstError(Loaded(saved)),
              FailsWith(StatusCode::kDataLoss, path));
  bytes[8] = 2;
  Write(path, bytes);
  EXPECT_THAT(FirstError(Loaded(saved)),
              FailsWith(StatusCode::kUnimplemented, "format 2"));
}

TEST(Save, MayReplaceItsOwnSource) {
  const std::string saved = NewDirectory();
  ASSERT_THAT(Save("range(3)", saved), IsOk());
  const DatasetPtr before = MakeDataset(Loaded(saved)).value();
  ASSERT_THAT(Save(Loaded(saved) + " | map(fn(x) { Mul(x, 2) })", saved),
              IsOk());
  EXPECT_EQ(Joined(Loaded(saved)), "0 2 4");
  EXPECT_THAT(CheckedResults(before), ElementsAre("0", "1", "2"));
}

TEST(Save, KeepsTheEarlierSaveIfItFails) {
  const std::string saved = NewDirectory();
  ASSERT_THAT(Save("range(2)", saved), IsOk());
  EXPECT_THAT(Save(kFailing, saved),
              FailsWith(StatusCode::kInvalidArgument, ""));
  EXPECT_THAT(Save("range(2) | repeat(-1)", saved),
              FailsWith(StatusCode::kInvalidArgument, "no end"));
  EXPECT_EQ(Joined(Loaded(saved)), "0 1");
  EXPECT_THAT(NamesIn(saved), ElementsAre("dataset.headrace"));
}

TEST(Format, SurvivesAnyChangedByteWithoutItsChecksums) {
  const std::string saved = NewDirectory();
  for (const char* compression : {"", "AUTO"}) {
    ASSERT_THAT(Save("range(30) | map(fn(x) { x, AsString([1, 2]) })", saved,
                     {{"compression", compression}}),
                IsOk());
    const std::string whole = Contents(saved + "dataset.headrace");
    EXPECT_THAT(CheckStoredBytes(whole, true), IsOk());
    for (size_t at = 0; at < whole.size(); ++at) {
      for (const int flip : {0x01, 0x7f, 0x80}) {
        std::string damaged = whole;
        damaged[at] = static_cast<char>(damaged[at] ^ flip);
        EXPECT_FALSE(CheckStoredBytes(damaged, true).ok()) << at;
        CheckStoredBytes(damaged, false).IgnoreError();
      }
    }
  }
}

}  // namespace
}  // namespace headrace::stored
