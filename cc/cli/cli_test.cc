#include "headrace/cc/cli/cli.h"

#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace headrace {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::StartsWith;

constexpr std::string_view kGraph = "range(5) | skip(0) | batch(2)";

// What the command printed, or its exit status and its errors.
std::string Command(std::string_view line, std::string_view input = kGraph) {
  const std::vector<std::string> arguments =
      absl::StrSplit(line, ' ', absl::SkipEmpty());
  std::istringstream in{std::string(input)};
  std::ostringstream out, errors;
  const int status = RunCommand(arguments, in, out, errors);
  return status == 0 ? out.str() : absl::StrCat(status, " ", errors.str());
}

TEST(Optimize, RunsTheDefaultPassesOrThoseNamed) {
  EXPECT_EQ(Command("optimize -"),
            "range(5)\n  | batch(2, parallel_copy=true)\n"
            "  | prefetch(-1, legacy_autotune=false)\n");
  EXPECT_EQ(Command("optimize - --passes slack --config=slack:slack_period:2",
                    "range(5) | prefetch(1)"),
            "range(5)\n  | prefetch(1, slack_period=2)\n");
}

TEST(Optimize, ConvertsBetweenFormatsAndFiles) {
  const std::string path = testing::TempDir() + "/graph";
  for (const std::string format : {"binary", "pbtxt", "text"}) {
    EXPECT_EQ(Command("optimize - --passes= --format=" + format +
                      " --output=" + path),
              "");
    EXPECT_EQ(Command("fingerprint " + path), Command("fingerprint -"));
  }
}

TEST(Input, MayHaveAByteOrderMarkAndWindowsLineEnds) {
  for (const std::string format : {"pbtxt", "text"}) {
    const std::string text = Command("optimize - --passes= --format=" + format);
    EXPECT_EQ(Command("fingerprint -",
                      "\xef\xbb\xbf# A comment\r\n" +
                          absl::StrReplaceAll(text, {{"\n", "\r\n"}})),
              Command("fingerprint -"));
  }
  EXPECT_THAT(Command("run -", "\xff\xfer"), HasSubstr("UTF-16"));
}

TEST(Explain, SaysWhatFiredAndWhatIsOff) {
  EXPECT_THAT(Command("explain -"),
              AllOf(HasSubstr("noop_elimination: 1 change"),
                    HasSubstr("SkipDataset was removed"),
                    ContainsRegex("Nothing matches: [a-z_, ]*map_fusion"),
                    HasSubstr("Off: auto_shard")));
}

TEST(Explain, KeepsNamesInsideTheirGraphvizLabels) {
  EXPECT_THAT(
      Command("explain - --format=dot",
              R"(range(5, name="\"]; x [image=\"&lt;\\N\n\\"))"),
      HasSubstr(R"(label="range\n\"]; x [image=\"&amp;lt;\\\\N\\n\\\\\n)"));
}

TEST(Fingerprint, GivesSixteenDigits) {
  EXPECT_THAT(Command("fingerprint -"), MatchesRegex("[0-9a-f]{16}\n"));
  const std::string prefetched = absl::StrCat(kGraph, " | prefetch(1)");
  EXPECT_NE(Command("fingerprint -", prefetched), Command("fingerprint -"));
  EXPECT_EQ(Command("fingerprint - --output-key", prefetched),
            Command("fingerprint - --output-key"));
}

TEST(Run, PrintsElementsUpToALimit) {
  EXPECT_THAT(Command("run - --print"), AllOf(StartsWith("[0,1]\n[2,3]\n[4]\n"),
                                              HasSubstr("3 elements")));
  const std::string_view endless = "range(5) | repeat(-1)";
  EXPECT_THAT(Command("run - --limit=7", endless), HasSubstr("7 elements"));
  EXPECT_THAT(Command("run -", endless), HasSubstr("needs --limit"));
}

TEST(Errors, HaveTheirOwnExitStatus) {
  for (const char* line : {"", "fly -", "run", "run a b", "run - --passes=a",
                           "run - --limit", "run - --print=1", "run - --"}) {
    EXPECT_THAT(Command(line), StartsWith("2 headrace: ")) << line;
  }
  const std::string folder = testing::TempDir();
  for (const std::string& line : std::vector<std::string>{
           "run " + folder, "run " + folder + "/missing", "run - --limit=-1",
           "optimize - --passes=fly", "optimize - --format=xml",
           "optimize - --output=" + folder, "explain - --format=xml"}) {
    EXPECT_THAT(Command(line), StartsWith("1 headrace: ")) << line;
  }
  EXPECT_THAT(Command("run -", ""), HasSubstr("line 1, column 1"));
  EXPECT_THAT(Command("run -", "Neg(1)"), HasSubstr("not a dataset"));
  EXPECT_THAT(Command("run -", "range(2) | map(fn(x) { FloorDiv(1, x) })"),
              StartsWith("1 headrace: "));
  EXPECT_THAT(Command("run --help"), StartsWith("Usage"));
}

}  // namespace
}  // namespace headrace
