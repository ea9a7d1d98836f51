#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "headrace/framework/io/data_files.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/patterns.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using Names = std::vector<std::string>;

class NamesTest : public testing::Test {
 protected:
  ~NamesTest() override { std::filesystem::remove_all(root_); }

  void Write(const Names& names) {
    for (const std::string& name : names) {
      const std::filesystem::path path = root_ + name;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path) << "";
    }
  }

  std::string Shown(const absl::StatusOr<Names>& names) const {
    if (!names.ok()) return names.status().ToString();
    return absl::StrReplaceAll(absl::StrJoin(*names, " "), {{root_, ""}});
  }
  std::string Match(const std::string& pattern) const {
    return Shown(MatchFiles(root_ + pattern));
  }
  std::string Find(const std::string& name, const Names& suffixes = {}) const {
    return Shown(FindDataFiles({root_ + name}, suffixes));
  }

  const std::string root_ = testing::TempDir() + "names_test/";
};

TEST_F(NamesTest, MatchesEachPartOfAPattern) {
  Write({"b/2.x", "a/1.x", "a/10.y", "a/deep/3.x", "c", "[d]/*"});
  EXPECT_EQ(Match("*/*.x"), "a/1.x b/2.x");
  EXPECT_EQ(Match("a/??.*"), "a/10.y");
  EXPECT_EQ(Match("[!a]/[0-9].x"), "b/2.x");
  EXPECT_EQ(Match("*/deep/3.x"), "a/deep/3.x");
  EXPECT_EQ(Match(R"(\[d\]/\*)"), "[d]/*");
  EXPECT_EQ(Match("c"), "c");
  EXPECT_EQ(Match("a/*"), "a/1.x a/10.y a/deep");
  for (const char* pattern : {"absent", "absent/*", "c/*", "c/d", "*.z", "["})
    EXPECT_EQ(Match(pattern), "") << pattern;
  EXPECT_THAT(MatchFiles("file://" + root_ + "b/*").value(),
              ElementsAre("file://" + root_ + "b/2.x"));
}

TEST_F(NamesTest, TwoStarsAreAnyNumberOfFolders) {
  Write({"1.x", "a/2.x", "a/b/3.x", "a/b/4.y", ".git/5.x", "a/._2.x",
         "a/_temporary/0/2.x"});
  EXPECT_EQ(Match("**/*.x"), "1.x a/2.x a/b/3.x");
  EXPECT_EQ(Match("**.x"), "1.x a/2.x a/b/3.x");
  EXPECT_EQ(Match("**/**/*.x"), "1.x a/2.x a/b/3.x");
  EXPECT_EQ(Match("a/**"), "a/2.x a/b/3.x a/b/4.y");
  EXPECT_EQ(Match("**/b/*"), "a/b/3.x a/b/4.y");
  EXPECT_EQ(Match("**/4.y"), "a/b/4.y");
}

TEST_F(NamesTest, OnlyADotMatchesAHiddenName) {
  Write({"0.tar", "._0.tar", ".cache/1.tar"});
  EXPECT_EQ(Match("*"), "0.tar");
  EXPECT_EQ(Match("*/*"), "");
  EXPECT_EQ(Match(".*.tar"), "._0.tar");
  EXPECT_EQ(Match(".cache/*"), ".cache/1.tar");
}

TEST_F(NamesTest, ANameThatExistsStandsForItself) {
  Write({"s[1].png", "s1.png", "s2.png", "v[2]/a.x", "v2/b.x", "{a,b}/c", "a/c",
         "what?", "whatX", R"(back\slash)"});
  EXPECT_EQ(Match("s[1].png"), "s[1].png");
  EXPECT_EQ(Match("s[2].png"), "s2.png");
  EXPECT_EQ(Match("v[2]/*.x"), "v[2]/a.x");
  EXPECT_EQ(Match("**/s[1].png"), "s[1].png");
  EXPECT_EQ(Match("{a,b}/*"), "{a,b}/c");
  EXPECT_EQ(Match("what?"), "what?");
  EXPECT_EQ(Match(R"(back\slash)"), R"(back\slash)");
}

TEST_F(NamesTest, LinksAreFollowedButNoFolderComesTwice) {
  Write({"top/a/1.x", "elsewhere/2.x"});
  std::filesystem::create_symlink("loop", root_ + "top/loop");
  std::filesystem::create_symlink("..", root_ + "top/a/up");
  std::filesystem::create_symlink("a", root_ + "top/latest");
  std::filesystem::create_symlink("../elsewhere", root_ + "top/more");
  EXPECT_EQ(Match("top/**/*.x"), "top/a/1.x top/more/2.x");
  EXPECT_EQ(Match("top/*/1.x"), "top/a/1.x top/latest/1.x");
}

