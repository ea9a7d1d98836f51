// A program that links only the core. It writes Examples and reads them back.

#include <cstdint>
#include <iostream>
#include <string>

#include "headrace/cc/ops.h"
#include "headrace/cc/record_writer.h"

namespace {

namespace data = headrace::data;

absl::Status Run(const std::string& path) {
  HR_ASSIGN_OR_RETURN(data::RecordWriter writer,
                      data::RecordWriter::Open(path, "GZIP"));
  for (int64_t id = 0; id < 100; ++id) {
    HR_ASSIGN_OR_RETURN(
        const std::string example,
        data::SerializeExample({{"id", headrace::Tensor::Scalar(id)}}));
    HR_RETURN_IF_ERROR(writer.Write(example));
  }
  HR_RETURN_IF_ERROR(writer.Close());

  const auto parse = [](const data::Value& record) {
    return data::ParseExample(record, {{"id", headrace::DataType::kInt64}})[0] *
           2;
  };
  HR_ASSIGN_OR_RETURN(data::Iterator batches,
                      data::Dataset::TFRecords(path, "GZIP")
                          .Shuffle(9)
                          .Map(parse)
                          .Batch(100)
                          .MakeIterator());
  headrace::Element batch;
  HR_RETURN_IF_ERROR(batches.Next(batch).status());
  int64_t sum = 0;
  for (const int64_t id : batch.components[0].flat<int64_t>()) sum += id;
  std::cout << sum << "\n" << data::DecodeJpeg("").status().message() << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Run(argv[1])
                : absl::InvalidArgumentError("give the path of a new file");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
