#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/parsing/csv_fields.h"
#include "headrace/kernels/parsing/feature_finder.h"
#include "headrace/kernels/parsing/text.h"
#include "headrace/kernels/parsing/wire.h"
#include "hwy/targets.h"

namespace headrace {
namespace {

using namespace std::string_literals;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string Field(int number, std::string_view payload) {
  std::string field;
  wire::AppendBytesField(number, payload, field);
  return field;
}

std::string Varints(const std::vector<int64_t>& values) {
  std::string packed;
  for (const int64_t value : values) wire::AppendVarint(value, packed);
  return packed;
}

// Features, and the entries of maps that hold them.
std::string Ints(const std::vector<int64_t>& values) {
  return Field(3, Field(1, Varints(values)));
}
std::string Text(std::string_view value) { return Field(1, Field(1, value)); }
std::string One() { return Field(2, Field(1, "\0\0\x80\x3f"s)); }
std::string Entry(std::string_view key, std::string_view value) {
  return Field(1, Field(1, key) + Field(2, value));
}

Tensor Keys(const std::vector<std::string>& keys) {
  return MakeStrings({std::ssize(keys)}, keys);
}

AttrValue Types(const std::vector<DataType>& types) {
  return AttrValue::ListOf(types);
}

AttrValue Shapes(const std::vector<TensorShape>& shapes) {
  return AttrValue::ListOf(shapes);
}

// Reads "d" as a required int64[2], "p" as padded floats, "s" as sparse strings
// and "r" as ragged int64s.
std::string ParseExample(const Tensor& records) {
  return RunOpToText(
      "ParseExampleV2",
      {records, Keys({}), Keys({"s"}), Keys({"d", "p"}), Keys({"r"}),
       MakeTensor<int64_t>({0}, {}), Tensor::Scalar(-1.0f)},
      {{"num_sparse", 1},
       {"sparse_types", Types({DataType::kString})},
       {"ragged_value_types", Types({DataType::kInt64})},
       {"ragged_split_types", Types({DataType::kInt32})},
       {"dense_shapes", Shapes({{2}, {kUnknownDim}})}},
      {1, 1, 1, 1, 1, 2});
}

// Reads the lists "s" as sparse strings, "d" as int64[2] and "r" as ragged.
std::string ParseSequence(const Tensor& records, bool allow_missing = true) {
  return RunOpToText(
      "ParseSequenceExampleV2",
      {records, Keys({}), Keys({}), Keys({}), Keys({}), Keys({"s"}),
       Keys({"d"}), Keys({"r"}), MakeTensor<bool>({1}, {allow_missing})},
      {{"Nfeature_list_sparse", 1},
       {"Nfeature_list_dense", 1},
       {"feature_list_sparse_types", Types({DataType::kString})},
       {"feature_list_dense_types", Types({DataType::kInt64})},
       {"feature_list_dense_shapes", Shapes({{2}})},
       {"feature_list_ragged_value_types", Types({DataType::kFloat32})},
       {"feature_list_ragged_split_types", Types({DataType::kInt64})}},
      {1, 1, 1, 1, 1, 1, 1, 1, 1, 0});
}

std::string DecodeCsv(const Tensor& records, const AttrMap& attrs = {}) {
  return RunOpToText(
      "DecodeCSV", {records, MakeTensor<int32_t>({0}, {}), Tensor::Scalar("?")},
      attrs, {1, 2});
}

std::string TensorProto(DataType dtype, const std::vector<int64_t>& dims,
                        std::string_view values) {
  std::string shape;
  for (const int64_t size : dims) shape += Field(2, "\x08" + Varints({size}));
  return absl::StrCat("\x08", Varints({static_cast<int>(dtype)}),
                      Field(2, shape), values);
}

std::string ParseTensor(std::string_view message, DataType dtype) {
  return RunOpToText("ParseTensor", {Tensor::Scalar(message)},
                     {{"out_type", dtype}});
}

std::string FullExample() {
  return Field(1, Entry("d", Ints({1, -2})) + Entry("p", One()) +
                      Entry("s", Text("word")) + Entry("r", Ints({3, 300, 4})));
}

std::string FullSequence() {
  return Field(2, Entry("d", Field(1, Ints({1, 2})) + Field(1, Ints({3, 4}))) +
                      Entry("s", Field(1, "") + Field(1, Text("w"))) +
                      Entry("r", Field(1, One())));
}

// Every prefix and seeded changes of `good` give values or InvalidArgument.
void Fuzz(const std::string& good,
          const std::function<std::string(const std::string&)>& parse) {
  const auto check = [&](const std::string& input) {
    EXPECT_THAT(parse(input), AnyOf(StartsWith("INVALID_ARGUMENT"),
                                    Not(testing::ContainsRegex("^[A-Z]"))));
  };
  for (size_t size = 0; size < good.size(); ++size) check(good.substr(0, size));
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string input = good;
    for (int changes = 1 + random() % 3; changes > 0; --changes) {
      char& byte = input[random() % input.size()];
      byte = random() % 2 == 0 ? random() : byte + random() % 5 - 2;
    }
    check(input);
  }
}

TEST(FindAnyOf, MatchesFindFirstOf) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text(random() % 40, '\0');
    for (char& c : text) c = "ab+-\0\x80\xac\xfe,\xff"[random() % 10];
    const size_t from = random() % (text.size() + 1);
    EXPECT_EQ(FindAnyOf(text, from, ',', '\xff'),
              std::min(text.find_first_of(",\xff", from), text.size()));
  }
}

