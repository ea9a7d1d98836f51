#include <fstream>
#include <string>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/lookup/table.h"

namespace headrace::lookup {
namespace {

using ::testing::HasSubstr;

Tensor Longs(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}

Tensor Words(const std::vector<std::string>& words) {
  return MakeStrings({std::ssize(words)}, words);
}

Tensor TableOf(const Tensor& keys, const Tensor& values) {
  return RunOp("_HashTable", {keys, values})->at(0);
}

TEST(Table, FindsValuesOrTheDefault) {
  const auto find = [](const Tensor& table, const Tensor& keys) {
    return RunOpToText("LookupTableFindV2",
                       {table, keys, Tensor::Scalar<int64_t>(-1)});
  };
  // A single short key lives within its tensor.
  const Tensor table = TableOf(Words({"a", "a"}), Longs({5, 5}));
  EXPECT_EQ(find(table, Words({"", "a"})), "int64[2] [-1,5]");
  EXPECT_EQ(RunOpToText("LookupTableSizeV2", {table}), "int64[] 1");
  EXPECT_EQ(find(TableOf(Longs({}), Longs({})), Longs({0})), "int64[1] [-1]");
  EXPECT_THAT(find(table, Longs({1})), HasSubstr("maps string to int64"));
  EXPECT_THAT(find(Tensor::Resource(nullptr), Longs({1})),
              HasSubstr("not a table"));
}

TEST(Table, RefusesInconsistentContents) {
  EXPECT_THAT(RunOpToText("_HashTable", {Longs({3, 3}), Words({"a", "b"})}),
              HasSubstr(R"(key 3 has two values, "a" and "b")"));
  EXPECT_THAT(RunOpToText("_HashTable", {Longs({3, 4}), Words({"a"})}),
              HasSubstr("shape [2], but the values [1]"));
}

// Strings from column 0, and int64 from `value_index`.
std::string Read(const std::string& text, int value_index, int lines = -1) {
  const std::string path = testing::TempDir() + "/table.txt";
  std::ofstream(path, std::ios::binary) << text;
  return RunOpToText("_ReadTableFile", {Tensor::Scalar(path)},
                     {{"key_dtype", DataType::kString},
                      {"value_dtype", DataType::kInt64},
                      {"key_index", 0},
                      {"value_index", value_index},
                      {"vocab_size", lines},
                      {"delimiter", ","}});
}

TEST(ReadTableFile, ReadsLikeACleanFile) {
  for (const char* text : {"a,7\nb,8\n", "a,7\nb,8", "a,7\r\nb,8\r\n\r\n",
                           "\xef\xbb\xbf"
                           "a,7\nb,8\n"}) {
    EXPECT_EQ(Read(text, 1), R"(string[2] ["a","b"]; int64[2] [7,8])");
  }
  EXPECT_EQ(Read("a\nb\n\nc", -1, 2), R"(string[2] ["a","b"]; int64[2] [0,1])");
  EXPECT_EQ(Read("", 1), "string[0] []; int64[0] []");
}

TEST(ReadTableFile, NamesTheCause) {
  EXPECT_THAT(Read("a,1\n\nb,2", 1), HasSubstr("table.txt: line 2 is empty"));
  EXPECT_THAT(Read("a;1", 1), HasSubstr(R"(has only 1 when split at ",")"));
  EXPECT_THAT(Read("a,1\nb,x", 1), HasSubstr(R"(line 2: "x" is not a valid)"));
  EXPECT_THAT(Read("a,1", 1, 2), HasSubstr("only 1 lines"));
  EXPECT_THAT(Read("\xff\xfe", 1), HasSubstr("UTF-16"));
  EXPECT_THAT(Read("a", -3), HasSubstr("at least -2"));
}

}  // namespace
}  // namespace headrace::lookup