TEST_F(NamesTest, BracesAreTheirChoicesInOrder) {
  EXPECT_EQ(Find("{b,a}-{09..10}"), "b-09 b-10 a-09 a-10");
  EXPECT_EQ(Find("{10..9}{}{x}"), "10{}{x} 9{}{x}");
  Write({"1.jpg", "2.png"});
  EXPECT_EQ(Match("*.{png,jpg,gif}"), "1.jpg 2.png");
  EXPECT_THAT(FindDataFiles({"{0..99999}{0..99999}"}),
              FailsWith(StatusCode::kInvalidArgument, "the limit is"));
}

TEST_F(NamesTest, AFolderMeansItsDataFiles) {
  Write({"t/k=1/p-0.pq", "t/k=2/p-0.PQ.gz", "t/_id.pq", "t/_SUCCESS",
         "t/.p.pq.crc", "t/_temporary/0/p.pq", "t/README.md", "t/info.json",
         "t/old.pq.bak"});
  const std::string data = "t/_id.pq t/k=1/p-0.pq t/k=2/p-0.PQ.gz";
  EXPECT_EQ(Find("t", {".pq"}), data);
  EXPECT_EQ(Find("t/", {".pq"}), data);
  EXPECT_EQ(Find("t/k=*", {".pq"}), "t/k=1/p-0.pq t/k=2/p-0.PQ.gz");
  EXPECT_EQ(Find("t/_S*"), "t/_SUCCESS");
  Write({"plain/part-0", "plain/part-1", "plain/_SUCCESS"});
  EXPECT_EQ(Find("plain", {".pq"}), "plain/part-0 plain/part-1");
  EXPECT_EQ(Find("plain/*"), "plain/part-0 plain/part-1");
}

TEST_F(NamesTest, WhatStandsForNoDataIsAnError) {
  Write({"empty/_SUCCESS", "delta/_delta_log/0.json", "delta/p.pq", "a.x"});
  for (const char* name : {"empty", "*.z"}) {
    EXPECT_THAT(FindDataFiles({root_ + "a.x", root_ + name}),
                FailsWith(StatusCode::kNotFound, name));
  }
  for (const char* name : {"delta", "delta/*"}) {
    EXPECT_THAT(FindDataFiles({root_ + name}),
                FailsWith(StatusCode::kFailedPrecondition, "versioned table"));
  }
  EXPECT_EQ(Find("absent"), "absent");
}

// Holds a/0, a/1 and b/0 behind any tail, and fails its nth request.
class Store final : public FileSystem {
 public:
  int until_failure = -1;

 private:
  absl::StatusOr<std::string_view> Ask(std::string_view path) {
    if (until_failure-- == 0) return absl::FailedPreconditionError("expired");
    path = absl::StripPrefix(path, "store://");
    return absl::StripSuffix(path.substr(0, path.find("::")), "/");
  }
  absl::StatusOr<FileInfo> Stat(std::string_view path) override {
    HR_ASSIGN_OR_RETURN(const std::string_view name, Ask(path));
    if (name == "a" || name == "b") return FileInfo{.is_directory = true};
    if (name == "a/0" || name == "a/1" || name == "b/0") return FileInfo();
    return absl::NotFoundError(path);
  }
  absl::StatusOr<Names> List(std::string_view path) override {
    HR_ASSIGN_OR_RETURN(const std::string_view name, Ask(path));
    if (name.empty()) return Names{"b/", "a/"};
    if (name == "a") return Names{"1", "0"};
    if (name == "b") return Names{"0"};
    return absl::NotFoundError(path);
  }
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    return absl::PermissionDeniedError(path);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    return absl::PermissionDeniedError(path);
  }
};

TEST(Stores, AFailedRequestNeverShortensTheList) {
  const auto store = std::make_shared<Store>();
  RegisterFileSystem("store", store);
  for (const char* pattern : {"store://*/*", "store://**", "store://[ab]/0",
                              "store://*/0", "store://{a,b}/?"}) {
    store->until_failure = -1;
    const Names all = MatchFiles(pattern).value();
    EXPECT_GE(all.size(), 2) << pattern;
    int failures = 0;
    for (int request = 0; request < 12; ++request) {
      store->until_failure = request;
      const absl::StatusOr<Names> found = MatchFiles(pattern);
      failures += !found.ok();
      if (found.ok()) {
        EXPECT_EQ(*found, all) << pattern << request;
      }
    }
    EXPECT_GT(failures, 0) << pattern;
  }
}

TEST(Stores, TheTailOfAUrlIsNoPattern) {
  RegisterFileSystem("store", std::make_shared<Store>());
  EXPECT_THAT(MatchFiles("store://a/*::s3://b/[1].zip").value(),
              ElementsAre("store://a/0::s3://b/[1].zip",
                          "store://a/1::s3://b/[1].zip"));
  EXPECT_THAT(FindDataFiles({"store://b::x.zip"}).value(),
              ElementsAre("store://b/0::x.zip"));
  EXPECT_FALSE(HasWildcards("https://host/a.tar?X-Amz-Date=1&b=*"));
  EXPECT_FALSE(HasWildcards("http://[::1]:80/a.tar"));
  EXPECT_TRUE(HasWildcards("s3://bucket/a-?.tar"));
}

}  // namespace
}  // namespace headrace