TEST(Wire, DecodesVarintsOfEveryLengthAtEveryOffset) {
  std::mt19937_64 random(1);
  for (int count = 0; count < 100; ++count) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) value = random() >> random() % 64;
    const std::string packed = Varints(values);
    ASSERT_EQ(wire::CountVarints(packed), count);
    std::vector<int64_t> decoded(count);
    EXPECT_TRUE(wire::DecodeVarints(packed, decoded.data()));
    EXPECT_EQ(decoded, values);
  }
}

TEST(Wire, DecodesLongListsOfShortVarintsWithEachInstructionSet) {
  std::mt19937_64 random(2);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int round = 0; round < 60; ++round) {
      std::vector<int64_t> values(1 + random() % 1500);
      for (int64_t& value : values) value = random() >> (36 + random() % 28);
      if (round % 2 == 1) {
        values[random() % values.size()] = round % 4 == 1 ? 1 << 28 : -1;
      }
      const std::string packed = Varints(values);
      ASSERT_EQ(wire::CountVarints(packed), std::ssize(values));
      std::vector<int64_t> decoded(values.size());
      EXPECT_TRUE(wire::DecodeVarints(packed, decoded.data()));
      EXPECT_EQ(decoded, values);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Wire, RefusesOverlongVarints) {
  for (const int size : {10, 11, 63, 64, 200}) {
    int64_t value;
    EXPECT_FALSE(wire::DecodeVarints(std::string(size, '\x80') + '\1', &value));
  }
}

TEST(ParseExample, ReadsEveryKindOfFeature) {
  EXPECT_EQ(
      ParseExample(Keys({FullExample(), Field(1, Entry("d", Ints({5, 6})))})),
      "int64[1,2] [[0,0]]; string[1] [\"word\"]; int64[2] [2,1]; "
      "int64[2,2] [[1,-2],[5,6]]; float32[2,1] [[1],[-1]]; "
      "int64[3] [3,300,4]; int32[3] [0,3,3]");
  EXPECT_THAT(ParseExample(Keys({})), HasSubstr("int32[1] [0]"));
}

TEST(ParseExample, NamesTheFeatureAndTheRow) {
  const auto with = [](const std::string& feature) {
    return ParseExample(Keys({FullExample(), Field(1, Entry("d", feature))}));
  };
  EXPECT_THAT(with(""), HasSubstr("feature 'd' in row 1 is missing"));
  EXPECT_THAT(with(Ints({1})),
              HasSubstr("has 1 values, but shape [2] needs 2"));
  EXPECT_THAT(with(One()), HasSubstr("holds float32 values, but int64"));
  EXPECT_THAT(with(Field(3, Field(1, "\x80"))), HasSubstr("is malformed"));
  EXPECT_THAT(ParseExample(Tensor::Scalar("text")),
              HasSubstr("not a serialized Example"));
}

TEST(ParseExample, SurvivesDamage) {
  Fuzz(FullExample(), [](const std::string& input) {
    return ParseExample(Keys({input, FullExample()}));
  });
}

TEST(FeatureFinder, FindsWhatAMapDoes) {
  std::mt19937 random(1);
  // So few letters make keys that differ in one byte, or only in length.
  const auto random_key = [&] {
    std::string key(random() % 3 == 0 ? random() % 140 : random() % 10, '\0');
    if (!key.empty()) key[random() % key.size()] = random() % 3;
    return key;
  };
  for (int trial = 0; trial < 100; ++trial) {
    FeatureFinder finder(FeatureFinder::Map::kFeatures);
    std::map<std::string, int> slots;
    for (int i = 0; i < trial; ++i) {
      const std::string key = random_key();
      const int slot = finder.AddKey(key);
      EXPECT_EQ(slots.try_emplace(key, slot).first->second, slot);
    }
    std::map<std::string, std::string> values;
    std::string entries;
    for (int i = 0; i < 80; ++i) {
      const std::string key = random_key();
      const std::string& value = values[key] = absl::StrCat(i);
      entries += i % 7 == 0 ? Field(1, Field(2, value) + Field(1, key))
                            : Entry(key, value);
    }
    const std::string record = Field(1, entries);
    ASSERT_TRUE(finder.Scan(record));
    for (const auto& [key, slot] : slots) {
      EXPECT_EQ(finder.found(slot), values[key]);
    }
  }
}

