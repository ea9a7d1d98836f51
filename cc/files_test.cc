// Writing records, and the public ways to add a file system and a reader.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "headrace/cc/ops.h"
#include "headrace/cc/record_writer.h"
#include "headrace/cc/testing.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/kernels/data/readers/file_dataset.h"

namespace headrace::data {

namespace {

using ::testing::HasSubstr;

TEST(RecordWriter, WritesWhatIsReadBack) {
  for (const std::string compression : {"", "GZIP", "ZLIB", "ZSTD"}) {
    const std::string path = File("records" + compression, "");
    const std::vector<std::string> records = {"a", "",
                                              std::string(600'000, 'b'), "c"};
    {
      HR_ASSERT_OK_AND_ASSIGN(RecordWriter writer,
                              RecordWriter::Open(path, compression));
      for (const std::string& record : records)
        ASSERT_TRUE(writer.Write(record).ok());
    }
    HR_ASSERT_OK_AND_ASSIGN(
        Iterator reader, Dataset::TFRecords(path, compression).MakeIterator());
    std::vector<std::string> read;
    for (Element element; reader.Next(element).value();)
      read.emplace_back(element.components[0].scalar<String>());
    EXPECT_TRUE(read == records) << compression;
  }
}

TEST(RecordWriter, ReportsWhatWasNotWritten) {
  EXPECT_FALSE(RecordWriter::Open(File("unused", ""), "XZ").ok());
  for (const std::string compression : {"", "GZIP", "ZSTD"}) {
    HR_ASSERT_OK_AND_ASSIGN(RecordWriter writer,
                            RecordWriter::Open("/dev/full", compression));
    writer.Write("a").IgnoreError();
    EXPECT_THAT(writer.Close().message(), HasSubstr("/dev/full"));
    EXPECT_FALSE(writer.Write("a").ok());
    EXPECT_FALSE(writer.Close().ok());
  }
}

TEST(SerializeExample, IsParsedAgain) {
  HR_ASSERT_OK_AND_ASSIGN(
      const std::string example,
      SerializeExample(
          {{"ids", Tensor::Vector<int64_t>({-1, 300})},
           {"none", Tensor::Vector<int64_t>({})},
           {"weight", Tensor::Scalar(0.5f)},
           {"words", Tensor::Vector<String>({String("a"), String()})}}));
  EXPECT_EQ(
      Results(ParseExample(example, {{"ids", DataType::kInt64, {kUnknownDim}},
                                     {"none", DataType::kInt64, {kUnknownDim}},
                                     {"weight", DataType::kFloat32},
                                     {"words", DataType::kString, {2}}})),
      R"(([-1,300],[],0.5,["a",""]))");
  EXPECT_THAT(SerializeExample({{"n", Tensor::Scalar(1)}}).status().message(),
              HasSubstr("n is int32"));
}

// Each file holds its own name.
class EchoFileSystem final : public FileSystem {
  struct Echo final : ReadableFile {
    absl::StatusOr<size_t> Read(uint64_t offset,
                                absl::Span<char> out) override {
      return offset < text.size() ? text.copy(out.data(), out.size(), offset)
                                  : 0;
    }
    int64_t size() const override { return std::ssize(text); }

    std::string text;
  };

  static std::string_view NameIn(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
  }

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    auto file = std::make_unique<Echo>();
    file->text = NameIn(path);
    return file;
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    return absl::PermissionDeniedError(path);
  }
  absl::StatusOr<FileInfo> Stat(std::string_view path) override {
    return FileInfo{.size = std::ssize(NameIn(path))};
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view) override {
    return std::vector<std::string>();
  }
};

// Each record is a digit, and then that many bytes.
class CountedDataset final : public FileDataset {
  class Reader final : public FileIterator {
    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      HR_ASSIGN_OR_RETURN(const bool has_more, reader.Ensure(1));
      if (!has_more) return false;
      const size_t size = reader.available()[0] - '0';
      HR_ASSIGN_OR_RETURN(const bool is_whole, reader.Ensure(1 + size));
      if (!is_whole) return DataLoss("the record is cut short");
      element.SetScalar(reader.Share(reader.available().substr(1, size)));
      reader.Consume(1 + size);
      return true;
    }
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Reader>();
  }
};

HR_REGISTER_OP("CountedDataset(filenames: string) -> (handle: variant)")
    .Traits(kReader | kExternal)
    .With(DatasetOp<CountedDataset>(StringElement));

// Each record is a digit to add to the sum so far.
class SumsDataset final : public FileDataset {
  class Reader final : public FileIterator {
    absl::StatusOr<bool> Read(BlockReader& reader, Element& element) override {
      HR_ASSIGN_OR_RETURN(const bool has_more, reader.Ensure(1));
      if (!has_more) return false;
      sum_ += reader.available()[0] - '0';
      reader.Consume(1);
      element.SetScalar(String(std::to_string(sum_)));
      return true;
    }
    void ReaderState(Archive& archive) override { archive.Field("sum", sum_); }

    int64_t sum_ = 0;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Reader>();
  }
};

HR_REGISTER_OP("SumsDataset(filenames: string) -> (handle: variant)")
    .Traits(kReader | kExternal)
    .With(DatasetOp<SumsDataset>(StringElement));

TEST(Extensions, AReaderResumesWithItsOwnState) {
  EXPECT_EQ(Results(Dataset(Apply("SumsDataset", {File("digits", "1234")}))),
            R"("1" "3" "6" "10")");
}

TEST(Extensions, AReaderAndAFileSystemResumeAndDivide) {
  RegisterFileSystem("echo", std::make_shared<EchoFileSystem>());
  const auto counted = [](const std::vector<std::string>& files) {
    return Dataset(Apply("CountedDataset", {Value::Strings(files)}));
  };
  EXPECT_EQ(Results(counted({"echo://1a9b", "echo://2cd0"})),
            R"("a" !DATA_LOSS "cd" "")");
  const Dataset whole = counted({"echo://1a1b", "echo://1c1d"});
  EXPECT_EQ(Results(whole.ForRank(0, 2)) + " " + Results(whole.ForRank(1, 2)),
            R"("a" "b" "c" "d")");
}

}  // namespace

}  // namespace headrace::data
