// Runs the fuzz targets on their corpus. A file's name says whether it must be
// read without an error (good_) or not (bad_).

#include <chrono>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/tests/fuzz/harness.h"
#include "headrace/tests/fuzz/targets.h"

namespace headrace::fuzz {
namespace {

struct Target {
  const char* name;
  bool (*run)(std::string_view);
};

class Corpus : public testing::TestWithParam<Target> {
 protected:
  Corpus() { LowerLimits(); }

  // The contents of each file, by name.
  static std::map<std::string, std::string> Files() {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(
             std::string("tests/fuzz/corpus/") + GetParam().name)) {
      files[entry.path().filename()] =
          ReadWholeFile(entry.path().string()).value().view();
    }
    return files;
  }
};

TEST_P(Corpus, IsReadOrRefusedAsNamed) {
  SetPatience(std::chrono::minutes(1));
  int good = 0;
  int bad = 0;
  for (const auto& [name, bytes] : Files()) {
    const bool is_good = name.starts_with("good_");
    ++(is_good ? good : bad);
    EXPECT_EQ(GetParam().run(bytes), is_good) << name;
  }
  EXPECT_GT(good, 0);
  EXPECT_GT(bad, 0);
}

// The targets abort if a promise is broken.
TEST_P(Corpus, KeepsItsPromisesWhenDamaged) {
  SetPatience(std::chrono::milliseconds(20));
  std::mt19937 random(1);
  int refused = 0;
  for (const auto& [name, bytes] : Files()) {
    for (int trial = 0; trial < 20; ++trial) {
      std::string damaged = bytes;
      damaged[random() % damaged.size()] ^=
          static_cast<char>(1 << random() % 8);
      if (trial % 4 == 0) damaged.resize(random() % damaged.size());
      refused += GetParam().run(damaged) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Fuzz, Corpus,
    testing::Values(Target{"audio", FuzzAudio}, Target{"cache", FuzzCache},
                    Target{"checkpoint", FuzzCheckpoint},
                    Target{"csv", FuzzCsv}, Target{"example", FuzzExample},
                    Target{"graph", FuzzGraph}, Target{"image", FuzzImage},
                    Target{"json", FuzzJson},
                    Target{"record_index", FuzzRecordIndex},
                    Target{"records", FuzzRecords}, Target{"tar", FuzzTar},
                    Target{"tensor_proto", FuzzTensorProto},
                    Target{"tokens", FuzzTokens}, Target{"wav", FuzzWav}),
    [](const auto& target) { return target.param.name; });

}  // namespace
}  // namespace headrace::fuzz