TEST(ParseExampleDataset, GivesFeaturesInTheOrderOfTheirKeys) {
  const auto parse = [](std::string_view records) {
    return absl::StrCat("tensor_slice({", records, R"(}) | batch(2) |
        ParseExampleDatasetV2(2, {7, 0.5}, dense_keys=["b", "a"],
            dense_shapes=[[], []], sparse_keys=[], sparse_types=[]))");
  };
  ExpectDataset(parse(R"(["", "", "bad"])"),
                "([0.5,0.5],[7,7]) !INVALID_ARGUMENT");
  EXPECT_THAT(
      FirstError(parse(R"([""], [""])")),
      FailsWith(absl::StatusCode::kInvalidArgument, "vectors of strings"));
}

TEST(ParseSequenceExample, ReadsEveryKindOfList) {
  EXPECT_EQ(ParseSequence(Keys({"", FullSequence()})),
            "int64[1,3] [[1,1,0]]; string[1] [\"w\"]; int64[3] [2,2,1]; "
            "int64[2,2,2] [[[0,0],[0,0]],[[1,2],[3,4]]]; int64[2] [0,2]; "
            "float32[1] [1]; int64[3] [0,0,1]; int64[2] [0,1]");
  EXPECT_THAT(ParseSequence(Tensor::Scalar(FullSequence())),
              HasSubstr("int64[2] [2,1]; int64[2,2] [[1,2],[3,4]]; int64[] 2"));
}

TEST(ParseSequenceExample, NamesTheListAndTheStep) {
  EXPECT_THAT(ParseSequence(Tensor::Scalar(""), /*allow_missing=*/false),
              HasSubstr("feature list 'd' is missing"));
  const std::string steps = Field(1, Ints({1, 2})) + Field(1, Ints({3}));
  EXPECT_THAT(ParseSequence(Keys({Field(2, Entry("d", steps))})),
              HasSubstr("feature list 'd' in row 0 at step 1 has 1 values"));
}

TEST(ParseSequenceExample, SurvivesDamage) {
  Fuzz(FullSequence(), [](const std::string& input) {
    return ParseSequence(Keys({input, FullSequence()}));
  });
}

TEST(DecodeCsv, ReadsQuotesAndDefaults) {
  EXPECT_EQ(DecodeCsv(Keys({" 1 ,", "\"2\",\"a,\"\"b\"\r"})),
            R"(int32[2] [1,2]; string[2] ["?","a,\"b"])");
  EXPECT_EQ(DecodeCsv(Tensor::Scalar("x|1|y|a|\""),
                      {{"field_delim", "|"},
                       {"select_cols", AttrValue::ListOf(std::vector{1, 3})}}),
            R"(int32[] 1; string[] "a")");
}

TEST(DecodeCsv, NamesTheRowAndTheCause) {
  EXPECT_THAT(DecodeCsv(Keys({"1,a", ",b"})),
              HasSubstr("in row 1, field 0 is empty"));
  EXPECT_THAT(DecodeCsv(Keys({"3000000000,a"})),
              HasSubstr("not a valid int32"));
  EXPECT_THAT(DecodeCsv(Keys({"1,\"a"})), HasSubstr("no closing quote"));
  EXPECT_THAT(DecodeCsv(Keys({"1\ta"})), HasSubstr("seems to be '\\t'"));
  EXPECT_THAT(DecodeCsv(Keys({"1\0,\0a\0"s})), HasSubstr("UTF-16"));
  EXPECT_THAT(DecodeCsv(Keys({}), {{"field_delim", ""}}),
              HasSubstr("one byte"));
}

// A limit on the fields makes it take them one by one.
TEST(SplitCsvRecord, FindsTheSameFieldsWithVectors) {
  std::mt19937 random;
  std::vector<CsvField> got, want;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string record(random() % 200, ' ');
    for (char& c : record) c = "ab,\xac"[random() % 4];
    if (trial % 4 == 0 && !record.empty()) {
      record[random() % record.size()] = "\"\n\r"[random() % 3];
    }
    ASSERT_EQ(SplitCsvRecord(record, {}, got),
              SplitCsvRecord(record, {}, want, /*max_fields=*/999));
    ASSERT_TRUE(
        std::ranges::equal(got, want, {}, &CsvField::text, &CsvField::text))
        << record;
  }
}

TEST(DecodeCsv, SurvivesDamage) {
  Fuzz("\"12\",\"a,\"\"b\"\"\"",
       [](const std::string& input) { return DecodeCsv(Keys({input})); });
}

