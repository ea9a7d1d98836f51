// What the tests of stored datasets share.

#ifndef HEADRACE_KERNELS_DATA_STORED_STORED_TESTING_H_
#define HEADRACE_KERNELS_DATA_STORED_STORED_TESTING_H_

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/kernels/data/dataset_testing.h"

namespace headrace::stored {

// An empty directory, with a slash at its end.
inline std::string NewDirectory() {
  static int count = 0;
  const std::string path = absl::StrCat(testing::TempDir(), "/d", count++, "/");
  std::filesystem::remove_all(path);
  std::filesystem::create_directories(path);
  return path;
}

inline std::vector<std::string> NamesIn(const std::string& directory) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

inline void Write(const std::string& path, std::string_view bytes) {
  EXPECT_TRUE(std::ofstream(path, std::ios::binary) << bytes) << path;
}

inline std::string Quoted(std::string_view path) {
  return absl::StrCat("\"", path, "\"");
}

inline std::string Cached(std::string_view input, std::string_view path) {
  return absl::StrCat(input, " | cache(", Quoted(path), ")");
}

inline std::string Lines(std::string_view path) {
  return absl::StrCat("TextLineDataset(", Quoted(path), ", \"\", 0)");
}

inline std::string Loaded(std::string_view directory, int shard = -1) {
  return absl::StrCat("_StoredDataset(_OpenSavedDataset(", Quoted(directory),
                      "), ", shard, ", output_types=[int64], ",
                      "output_shapes=[[]])");
}

// The results of one run. A failure to start is a result too.
inline std::vector<std::string> RunOnce(std::string_view text) {
  const absl::StatusOr<DatasetPtr> dataset = MakeDataset(text);
  if (!dataset.ok()) {
    return {"!" + absl::StatusCodeToString(dataset.status().code())};
  }
  return ReadResults(*Pipeline::Create(*dataset, {}).value());
}

inline std::string Joined(std::string_view text) {
  return absl::StrJoin(RunOnce(text), " ");
}

inline absl::Status Save(std::string_view text, std::string_view directory,
                         const AttrMap& attrs = {}) {
  HR_ASSIGN_OR_RETURN(const DatasetPtr dataset, MakeDataset(text));
  const std::vector<Tensor> inputs = {DatasetBase::ToTensor(dataset),
                                      Tensor::Scalar(directory)};
  HR_ASSIGN_OR_RETURN(
      const NodePtr node,
      Node::Create("_SaveDataset",
                   {Node::Constant(inputs[0]), Node::Constant(inputs[1])},
                   attrs));
  return RunKernel(*node, inputs, {}).status();
}

}  // namespace headrace::stored

#endif  // HEADRACE_KERNELS_DATA_STORED_STORED_TESTING_H_
