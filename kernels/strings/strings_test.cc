#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/lookup/table.h"

namespace headrace {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

Tensor Strings(const std::vector<std::string>& values) {
  return MakeStrings({std::ssize(values)}, values);
}

Tensor Ints(const std::vector<int64_t>& values) {
  return MakeTensor<int64_t>({std::ssize(values)}, values);
}

AttrValue List(const std::vector<int64_t>& values) {
  return AttrValue::ListOf(values);
}

std::string RandomText(std::mt19937& random, std::string_view alphabet,
                       size_t max_size) {
  std::string text(random() % max_size, '\0');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

// The values are TensorFlow's. The lengths reach every branch of each hash.
TEST(HashBuckets, NeverChange) {
  std::vector<std::string> texts;
  for (const int size : {0, 3, 7, 16, 32, 64, 65, 200}) {
    std::string& text = texts.emplace_back();
    for (int i = 0; i < size; ++i) text += static_cast<char>(i * 37);
  }
  const auto buckets = [&](std::string_view op, AttrMap attrs = {}) {
    attrs.Set("num_buckets", kMax);
    const Tensor result = RunOp(op, {Strings(texts)}, attrs).value()[0];
    return std::vector(result.flat<int64_t>().begin(),
                       result.flat<int64_t>().end());
  };
  EXPECT_THAT(buckets("StringToHashBucketFast"),
              testing::ElementsAre(1936946117179621456, 2979360857936615334,
                                   816605918622220266, 8911042968767052299,
                                   9085333801031185542, 2926297457400977790,
                                   3347718308884560895, 6997505605766125343));
  EXPECT_THAT(buckets("StringToHashBucket"),
              testing::ElementsAre(105434511174508092, 8804258159876736378,
                                   944766454418409391, 5285210187921005614,
                                   1293233976845607261, 1850430052395510977,
                                   844542499657551926, 4059115620843107895));
  EXPECT_THAT(buckets("StringToHashBucketStrong", {{"key", List({12, 34})}}),
              testing::ElementsAre(6739216557779345004, 8485313665207532104,
                                   4477136917726204507, 3957320979746421448,
                                   7865984014861133266, 6033690471897869560,
                                   6616712765194764940, 3992171092904375687));
}

TEST(HashBuckets, CheckTheirAttributes) {
  EXPECT_EQ(RunOpToText("StringToHashBucketFast", {Strings({"a"})},
                        {{"num_buckets", 1}}),
            "int64[1] [0]");
  EXPECT_THAT(RunOpToText("StringToHashBucketFast", {Strings({})},
                          {{"num_buckets", 0}}),
              HasSubstr("must be positive"));
  EXPECT_THAT(RunOpToText("StringToHashBucketStrong", {Strings({})},
                          {{"num_buckets", 1}, {"key", List({1})}}),
              HasSubstr("two integers"));
}

TEST(Substr, TakesExtremePositionsAndLengths) {
  const auto substr = [](int64_t position, int64_t count, const char* unit) {
    return RunOpToText("Substr",
                       {Tensor::Scalar("éab"), Tensor::Scalar(position),
                        Tensor::Scalar(count)},
                       {{"unit", unit}});
  };
  EXPECT_EQ(substr(-2, kMax, "BYTE"), R"(string[] "ab")");
  EXPECT_EQ(substr(2, kMin, "BYTE"), R"(string[] "ab")");
  EXPECT_EQ(substr(1, kMax, "UTF8_CHAR"), R"(string[] "ab")");
  EXPECT_EQ(substr(1, -1, "UTF8_CHAR"), R"(string[] "")");
  EXPECT_THAT(substr(kMin, 1, "BYTE"), HasSubstr("is outside"));
  EXPECT_THAT(substr(4, 1, "UTF8_CHAR"), HasSubstr("has length 3"));
}

TEST(Split, LimitsSplitsAsTensorFlowDoes) {
  const auto split = [](const char* separator, int limit) {
    return RunOpToText("_StringSplitToRagged",
                       {Strings({" a b ", "c", ""}), Tensor::Scalar(separator)},
                       {{"maxsplit", limit}});
  };
  EXPECT_EQ(split("", -1), R"(string[3] ["a","b","c"]; int64[4] [0,2,3,3])");
  EXPECT_EQ(split("", 0), R"(string[3] [" a b ","c",""]; int64[4] [0,1,2,3])");
  EXPECT_EQ(split("", 1), R"(string[4] ["a","b ","c",""]; int64[4] [0,2,4,4])");
  EXPECT_EQ(split(" ", 1),
            R"(string[4] ["","a b ","c",""]; int64[4] [0,2,3,4])");
}

TEST(Split, FindsTheWordsThatAPlainLoopDoes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Tensor text =
        Strings({RandomText(random, trial % 2 ? "a " : "abcdefg\t", 800)});
    EXPECT_EQ(RunOpToText("StringSplitV2", {text, Tensor::Scalar("")}),
              RunOpToText("StringSplit", {text, Tensor::Scalar(" \t")}));
  }
}

TEST(Split, KeepsWordsOfEveryLength) {
  for (size_t size = 1; size < 30; ++size) {
    const std::string word(size, 'w');
    EXPECT_EQ(RunOpToText("_StringSplitToRagged",
                          {Strings({absl::StrCat(word, " x ", word)}),
                           Tensor::Scalar("")}),
              absl::StrCat("string[3] [\"", word, "\",\"x\",\"", word,
                           "\"]; int64[2] [0,3]"));
  }
}

TEST(Join, ChecksShapesAndAxes) {
  const Tensor square = MakeStrings({2, 2}, {"a", "b", "c", "d"});
  const auto reduce = [](const Tensor& input,
                         const std::vector<int32_t>& axes) {
    return RunOpToText("ReduceJoin",
                       {input, MakeTensor<int32_t>({std::ssize(axes)}, axes)});
  };
  EXPECT_EQ(reduce(square, {0, -1}), R"(string[] "acbd")");
  EXPECT_EQ(reduce(MakeStrings({0, 2}, {}), {0}), R"(string[2] ["",""])");
  EXPECT_THAT(reduce(square, {1, -1}), HasSubstr("given twice"));
  EXPECT_THAT(reduce(square, {2}), StartsWith("INVALID_ARGUMENT"));
  EXPECT_THAT(
      RunOpToText("StringJoin", {square, Strings({"", "", ""})}, {}, {2}),
      StartsWith("INVALID_ARGUMENT"));
}

TEST(UnsortedSegmentJoin, PutsNoSeparatorAfterLeadingEmptyStrings) {
  const auto join = [](const std::vector<int64_t>& ids) {
    return RunOpToText(
        "UnsortedSegmentJoin",
        {Strings({"", "a", "", "b"}), Ints(ids), Tensor::Scalar(2)},
        {{"separator", "+"}});
  };
  EXPECT_EQ(join({1, 1, 1, 1}), R"(string[2] ["","a++b"])");
  EXPECT_THAT(join({0, 0, 0, 2}), HasSubstr("segment id 2"));
  EXPECT_THAT(join({0}), HasSubstr("must start with"));
}

TEST(NGrams, ChecksSplitsAndWidths) {
  const auto ngrams = [](const std::vector<int64_t>& splits, int64_t width) {
    return RunOpToText("StringNGrams", {Strings({"a", "b"}), Ints(splits)},
                       {{"separator", "-"},
                        {"ngram_widths", List({width})},
                        {"left_pad", "<"},
                        {"right_pad", ">"},
                        {"pad_width", -1},
                        {"preserve_short_sequences", false}});
  };
  EXPECT_EQ(ngrams({0, 2}, 2),
            R"(string[3] ["<-a","a-b","b->"]; int64[2] [0,3])");
  EXPECT_THAT(ngrams({0, 3, 2}, 2), HasSubstr("ends before that"));
  EXPECT_THAT(ngrams({}, 2), HasSubstr("not empty"));
  EXPECT_THAT(ngrams({0, 2}, kMax), HasSubstr("must be between"));
}

TEST(RegexReplace, ShortcutMatchesRe2) {
  std::mt19937 random(1);
  for (const char* pattern :
       {"[a-c]", "[^\\w ]+", "\\s+", "[[:punct:]]", ".", "\\pL", "\\."}) {
    for (const char* rewrite : {"", "_", "<>"}) {
      const Tensor text = Tensor::Scalar(RandomText(random, "abz.,  \n7", 60));
      EXPECT_EQ(RunOpToText("StaticRegexReplace", {text},
                            {{"pattern", pattern}, {"rewrite", rewrite}}),
                RunOpToText("RegexReplace", {text, Tensor::Scalar(pattern),
                                             Tensor::Scalar(rewrite)}));
    }
  }
  EXPECT_THAT(RunOpToText("RegexFullMatch", {Strings({}), Tensor::Scalar("(")}),
              HasSubstr("not a regular expression"));
}

TEST(Numbers, AreReadAndWritten) {
  EXPECT_EQ(RunOpToText("StringToNumber",
                        {Strings({"1.5", " +2 ", "0x10", "1e40", "1e-60"})}),
            "float32[5] [1.5,2,16,inf,0]");
  EXPECT_THAT(RunOpToText("StringToNumber", {Strings({"-1"})},
                          {{"out_type", DataType::kUint32}}),
              HasSubstr("not a valid uint32"));
  EXPECT_EQ(
      RunOpToText("AsString", {Ints({-7})}, {{"width", 4}, {"fill", "0"}}),
      R"(string[1] ["-007"])");
  EXPECT_THAT(RunOpToText("AsString", {Ints({1})}, {{"fill", "n"}}),
              HasSubstr("fill must be"));
  EXPECT_THAT(RunOpToText("AsString", {Ints({1})}, {{"width", kMax}}),
              HasSubstr("at most"));
}

TEST(Unicode, MakesValidTextOfAnyBytes) {
  std::mt19937 random(1);
  for (const char* encoding :
       {"UTF-8", "UTF-16", "UTF-16-LE", "UTF-32", "ASCII", "Latin-1"}) {
    for (int trial = 0; trial < 100; ++trial) {
      const Tensor bytes = Tensor::Scalar(RandomText(
          random, "a\0\x80\xa3\xc4\xce\xd8\xdc\xed\xf0\x90\xfe\xff"s, 12));
      HR_ASSERT_OK_AND_ASSIGN(
          const auto text,
          RunOp("UnicodeTranscode", {bytes},
                {{"input_encoding", encoding}, {"output_encoding", "UTF-8"}}));
      EXPECT_THAT(RunOp("UnicodeDecode", text,
                        {{"input_encoding", "UTF-8"}, {"errors", "strict"}}),
                  IsOk());
      EXPECT_THAT(RunOp("StringLower", {bytes}, {{"encoding", "utf-8"}}),
                  IsOk());
      EXPECT_THAT(RunOp("StringUpper", {bytes}, {{"encoding", "utf-8"}}),
                  IsOk());
    }
  }
}

TEST(Unicode, EncodeChecksItsInput) {
  const auto encode = [](const std::vector<int64_t>& splits,
                         const char* errors) {
    return RunOpToText("UnicodeEncode",
                       {MakeTensor<int32_t>({2}, {97, 0xd800}), Ints(splits)},
                       {{"output_encoding", "UTF-8"}, {"errors", errors}});
  };
  EXPECT_EQ(encode({0, 2}, "ignore"), R"(string[1] ["a"])");
  EXPECT_THAT(encode({0, 2}, "strict"), HasSubstr("not a Unicode character"));
  EXPECT_THAT(encode({0, 3}, "ignore"), HasSubstr("the rows hold 3"));
}

TEST(Base64, IsWebSafe) {
  EXPECT_EQ(
      RunOpToText("EncodeBase64", {Strings({"", "\xfb\xff"})}, {{"pad", true}}),
      R"(string[2] ["","-_8="])");
  EXPECT_EQ(RunOpToText("DecodeBase64", {Strings({"YQ", "YQ=="})}),
            R"(string[2] ["a","a"])");
  EXPECT_THAT(RunOpToText("DecodeBase64", {Strings({"+/8="})}),
              HasSubstr("- for +"));
}

TEST(DecodeCompressed, NoticesCutsAndFlippedBits) {
  const std::string packed =
      "\x78\x9c\xed\xc1\x31\x01\x00\x00\x00\xc2\xa0\xac\xeb\x5f\xc2\x14"
      "\x7e\x40\x01\x00\x00\x00\x00\x6f\x03\x4b\x6f\x66\xf2"s;
  const auto decode = [](std::string_view bytes) {
    return RunOp("DecodeCompressed", {Tensor::Scalar(bytes)},
                 {{"compression_type", "ZLIB"}});
  };
  const std::string plain(5000, 'a');
  EXPECT_EQ(decode(packed).value()[0].scalar<String>().view(), plain);
  for (size_t size = 1; size < packed.size(); ++size) {
    EXPECT_THAT(decode(packed.substr(0, size)),
                FailsWith(absl::StatusCode::kDataLoss, ""));
  }
  for (size_t bit = 0; bit < packed.size() * 8; ++bit) {
    std::string damaged = packed;
    damaged[bit / 8] ^= 1 << bit % 8;
    const auto result = decode(damaged);
    EXPECT_TRUE(!result.ok() || (*result)[0].scalar<String>().view() == plain);
  }
}

TEST(Normalize, PassesMalformedBytesOn) {
  const Tensor texts =
      Strings({"A\xff"
               "E\u0301\xcc",
               "\ufb01\u00ad\u2065", ""});
  EXPECT_EQ(RunOpToText("CaseFoldUTF8", {texts}),
            DebugString(Strings({"a\xff\u00e9\xcc", "fi", ""})));
  EXPECT_EQ(RunOpToText("NormalizeUTF8", {Strings({"\u00e9\u0323\xff"})},
                        {{"normalization_form", "NFD"}}),
            DebugString(Strings({"e\u0323\u0301\xff"})));
}

TEST(Tokens, HaveOffsetsAndCounts) {
  const Tensor texts = Strings({"a,\u3000b ", "", "\xe3\x80"});
  EXPECT_THAT(
      RunOpToText("_WhitespaceTokenize", {texts}),
      HasSubstr("int64[3] [0,5,0]; int64[3] [2,6,2]; int64[3] [2,0,1]"));
  EXPECT_THAT(RunOpToText("_RegexSplit", {Strings({"a, b", ""})},
                          {{"delimiter", "[, ]"}, {"kept", ","}}),
              HasSubstr("int64[3] [0,1,3]; int64[3] [1,2,4]; int64[2] [3,0]"));
}

TEST(Tokens, WordpiecesAreTheLongestThatAreKnown) {
  HR_ASSERT_OK_AND_ASSIGN(
      const Variant table,
      lookup::Table::Create(Strings({"a", "ab", "##b"}), Ints({0, 1, 2})));
  const auto cut = [&](bool splits_unknown) {
    return RunOpToText("_WordpieceTokenize",
                       {Strings({"abb", "", "a\xc3"}), Tensor::Resource(table)},
                       {{"suffix_indicator", "##"},
                        {"unknown_token", "?"},
                        {"max_bytes_per_word", 9},
                        {"split_unknown_characters", splits_unknown}});
  };
  EXPECT_THAT(cut(false), StartsWith(DebugString(Strings({"ab", "##b", "?"}))));
  EXPECT_THAT(cut(true),
              StartsWith(DebugString(Strings({"ab", "##b", "a", "##?"}))));
}

}  // namespace
}  // namespace headrace