TEST(DecodeRaw, ReadsEitherByteOrder) {
  const Tensor bytes = Keys({"\1\2", "\0\xff"s});
  EXPECT_EQ(RunOpToText("DecodeRaw", {bytes}, {{"out_type", DataType::kInt16}}),
            "int16[2,1] [[513],[-256]]");
  EXPECT_EQ(
      RunOpToText("DecodeRaw", {bytes},
                  {{"out_type", DataType::kInt16}, {"little_endian", false}}),
      "int16[2,1] [[258],[255]]");
  EXPECT_EQ(RunOpToText("DecodeRaw", {bytes}, {{"out_type", DataType::kBool}}),
            "bool[2,2] [[true,true],[false,true]]");
}

TEST(DecodeRaw, ChecksOrFixesLengths) {
  const AttrMap int16 = {{"out_type", DataType::kInt16}};
  const Tensor uneven = Keys({"\1", "\2\0\3"s});
  EXPECT_THAT(RunOpToText("DecodeRaw", {uneven}, int16),
              HasSubstr("string 1 has 3"));
  EXPECT_THAT(RunOpToText("DecodeRaw", {Keys({"abc"})}, int16),
              HasSubstr("no whole number"));
  EXPECT_THAT(RunOpToText("DecodeRaw", {Keys({})}, int16),
              StartsWith("int16[0,0]"));
  EXPECT_EQ(RunOpToText("DecodePaddedRaw", {uneven, Tensor::Scalar(2)}, int16),
            "int16[2,1] [[1],[2]]");
  EXPECT_THAT(
      RunOpToText("DecodePaddedRaw", {uneven, Tensor::Scalar(-2)}, int16),
      HasSubstr("must be positive"));
}

TEST(ParseTensor, ReadsEveryEncoding) {
  using enum DataType;
  EXPECT_EQ(
      ParseTensor(TensorProto(kInt16, {2}, Field(4, "\1\0\2\0"s)), kInt16),
      "int16[2] [1,2]");
  EXPECT_EQ(
      ParseTensor(TensorProto(kInt8, {3}, Field(7, Varints({1, -2}))), kInt8),
      "int8[3] [1,-2,-2]");
  EXPECT_EQ(ParseTensor(TensorProto(kInt64, {1}, "\x50\x07\x50\x08"), kInt64),
            "int64[1] [7]");
  EXPECT_EQ(ParseTensor(TensorProto(kFloat32, {2}, ""), kFloat32),
            "float32[2] [0,0]");
  EXPECT_EQ(
      ParseTensor(TensorProto(kString, {2}, Field(4, "\1\2abc")), kString),
      R"(string[2] ["a","bc"])");
}

TEST(ParseTensor, RefusesWhatDoesNotFit) {
  using enum DataType;
  EXPECT_THAT(ParseTensor(TensorProto(kInt32, {}, ""), kFloat32),
              HasSubstr("has dtype int32"));
  EXPECT_THAT(ParseTensor(TensorProto(kInt32, {2}, Field(4, "abcd")), kInt32),
              HasSubstr("do not fit"));
  EXPECT_THAT(ParseTensor(TensorProto(kInt32, {int64_t{1} << 40}, ""), kInt32),
              HasSubstr("repeated_bytes"));
  for (const std::vector<int64_t>& dims :
       {{-1}, {INT64_MAX, 4}, std::vector<int64_t>(40, 1)}) {
    EXPECT_THAT(ParseTensor(TensorProto(kInt32, dims, ""), kInt32),
                HasSubstr("not a serialized tensor"));
  }
}

TEST(ParseTensor, SurvivesDamage) {
  using enum DataType;
  for (const auto& [dtype, values] :
       std::vector<std::pair<DataType, std::string>>{
           {kString, Field(4, "\1\2abc")},
           {kString, Field(8, "a") + Field(8, "bc")},
           {kBool, Field(11, Varints({1, 300}))},
           {kComplex64, Field(9, "abcdefghijkl")}}) {
    Fuzz(TensorProto(dtype, {2, 1}, values),
         [&](const std::string& input) { return ParseTensor(input, dtype); });
  }
}

TEST(ShortDecimals, MatchTheLibraryOrAreLeftToIt) {
  std::mt19937 random;
  int taken = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    std::string text(random() % 11, ' ');
    for (char& c : text)
      c = "01234567890123456789..-e/:\xae\xff"[random() %
                                               (trial % 8 == 0 ? 28 : 24)];
    float got = 0, want = 0;
    if (!ParseShortDecimal(text, got)) continue;
    ++taken;
    ASSERT_EQ(std::from_chars(text.data(), text.data() + text.size(), want).ptr,
              text.data() + text.size())
        << text;
    ASSERT_EQ(std::bit_cast<uint32_t>(got), std::bit_cast<uint32_t>(want))
        << text;
  }
  EXPECT_GT(taken, 20'000);
}

}  // namespace
}  // namespace headrace
