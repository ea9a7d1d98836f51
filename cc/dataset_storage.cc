// The methods of Dataset that keep elements in memory or in files.

#include <utility>

#include "headrace/cc/dataset.h"
#include "headrace/framework/op_kernel.h"

namespace headrace::data {
namespace {

// Runs an op now, even while a function is being traced.
absl::StatusOr<std::vector<Tensor>> Run(std::string_view op,
                                        const std::vector<Tensor>& inputs,
                                        AttrMap attrs = {}) {
  std::vector<Output> constants;
  constants.reserve(inputs.size());
  for (const Tensor& input : inputs) constants.push_back(Node::Constant(input));
  HR_ASSIGN_OR_RETURN(const NodePtr node,
                      Node::Create(op, std::move(constants), std::move(attrs)));
  return RunKernel(*node, inputs, {});
}

absl::StatusOr<Tensor> OpenSaved(const std::string& path) {
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> opened,
                      Run("_OpenSavedDataset", {Tensor::Scalar(path)}));
  return std::move(opened[0]);
}

}  // namespace

Dataset Dataset::Cache(const Value& filename) const {
  return Dataset(
      Apply("CacheDatasetV2", {value_, filename, Tensor::Resource(nullptr)}));
}

Dataset Dataset::Snapshot(const Value& path,
                          const std::string& compression) const {
  return Dataset(Apply("_SnapshotDataset",
                       {value_, path, Tensor::Resource(nullptr)},
                       {{"compression", compression}}));
}

absl::Status Dataset::Save(const std::string& path,
                           const SaveOptions& options) const {
  Dataset source = *this;
  if (options.shard) {
    source = Map([&](const Values& element) -> Values {
      Values values = (*options.shard)(element);
      if (values.size() != 1) {
        return {InvalidArgument("the shard function must have one result")};
      }
      values.insert(values.end(), element.begin(), element.end());
      return values;
    });
  }
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset, source.Get());
  return Run("_SaveDataset",
             {DatasetBase::ToTensor(std::move(dataset)), Tensor::Scalar(path)},
             {{"compression", options.compression},
              {"sharded", options.shard.has_value()}})
      .status();
}

Dataset Dataset::Load(const std::string& path) {
  const absl::StatusOr<Tensor> file = OpenSaved(path);
  if (!file.ok()) return Dataset(file.status());
  return Dataset(Apply("_StoredDataset", {*file, /*shard=*/-1}));
}

absl::StatusOr<std::vector<Dataset>> Dataset::LoadShards(
    const std::string& path) {
  HR_ASSIGN_OR_RETURN(const Tensor file, OpenSaved(path));
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> count,
                      Run("_StoredShardCount", {file}));
  std::vector<Dataset> shards;
  for (int64_t shard = 0; shard < count[0].scalar<int64_t>(); ++shard) {
    shards.emplace_back(Apply("_StoredDataset", {file, shard}));
  }
  return shards;
}

}  // namespace headrace::data
