#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "headrace/cc/dataset.h"
#include "headrace/cc/ops.h"
#include "headrace/cc/testing.h"
#include "headrace/framework/io/zstd_encoder.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace::data {
namespace {

using namespace std::string_literals;

TEST(Sources, CsvAndFixedLengthRecords) {
  const std::string table =
      File("table.csv", "n;skip;word\n1;x;a\n;y;\n2;z;b\n");
  const CsvOptions options = {
      .header = true, .delimiter = ";", .select = {0, 2}};
  EXPECT_EQ(
      Results(Dataset::Csv(
          table, {{DataType::kInt32, Tensor::Scalar(7)}, {DataType::kString}},
          options)),
      R"((1,"a") !INVALID_ARGUMENT (2,"b"))");
  EXPECT_EQ(
      Results(Dataset::FixedLengthRecords(File("fixed", "Habcd.."), 2, 1, 2)),
      R"("ab" "cd")");
}

TEST(Sources, WebDataset) {
  const auto member = [](std::string header, char content) {
    header.resize(1024);
    header.replace(124, 11, "00000000001");
    header.replace(148, 9, "        0");
    int sum = 0;
    for (const char byte : header) sum += byte;
    header.replace(148, 7, absl::StrFormat("%06o", sum) + '\0');
    header[512] = content;
    return header;
  };
  const std::string shard =
      File("shard.tar", member("a.txt", '1') + member("a.cls", '2') +
                            member("b.txt", '3') + std::string(1024, 0));
  EXPECT_EQ(Results(Dataset::WebDataset(shard, {"txt", "cls", "__key__"},
                                        {{"cls", "?"}})),
            R"(("1","2","a") ("3","?","b"))");
  EXPECT_FALSE(
      Dataset::WebDataset(shard, {"txt"}, {{"cls", "?"}}).status().ok());
}

TEST(Sources, JsonLines) {
  const std::vector<JsonColumn> columns = {
      {"ids", DataType::kInt32, {kUnknownDim}},
      {"meta.by", DataType::kString, {}, Tensor::Scalar("?")}};
  const std::string text =
      "{\"ids\": [1, 2], \"meta\": {\"by\": \"a\"}}\n{\"ids\": [0.5]}\n"
      "{\"ids\": []}\n";
  const std::string expected = R"(([1,2],"a") !INVALID_ARGUMENT ([],"?"))";
  const std::string plain = File("plain.jsonl", text);
  const std::string packed =
      File("packed", *ZstdEncoder::Create()->Encode(
                         "\n \n" + text, ZstdEncoder::Flush::kFrame));
  const Dataset both =
      Dataset::JsonLines(Value::Strings({plain, packed}), columns);
  EXPECT_EQ(Results(both), expected + " " + expected);
  EXPECT_EQ(Results(both.Shard(2, 1)),
            R"(!INVALID_ARGUMENT ([],"?") !INVALID_ARGUMENT ([],"?"))");
  EXPECT_EQ(Results(both.ForRank(1, 2)), expected);
  EXPECT_EQ(Results(Dataset::TextLines(plain).Map(
                [&](const Value& line) { return ParseJson(line, columns); })),
            expected);
  EXPECT_EQ(Results(Dataset::JsonLines(plain, columns).GlobalShuffle(1)).size(),
            expected.size());
}

TEST(Sources, Tokens) {
  const Value files =
      Value::Strings({File("a.bin", "\1\0\2\0\3\0\4\0\5\0\6\0"s),
                      File("b.bin", "\7\0\0\1\0\2"s)});
  const Dataset rows = Dataset::Tokens(files, 3, 1, DataType::kUint16);
  EXPECT_EQ(rows.Cardinality().value(), 3);
  EXPECT_EQ(Results(rows), "[1,2,3] [3,4,5] [7,256,512]");
  EXPECT_EQ(Results(rows.Skip(1).Batch(2)), "[[3,4,5],[7,256,512]]");
}

TEST(Sources, Sound) {
  const Value stereo =
      Tensor::Vector<float>({0.5, 0, 0.25, -0.75}).Reshaped({2, 2});
  const Dataset files =
      Dataset::FromTensors({Apply("EncodeWav", {stereo, 8000})});
  EXPECT_EQ(Results(files.Map([](const Value& file) -> Values {
              const Value mono = DecodeAudio(file, {}, 1);
              return {mono, Shape(ResampleAudio(mono, mono.output(1), 12000))};
            })),
            "([[0.25],[-0.25]],[3,1])");
}

}  // namespace
}  // namespace headrace::data
