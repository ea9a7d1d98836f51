#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headrace/framework/limits.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "zlib.h"

namespace headrace {
namespace {

using namespace std::string_literals;
using absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string File(std::string_view contents) {
  static int count = 0;
  return QuotedTempFile(absl::StrCat("file", count++), contents);
}

std::string Files(std::string_view first, std::string_view second) {
  return absl::StrCat("[", File(first), ",", File(second), "]");
}

std::string Zlib(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(0, size);
}

std::string Framed(const std::vector<std::string>& records) {
  std::string bytes;
  for (const std::string& record : records) AppendRecord(record, bytes);
  return bytes;
}

// Each of these gives a reader in the text form.
std::string Records(std::string_view files, std::string_view compression = "",
                    int buffer_size = 0) {
  return absl::StrCat("TFRecordDataset(", files, ",\"", compression, "\",",
                      buffer_size, ")");
}

std::string Lines(std::string_view files, std::string_view compression = "",
                  int buffer_size = 0) {
  return absl::StrCat("TextLineDataset(", files, ",\"", compression, "\",",
                      buffer_size, ")");
}

std::string Fixed(std::string_view files, std::string_view sizes,
                  std::string_view compression = "") {
  return absl::StrCat("FixedLengthRecordDatasetV2(", files, ",", sizes, ",1,\"",
                      compression, "\")");
}

struct CsvOptions {
  std::string_view defaults = R"(0, "?")";
  bool header = false;
  std::string_view select = "";
  std::string_view exclude = "";
  int buffer_size = 0;
};

std::string Csv(std::string_view contents, const CsvOptions& o = {}) {
  return absl::StrCat("CSVDatasetV2(", File(contents), ",\"\",", o.buffer_size,
                      o.header ? ",true" : ",false", R"(,",",true,"NA",[)",
                      o.select, "],{", o.defaults, "},[", o.exclude, "])");
}

std::vector<std::string> ResultsOf(std::string_view text) {
  const auto pipeline = Pipeline::Create(MakeDataset(text).value(), {}).value();
  return ReadResults(*pipeline);
}

auto IsInvalid(std::string_view text) {
  return FailsWith(StatusCode::kInvalidArgument, text);
}

auto IsDamaged(std::string_view text) {
  return FailsWith(StatusCode::kDataLoss, text);
}

TEST(TFRecord, ReadsFilesInOrder) {
  ExpectDataset(Records(Files(Framed({"a", ""}), Framed({"b"}))),
                R"("a" "" "b")");
  ExpectDataset(Records(Files("", Zlib(Framed({"a", "b"}))), "ZLIB", 1),
                R"("a" "b")");
}

TEST(TFRecord, ReadsRecordsLargerThanABlock) {
  const std::string file = File(Framed({"a", std::string(300'000, 'x'), "bc"}));
  ExpectDataset(Records(file) + " | map(fn(x) { StringLength(x) })",
                "1 300000 2");
}

TEST(TFRecord, GivesWhatPrecedesACutAndGoesOnWithTheNextFile) {
  const std::string whole = Framed({"a", "second"});
  for (size_t size = Framed({"a"}).size() + 1; size < whole.size(); ++size) {
    const std::string text =
        Records(Files(whole.substr(0, size), Framed({"z"})));
    EXPECT_THAT(ResultsOf(text), ElementsAre("\"a\"", "!DATA_LOSS", "\"z\""));
    EXPECT_THAT(FirstError(text), IsDamaged("truncated record at byte 17"));
    EXPECT_THAT(FirstError(text), IsDamaged("in record 1 of file "));
  }
}

TEST(TFRecord, NoticesEveryFlippedBit) {
  const std::string whole = Framed({"record"});
  for (size_t bit = 0; bit < whole.size() * 8; ++bit) {
    std::string damaged = whole;
    damaged[bit / 8] ^= 1 << bit % 8;
    EXPECT_THAT(ResultsOf(Records(File(damaged))), ElementsAre("!DATA_LOSS"));
  }
}

TEST(TFRecord, GivesUpAFileAtItsFirstDamagedRecord) {
  const auto damaged = [](size_t at) {
    std::string file = Framed({"a", "b", "c"});
    file[at] ^= 1;
    return file;
  };
  ExpectDataset(Records(File(damaged(29))), R"("a" !DATA_LOSS)");
  ExpectDataset(Records(File(Zlib(damaged(29))), "ZLIB"), R"("a" !DATA_LOSS)");
  EXPECT_THAT(FirstError(Records(File(damaged(29)))),
              IsDamaged("wrong checksum for the record at byte 17"));
  ExpectDataset(Records(Files(damaged(17), Framed({"z"}))),
                R"("a" !DATA_LOSS "z")");
}

TEST(TFRecord, ResumesAroundErrors) {
  ExpectDataset(
      Records(absl::StrCat("[", File(Framed({"a"}) + "x"), ",\"/absent\",",
                           File(Framed({"b"})), "]")),
      R"("a" !DATA_LOSS !NOT_FOUND "b")");
}

TEST(TFRecord, NamesTheWrongCompression) {
  const std::string plain = Framed({"a", "b"});
  EXPECT_THAT(FirstError(Records(File(Zlib(plain)))),
              IsDamaged("compression_type='ZLIB'"));
  EXPECT_THAT(FirstError(Records(File(Zlib(plain)), "GZIP")),
              IsDamaged("compression_type='ZLIB'"));
  EXPECT_THAT(FirstError(Records(File(plain), "GZIP")),
              IsDamaged("compression_type=''"));
  EXPECT_THAT(FirstError(Records(File(plain), "LZ4")), IsInvalid("not 'LZ4'"));
}

TEST(TextLine, ReadsAlikeWhateverTheLineBreaks) {
  for (const char* contents : {"a\n\nb\n", "a\n\nb", "a\r\n\r\nb\r\n",
                               "\xef\xbb\xbf"
                               "a\n\nb\n",
                               "a\n\nb\n\n", "a\r\n\r\nb\r\n\r\n"}) {
    ExpectDataset(Lines(File(contents)), R"("a" "" "b")");
    ExpectDataset(Lines(File(Zlib(contents)), "ZLIB", 1), R"("a" "" "b")");
  }
}

TEST(TextLine, ReadsLinesLargerThanABlock) {
  const std::string file = File("a\n" + std::string(700'000, 'x') + "\r\nbc");
  for (const int buffer_size : {0, 1}) {
    EXPECT_THAT(ResultsOf(Lines(file, "", buffer_size) +
                          " | map(fn(x) { StringLength(x) })"),
                ElementsAre("1", "700000", "2"));
  }
}

TEST(TextLine, RefusesWhatItWouldMisread) {
  EXPECT_THAT(FirstError(Lines(File("\xff\xfe"
                                    "a\0"s))),
              IsInvalid("UTF-16"));
  EXPECT_THAT(FirstError(Lines(File("\0a\0b\0c\0\n"s))), IsInvalid("UTF-16"));
  EXPECT_THAT(FirstError(Lines(File("\x1f\x8b\x08"))), IsInvalid("'GZIP'"));
  EXPECT_THAT(FirstError(Lines(File("a\rb\r"))), IsInvalid("CR alone"));
  ExpectDataset(Lines(Files("\xff\xfe", "a\rb\n")),
                R"(!INVALID_ARGUMENT "ab")");
}

TEST(TextLine, GivesOnlyWholeLinesOfACutStream) {
  const std::string packed = Zlib("first\nsecond\nthird\n");
  for (size_t size = 1; size < packed.size(); ++size) {
    std::vector<std::string> results =
        ResultsOf(Lines(File(packed.substr(0, size)), "ZLIB"));
    ASSERT_FALSE(results.empty());
    EXPECT_EQ(results.back(), "!DATA_LOSS");
    results.pop_back();
    std::vector<std::string> lines = {"\"first\"", "\"second\"", "\"third\""};
    if (size < packed.size() - 4) lines.resize(results.size());
    EXPECT_EQ(results, lines);
  }
}

TEST(TextLine, RefusesBytesAfterAZlibStream) {
  for (int extra = 1; extra < 10; ++extra) {
    ExpectDataset(Lines(File(Zlib("a\n") + std::string(extra, 'x')), "ZLIB"),
                  R"("a" !DATA_LOSS)");
  }
}

TEST(FixedLengthRecord, LeavesOutHeaderAndFooter) {
  ExpectDataset(Fixed(Files("HabcdFFF", "HFFF"), "1,2,3"), R"("ab" "cd")");
  ExpectDataset(Fixed(File(Zlib("HabcdFFF")), "1,2,3", "ZLIB"), R"("ab" "cd")");
  ExpectDataset("FixedLengthRecordDataset(" + File("ab") + ",0,1,0,0)",
                R"("a" "b")");
}

TEST(FixedLengthRecord, RefusesSizesThatDoNotFit) {
  ExpectDataset(Fixed(Files("abc", "de"), "0,2,0"),
                R"(!INVALID_ARGUMENT "de")");
  ExpectDataset(Fixed(File(Zlib("abc")), "0,2,0", "ZLIB"),
                R"("ab" !DATA_LOSS)");
  EXPECT_THAT(FirstError(Fixed(File("abc"), "5,2,0")),
              IsInvalid("has 3 bytes"));
  EXPECT_THAT(FirstError(Fixed(File(Zlib("abc")), "5,2,0", "ZLIB")),
              IsDamaged("within its header"));
  EXPECT_THAT(FirstError(Fixed(File(""), "0,0,0")), IsInvalid("record_bytes"));
  EXPECT_THAT(FirstError(Fixed(File(""), "-1,1,0")), IsInvalid("header_bytes"));
  EXPECT_THAT(FirstError(Fixed(File(""), "0,1,9223372036854775807")),
              IsInvalid("footer_bytes"));
}

TEST(Csv, ReadsAlikeHoweverItWasSaved) {
  for (const char* contents :
       {"n,s\n1,a\n2,\n", "\xef\xbb\xbfn,s\r\n1,a\r\n2,NA", "n,s\r1,a\r2,\r",
        "\"n\",\"s\"\n\"1\",\"a\"\n\"2\",\"\"\n",
        "\nn,s\n1,a\n\n  \n2,\n\n\n"}) {
    ExpectDataset(Csv(contents, {.header = true}), R"((1,"a") (2,"?"))");
  }
}

TEST(Csv, ReadsQuotedFieldsAcrossBlocks) {
  const std::string padding(40, 'x');
  for (int buffer_size = 1; buffer_size < 64; ++buffer_size) {
    EXPECT_THAT(ResultsOf(Csv("1,\"" + padding + "\"\",\r\n\"\r\n2,b\r\n",
                              {.buffer_size = buffer_size}) +
                          " | map(fn(n, s) { StringLength(s) })"),
                ElementsAre("44", "1"));
  }
}

TEST(Csv, TakesABlankLineInOneColumnForAMissingValue) {
  ExpectDataset(Csv("1\n\n2\n\n", {.defaults = "7"}), "1 7 2");
  ExpectDataset(Csv("a,b\n1,x\n\n2,y\n",
                    {.defaults = "7", .header = true, .select = "0"}),
                "1 2");
}

TEST(Csv, ChoosesColumns) {
  ExpectDataset(Csv("x,1,y,a,z\nx,2\n", {.select = "1,3"}),
                R"((1,"a") !INVALID_ARGUMENT)");
  ExpectDataset(Csv("x,1,a,y\n", {.exclude = "0,3,9"}), R"((1,"a"))");
  EXPECT_THAT(FirstError(Csv("", {.select = "1,1"})), IsInvalid("must rise"));
  EXPECT_THAT(FirstError(Csv("", {.select = "1"})), IsInvalid("1 select_cols"));
  EXPECT_THAT(FirstError(Csv("", {.select = "0,1", .exclude = "2"})),
              IsInvalid("not both"));
  EXPECT_THAT(FirstError(Csv("", {.defaults = "[1,2]"})),
              IsInvalid("one value or none"));
  EXPECT_THAT(FirstError(Csv("1,a", {.select = "0,9223372036854775807"})),
              IsInvalid("found 2"));
}

TEST(Csv, GoesOnAfterABadRecord) {
  ExpectDataset(
      Csv("1,a\nx,b\n3\n4,c\"d\n5,\"e\"f\n6,g\n7,\"open\n8,h\n"),
      R"((1,"a") !INVALID_ARGUMENT !INVALID_ARGUMENT !INVALID_ARGUMENT )"
      R"(!INVALID_ARGUMENT (6,"g") !INVALID_ARGUMENT)");
  EXPECT_THAT(
      FirstError(Csv("1,a\nx,b\n")),
      IsInvalid("field 0 is not a valid int64: \"x\"\n  in record 1 of file "));
}

TEST(Csv, NamesTheLikelyCause) {
  const absl::Status semicolons =
      FirstError(Csv("n;s\n1;a\n", {.header = true}));
  EXPECT_THAT(semicolons, IsInvalid("the separator seems to be ';'"));
  EXPECT_THAT(std::string(semicolons.message()), Not(HasSubstr("title")));
  EXPECT_THAT(FirstError(Csv("n,s\n1,a\n")), IsInvalid("pass header=True"));
  EXPECT_THAT(FirstError(Csv("Sales\nn,s\n")), IsInvalid("is a title"));
  EXPECT_THAT(FirstError(Csv("Sales,\n,\nn,s\n", {.header = true})),
              IsInvalid("a title above the header"));
  EXPECT_THAT(
      FirstError(Csv("Sales\nn,s\n", {.defaults = R"("","")", .header = true})),
      IsInvalid("a title above the header"));
  EXPECT_THAT(FirstError(Csv("\xff\xfe"
                             "1\0,\0"s)),
              IsInvalid("UTF-16"));
  EXPECT_THAT(FirstError(Csv("", {.header = true})), IsInvalid("no header"));
}

TEST(Readers, NameACompressionThatWasNotDeclared) {
  const std::string zlib = File(Zlib("1,a\n2,b\n"));
  const std::string zstd = File("\x28\xb5\x2f\xfd and then the frame");
  for (const std::string& text :
       {Lines(zlib), Csv(Zlib("1,a\n")), Fixed(zlib, "0,2,0")}) {
    EXPECT_THAT(FirstError(text), IsInvalid("compression_type='ZLIB'"));
  }
  EXPECT_THAT(FirstError(Lines(zstd)), IsInvalid("'ZSTD'"));
  EXPECT_THAT(FirstError(Lines(zstd, "GZIP")), IsDamaged("'ZSTD'"));
  EXPECT_THAT(FirstError(Records(zstd)), IsDamaged("'ZSTD'"));
  const std::string lz4 = File("\x04\x22\x4d\x18 and then the frame");
  EXPECT_THAT(FirstError(Lines(lz4)), IsInvalid("LZ4"));
  EXPECT_THAT(FirstError(Lines(lz4, "GZIP")), IsDamaged("LZ4"));
  EXPECT_THAT(FirstError(Records(lz4)), IsDamaged("LZ4"));
}

TEST(Readers, ReadTextThatStartsLikeACompressedFile) {
  ExpectDataset(Lines(Files("x^2 + y^2\n", "BZh\nPK")),
                R"("x^2 + y^2" "BZh" "PK")");
  ExpectDataset(Fixed(File("x^ab"), "0,2,0"), R"("x^" "ab")");
}

TEST(Readers, AcceptARecordAtTheLimitAndRefuseOneOver) {
  const ScopedLimit records(Limit::kRecordBytes, 3);
  const ScopedLimit lines(Limit::kLineBytes, 3);
  const std::string expected = R"("abc" !INVALID_ARGUMENT "z")";
  ExpectDataset(Records(Files(Framed({"abc", "abcd"}), Framed({"z"}))),
                expected);
  for (const char* contents : {"abc\nabcd\n", "abc\r\nabcd", "abc\nabcdefgh"}) {
    for (const int buffer_size : {0, 1}) {
      ExpectDataset(Lines(Files(contents, "z"), "", buffer_size), expected);
    }
  }
  EXPECT_THAT(FirstError(Csv("1,a\n2,\"b\n\n\n")),
              IsInvalid("line at byte 4 has more than 3 bytes"));
  EXPECT_THAT(FirstError(Fixed(File("abcd"), "0,4,0")),
              IsInvalid("record_bytes=3"));
}

TEST(Readers, ReadRandomTextAlikeAtAnyBlockSize) {
  constexpr std::string_view kAlphabet = "\"\",,\r\n\n 12a\xef";
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string text(random() % 120, '\0');
    for (char& c : text) c = kAlphabet[random() % kAlphabet.size()];
    const int buffer_size = 1 + random() % 30;
    EXPECT_EQ(ResultsOf(Csv(text, {.buffer_size = buffer_size})),
              ResultsOf(Csv(text)));
    EXPECT_EQ(ResultsOf(Lines(File(Zlib(text)), "ZLIB", buffer_size)),
              ResultsOf(Lines(File(text))));
  }
}

}  // namespace
}  // namespace headrace
